import sys
from pathlib import Path
from typing import TYPE_CHECKING

import click

from harvest_assets.cli.output import note, show, show_table
from harvest_assets.cli.running import harvest
from harvest_assets.deliver.agents import AGENT_NAMES
from harvest_assets.store.errors import HarvestError
from harvest_assets.store.home import Home
from harvest_assets.store.phrases import counted

if TYPE_CHECKING:
    from harvest_assets.ingest.project_list import ProjectSummary


@click.command("setup")
@click.option("--yes", "-y", is_flag=True, help="Track every project and mine it, and decline every offer.")
@click.pass_obj
def command(home: Home, yes: bool) -> None:
    """Start here: find your projects, mine them, choose what else to turn on, and audit one.

    Nothing is sent, spent, scheduled or changed outside the store unless you say yes to it.
    """
    from harvest_assets.cli.model_offer import offer_any_model
    from harvest_assets.ingest.project_list import list_projects
    from harvest_assets.models.hub import NLI, without_download
    from harvest_assets.store.ledger import open_ledger

    if not yes and not sys.stdin.isatty():
        raise HarvestError("There is no terminal to ask on. To track and mine everything: harvest setup --yes")
    with open_ledger(home) as ledger:
        projects = list_projects(home, ledger)
    if not projects:
        raise HarvestError("No agent's transcripts were found. To see where Harvest looked: harvest doctor")
    agents = sorted({agent for project in projects for agent in project.agents})
    show(f"Found {counted(sum(project.sessions for project in projects), 'session')} of {', '.join(agents)}:")
    rows = (
        (n, p.project or "(unresolved)", p.sessions, "tracked" if p.tracked else "") for n, p in enumerate(projects, 1)
    )
    show_table(("", "Project", "Sessions", ""), rows)
    for target in ["--all"] if yes else _ask_what_to_track(projects):
        harvest("track", target)
    with without_download(NLI):
        harvest("backfill")
    if yes:
        show("\nFor a model extractor, the daemon and delivery to your agents, run `harvest setup` in a terminal.")
    else:
        offer_any_model(home)
        _offer_agents_and_daemon(home, agents)
        show("\nTo undo all of this outside the store: harvest uninstall")
    _audit_one_project(home, yes)


def _audit_one_project(home: Home, yes: bool) -> None:
    """The one that the user is in, else the busiest whose folder is here."""
    from harvest_assets.ingest.project_list import list_projects
    from harvest_assets.store.ledger import open_ledger
    from harvest_assets.store.projects import project_of

    with open_ledger(home) as ledger:
        here = project_of(ledger, ".")
        mined = [p.project for p in list_projects(home, ledger) if p.project and p.tracked and p.sessions]
    if mined:
        show()
        chosen = max(mined, key=lambda project: (project == here, Path(project).is_dir()))
        harvest("audit", "--project", chosen, *["--report"] * yes)
    if mined[1:]:
        show("For another project, run `harvest audit` in its folder.")


def _ask_what_to_track(projects: list["ProjectSummary"]) -> list[str]:
    return list(click.prompt("Track which? (all, or numbers)", "all", value_proc=lambda text: _targets(text, projects)))


def _targets(answer: str, projects: list["ProjectSummary"]) -> list[str]:
    if answer.strip().lower() == "all":
        return ["--all"]
    folders = {str(number): summary.project for number, summary in enumerate(projects, 1) if summary.project}
    chosen = answer.replace(",", " ").split()
    if unknown := [word for word in chosen if word not in folders]:
        raise click.BadParameter(f"{unknown[0]} is not the number of a project with a folder.")
    return [folders[number] for number in chosen]


def _offer_agents_and_daemon(home: Home, agents: list[str]) -> None:
    """`connect` offers mining at the end of a session, which leaves a timer little to do."""
    from harvest_assets.store.settings.delivery import DeliverySettings

    for agent, name in AGENT_NAMES.items():
        if agent in agents:
            _offer(f"Hand the lessons to {name}? You will see the change first.", "connect", agent)
    if not DeliverySettings.load(home).mine_at_session_end:
        question = "Keep up in the background, with a timer that runs every five minutes?"
        _offer(question, "daemon", "install", "--every", "5m")


def _offer(question: str, *arguments: str) -> None:
    if click.confirm(f"\n{question}", default=False):
        try:
            harvest(*arguments)
        except click.ClickException as error:
            note(f"That did not work: {error.message}")
        except click.Abort:
            note("Left as it was.")
