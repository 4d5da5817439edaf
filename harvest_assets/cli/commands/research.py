"""The research queue and its briefs."""

import click

from harvest_assets.cli.options import chosen_project, project_option
from harvest_assets.cli.output import json_option, note, one_line, show, show_json, show_table
from harvest_assets.research.queue import CATEGORY_DAYS
from harvest_assets.store.errors import HarvestError
from harvest_assets.store.home import Home
from harvest_assets.store.ledger import open_ledger
from harvest_assets.store.phrases import counted

_dry_run_option = click.option("--dry-run", is_flag=True, help="Show what would happen; spend and store nothing.")
_OUTCOMES = {
    "queued": "Queued {term} ({target_id}). Next: harvest research run",
    "pending": "{term} is in the queue already ({target_id}).",
    "in_progress": "{term} is being researched ({target_id}).",
    "known": "{term} is known already ({target_id}). To research it again now, add --again.",
}


@click.group("research")
def research_command() -> None:
    """Keep the answers to your questions, and what is new on a topic, as briefs."""


@research_command.command()
@click.argument("term")
@click.option("--project", metavar="PATH", help="Read only this project's sessions and documents.")
@click.option("--domain", help="The field in which the term is meant, such as `git`.")
@click.option("--category", type=click.Choice(list(CATEGORY_DAYS)), help="How quickly it changes. [default: normal]")
@click.option("--destination", metavar="FOLDER", help="Its folder in the vault. [default: Research]")
@click.option("--priority", type=click.IntRange(-1000, 1000), help="Higher goes first. [default: 0]")
@click.option("--again", is_flag=True, help="Make a known term due now.")
@_dry_run_option
@json_option
@click.pass_obj
def add(
    home: Home,
    term: str,
    project: str | None,
    domain: str | None,
    category: str | None,
    destination: str | None,
    priority: int | None,
    again: bool,
    dry_run: bool,
    as_json: bool,
) -> None:
    """Queue a term or a question. For one that is there already, this changes the options given."""
    from harvest_assets.research.decisions import queue_term

    project = chosen_project(home, project)
    added = queue_term(home, term, project, domain, category, destination, priority, again, dry_run)._asdict()
    if as_json:
        show_json(added)
    elif dry_run and added["outcome"] == "queued":
        show(f"Would queue {added['term']}.")
    else:
        show(_OUTCOMES[added["outcome"]].format_map(added))


@research_command.command("list")
@project_option
@json_option
@click.pass_obj
def list_queue(home: Home, project: str | None, as_json: bool) -> None:
    """List the targets, those that wait first."""
    from harvest_assets.curate.search import list_targets
    from harvest_assets.store.lineage import read_lineage

    with read_lineage(home) as db:
        targets = list_targets(db, chosen_project(home, project))
    if as_json:
        show_json(targets)
    elif targets:
        columns = ("target_id", "term", "status", "priority", "depth", "briefs", "due_at", "problem")
        headers = ("Id", "Term", "Status", "Priority", "Depth", "Briefs", "Due", "Waiting for")
        show_table(headers, ([target[column] for column in columns] for target in targets))
    else:
        show("The queue is empty. For ideas: harvest research suggest")


@research_command.command()
@project_option
@click.option("--limit", type=click.IntRange(1), default=20, show_default=True, help="How many.")
@click.option("--queue", is_flag=True, help="Queue those that are shown.")
@json_option
@click.pass_obj
def suggest(home: Home, project: str | None, limit: int, queue: bool, as_json: bool) -> None:
    """List your questions that got a lasting explanation, then open questions, then recurring topics."""
    from harvest_assets.research.decisions import queue_suggestions
    from harvest_assets.research.suggestions import suggestions

    found = suggestions(home, chosen_project(home, project))
    if queue:
        queue_suggestions(home, found[:limit])
    if as_json:
        show_json(found[:limit])
    elif found:
        rows = ((one_line(row["term"], 200), row["kind"], row["sessions"], row["project"]) for row in found[:limit])
        show_table(("Term", "Kind", "Sessions", "Project"), rows)
        note(
            "Next: harvest research run" if queue else "To queue these, add --queue. For one: harvest research add TERM"
        )
    else:
        show("Nothing to suggest. To research a term of your own: harvest research add TERM")
    if len(found) > limit:
        note(f"{len(found) - limit:,} more: raise --limit.")


@research_command.command()
@click.option("--limit", metavar="K", type=click.IntRange(1, 1000), help="Targets to take. [default: research.limit]")
@_dry_run_option
@json_option
@click.pass_obj
def run(home: Home, limit: int | None, dry_run: bool, as_json: bool) -> None:
    """Research the targets that are due, by priority, depth, then age."""
    from harvest_assets.cli.brief_text import show_pass
    from harvest_assets.cli.researching import run_research
    from harvest_assets.research.queue import due_targets
    from harvest_assets.research.worker import rehearse

    reports = rehearse(home, limit) if dry_run else run_research(home, limit)
    if as_json:
        show_json(reports)
    else:
        for report in reports:
            show_pass(report)
    with open_ledger(home) as ledger:
        due = len(due_targets(ledger))
    note("A dry run: nothing was spent or stored." if dry_run else f"Due now: {counted(due, 'target')}.")


@research_command.command("show")
@click.argument("name", metavar="TERM|ID")
@json_option
@click.pass_obj
def show_one(home: Home, name: str, as_json: bool) -> None:
    """Show what is known of a term, with the source of each statement and the scores."""
    from harvest_assets.cli.brief_text import show_target
    from harvest_assets.curate.search import list_briefs, list_targets
    from harvest_assets.research.queue import find_target
    from harvest_assets.store.lineage import read_lineage

    with open_ledger(home) as ledger:
        target_id = find_target(ledger, name).target_id
    with read_lineage(home) as db:
        target = next((row for row in list_targets(db) if row["target_id"] == target_id), None)
        briefs = list_briefs(db, "ingested", "quarantined", target_id=target_id)
    if not target:
        raise HarvestError(f"{name} was queued by a run that has not ended. Next: harvest research run")
    if as_json:
        show_json(target | {"briefs": briefs})
    else:
        show_target(target, briefs)


@research_command.command()
@click.argument("name", metavar="TERM|ID")
@click.pass_obj
def drop(home: Home, name: str) -> None:
    """Stop researching a term. Its briefs stay, and `add` takes it up again."""
    from harvest_assets.research.queue import drop_target, find_target
    from harvest_assets.store.publish import publish

    with open_ledger(home) as ledger:
        target = find_target(ledger, name)
        drop_target(ledger, target)
    publish(home)
    show(f"Dropped {target.term}.")


@research_command.command()
@project_option
@json_option
@click.pass_obj
def quarantine(home: Home, project: str | None, as_json: bool) -> None:
    """Show the briefs that wait for your verdict: they scored under 6, or explain nothing."""
    from harvest_assets.cli.brief_text import show_brief
    from harvest_assets.curate.search import list_briefs
    from harvest_assets.store.lineage import read_lineage

    with read_lineage(home) as db:
        briefs = list_briefs(db, "quarantined", project=chosen_project(home, project))
    if as_json:
        show_json(briefs)
        return
    for brief in briefs:
        show_brief(brief)
    show("\nNext: harvest research approve ID, or discard ID" if briefs else "No brief is quarantined.")


@research_command.command()
@click.argument("brief_id", metavar="ID")
@click.pass_obj
def approve(home: Home, brief_id: str) -> None:
    """Ingest a quarantined brief."""
    from harvest_assets.research import decisions

    decisions.approve(home, brief_id)
    show(f"Ingested {brief_id}.")


@research_command.command()
@click.argument("brief_id", metavar="ID")
@click.pass_obj
def discard(home: Home, brief_id: str) -> None:
    """Discard a brief. Its statements are not offered again."""
    from harvest_assets.research import decisions

    decisions.discard(home, brief_id)
    show(f"Discarded {brief_id}. To take that back: harvest research approve {brief_id}")


@research_command.command()
@click.argument("switch", type=click.Choice(["on", "off"]), required=False)
@click.pass_obj
def schedule(home: Home, switch: str | None) -> None:
    """Let the daemon or the timer work on the queue, about once an hour. It is off at first."""
    from harvest_assets.store.config_file import get_value, set_value

    if switch:
        set_value(home, "research.schedule", switch)
    if get_value(home, "research.schedule"):
        show("The research schedule is on. It needs the daemon or the timer: harvest daemon status")
    else:
        show("The research schedule is off.")
