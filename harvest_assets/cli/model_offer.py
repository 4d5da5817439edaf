"""Offers to have a model read the history: in `setup` any back end, and in `audit` an installed agent."""

import click

from harvest_assets.cli.output import show
from harvest_assets.cli.running import harvest
from harvest_assets.models.choice import chosen_extractor, chosen_model
from harvest_assets.models.prices import dollars
from harvest_assets.reading.routes import best_route, installed_agents
from harvest_assets.store.home import Home
from harvest_assets.store.ledger import open_ledger
from harvest_assets.store.phrases import counted
from harvest_assets.store.state import Flag

_OFFERED = Flag("model_offered")  # The question is put once. After that, the line on the best route is enough.
_DAILY_CALLS = 20


def offer_any_model(home: Home) -> None:
    from harvest_assets.reading.estimate import estimate  # A report with no offer needs no packets.

    if not (cost := estimate(home)).calls:
        return
    _note_offered(home)
    price = "" if cost.usd is None else f", or about {dollars(cost.usd)} with {cost.model}"
    show(
        f"\nA model finds more rules, and words them. It would read your redacted prompts and recurring errors: "
        f"{counted(cost.calls, 'call')}{price}."
    )
    agents = [agent.extractor for agent in installed_agents()]
    question = "Use one? `anthropic` needs an API key" + "; a CLI uses your subscription" * bool(agents)
    extractor = click.prompt(question, "none", type=click.Choice(["none", *agents, "anthropic"]))
    if extractor in agents:
        _turn_on(
            extractor,
            "daily_calls",
            click.prompt("At most how many calls a day?", _DAILY_CALLS, type=click.IntRange(0)),
        )
    elif extractor != "none":
        _turn_on(
            extractor, "daily_usd", click.prompt("At most how many dollars a day?", 0.25, type=click.FloatRange(0))
        )
    else:
        return
    if (choice := chosen_model(home)) and (lacking := choice.extractor.lacks(home)):
        show(f"Calls wait, as {lacking}")
    elif click.confirm("Start now, within that cap?", default=True):
        harvest("run")


def offer_installed_agent(home: Home, project: str) -> None:
    """Offers a reading by the installed agent, before an audit that no model has had a part in."""
    from harvest_assets.reading.estimate import estimate

    with open_ledger(home) as ledger:
        is_due = not _OFFERED.get(ledger) and best_route(home, ledger, project)
    if not is_due or chosen_extractor(home) or not (agents := installed_agents()) or not (cost := estimate(home)).calls:
        return
    agent, projects = agents[0], len({session.project for session in cost.sessions})
    show(
        f"{agent.name} is installed, and finds more rules than Harvest does alone. It would read the redacted prompts "
        f"and recurring errors of {counted(projects, 'tracked project')} in {counted(cost.calls, 'call')} on your "
        f"subscription, and later what is new, in at most {_DAILY_CALLS} calls a day."
    )
    agreed = click.confirm("Send them?", default=False)
    _note_offered(home)
    if agreed:
        _turn_on(agent.extractor, "daily_calls", _DAILY_CALLS)
        harvest("run")


def show_best_route(home: Home, project: str | None) -> None:
    with open_ledger(home) as ledger:
        if route := best_route(home, ledger, project):
            show(f"\n{route}")


def _turn_on(extractor: str, cap: str, amount: float) -> None:
    # The cap first, so that an interruption never leaves an extractor on with an older, higher one.
    harvest("config", "set", f"budget.{cap}", str(amount))
    harvest("config", "set", "extractor", extractor)


def _note_offered(home: Home) -> None:
    with open_ledger(home) as ledger:
        _OFFERED.set(ledger, True)
