import sys
from dataclasses import replace
from pathlib import Path

import click

from harvest_assets.cli.changes import confirm, dry_run_option, report_export, show_changes, yes_option
from harvest_assets.cli.output import note, one_line, show
from harvest_assets.deliver.agents import AGENT_NAMES
from harvest_assets.store.home import Home
from harvest_assets.store.ledger import Ledger, open_ledger
from harvest_assets.store.phrases import counted

_RULE_TARGETS = {"claude": "claude", "codex": "AGENTS.md", "cursor": "cursor"}
_MOST_LISTED = 15


@click.command("connect")
@click.argument("agent", type=click.Choice(list(AGENT_NAMES)))
@click.option("--project", metavar="PATH", default=".", help="Whose lessons to list, and where rule files go.")
@click.option("--rules/--no-rules", default=None, help="Also export rule files. Codex and Cursor users are asked.")
@yes_option
@dry_run_option
@click.pass_obj
def command(home: Home, agent: str, project: str, rules: bool | None, yes: bool, dry_run: bool) -> None:
    """Register the MCP server with an agent and, for Claude Code, hooks that add the few relevant lessons.

    It shows the change first. `harvest disconnect` undoes it.
    """
    from harvest_assets.deliver.connect import connect, plan_connect
    from harvest_assets.deliver.recall import served_project

    with open_ledger(home) as ledger:
        changes = [step.change for step in plan_connect(home, ledger, agent) if step.change]
        show_changes(changes, context=1)  # The lines around may hold other servers' keys.
        served = served_project(ledger, project)
        _list_lessons(home, ledger, agent, served)
        if changes and not (yes or dry_run):
            confirm(f"Connect {AGENT_NAMES[agent]}?")
        if not dry_run:
            # Planned again, as an open agent rewrites its settings every few seconds.
            connect(ledger, plan_connect(home, ledger, agent))
            show(f"{AGENT_NAMES[agent]} is connected, from its next session. To undo: harvest disconnect {agent}")
        if rules or (rules is None and agent != "claude"):
            _offer_rules(home, ledger, agent, served, wanted=bool(rules), may_ask=not yes, dry_run=dry_run)


def _list_lessons(home: Home, ledger: Ledger, agent: str, project: str | None) -> None:
    from harvest_assets.deliver.hooks import opening_lessons
    from harvest_assets.deliver.recall import strongest

    opening = opening_lessons(home, ledger, project, Path(project or ".").absolute()) if agent == "claude" else []
    others = [lesson for lesson in strongest(ledger, project) if lesson not in opening]
    place = f"in {project}" if project else "in folders that are not tracked, like this one"
    if not opening and not others:
        show(f"No lesson is promoted yet {place}. They are delivered as you promote them: harvest review")
    later = "when a prompt fits or the agent asks" if agent == "claude" else "when the agent asks"
    for lessons, when in ((opening, "at session start"), (others, later)):
        if lessons:
            show(f"Delivered {when}, {place}:")
            for lesson in lessons[:_MOST_LISTED]:
                show(f"  {lesson.learning_id}  {one_line(lesson.text)}")
    if more := len(others[_MOST_LISTED:]):
        show(f"  and {more:,} more: harvest lessons")
    elsewhere = "SELECT count(*) FROM learnings WHERE status = 'promoted' AND project != ?"
    if count := ledger.execute(elsewhere, (project or "",)).fetchone()[0]:
        show(f"Other projects get their own: {counted(count, 'lesson')}.")
    show()


def _offer_rules(
    home: Home, ledger: Ledger, agent: str, project: str | None, wanted: bool, may_ask: bool, dry_run: bool
) -> None:
    from harvest_assets.deliver.exports import RULES_TOKENS, upkeep
    from harvest_assets.deliver.exports.places import obstacle, rules_export

    export = replace(rules_export(_RULE_TARGETS[agent], project, RULES_TOKENS), set_up_for=agent) if project else None
    if export and any(other.path == export.path for other in upkeep.exports_in(ledger)):
        return
    if export and not wanted and may_ask and not dry_run and sys.stdin.isatty() and not obstacle(export):
        show_changes(upkeep.plan_export(home, ledger, export).changes)
        wanted = click.confirm(f"Also keep this project's lessons in {export.path}?", default=True, err=True)
    if export and wanted:
        report_export((upkeep.plan_export if dry_run else upkeep.set_up)(home, ledger, export), dry_run)
    else:
        note(f"To have lessons read unasked, in a tracked project: harvest export rules --to {_RULE_TARGETS[agent]}")
