"""Putting Harvest into the agents' settings, and taking it out."""

import sys
from contextlib import suppress
from pathlib import Path

import click

from harvest_assets.cli.changes import confirm, dry_run_option, report_export, show_changes, yes_option
from harvest_assets.cli.output import note, one_line, show
from harvest_assets.deliver.agents import AGENT_NAMES, TO_TRUST, installed_agents
from harvest_assets.store.errors import HarvestError
from harvest_assets.store.home import Home
from harvest_assets.store.ledger import Ledger, open_ledger
from harvest_assets.store.phrases import counted

_MOST_LISTED = 15
_NO_PLUG_IN = (
    "OpenCode has not fetched its plug-in package yet, so it got no hooks. Start it once online, and connect again."
)


@click.command("connect")
@click.argument("agent", type=click.Choice(list(AGENT_NAMES)), required=False)
@click.option("--project", metavar="PATH", default=".", help="Whose lessons to list, and where rule files go.")
@click.option("--rules/--no-rules", default=None, help="Also export rule files. Asked, for an agent without hooks.")
@click.option("--mine/--no-mine", default=None, help="Mine whenever a session ends. Asked, and not implied by --yes.")
@yes_option
@dry_run_option
@click.pass_obj
def connect_command(
    home: Home, agent: str | None, project: str, rules: bool | None, mine: bool | None, yes: bool, dry_run: bool
) -> None:
    """Hand the lessons to an agent, by hooks and MCP. Without AGENT, offer each one that is installed.

    It shows the change first. `harvest disconnect` undoes it.
    """
    from harvest_assets.deliver.connect import connect, plan_connect
    from harvest_assets.deliver.connect.settings import takes_hooks
    from harvest_assets.deliver.recall import served_project
    from harvest_assets.store.config_file import set_value
    from harvest_assets.store.projects import own_project

    agents = [agent] if agent else installed_agents()
    if not agents:
        raise HarvestError(f"No agent was found here. Name one: {', '.join(AGENT_NAMES)}.")
    may_ask = not (yes or dry_run) and sys.stdin.isatty()
    if mine is None and may_ask and any(map(takes_hooks, agents)):
        mine = _offer_mining(home)
    with open_ledger(home) as ledger:
        served = served_project(ledger, project)
        for name in agents:
            changes = [step.change for step in plan_connect(home, ledger, name, mine=mine) if step.change]
            show_changes(changes, context=1)  # The lines around may hold other servers' keys.
            _list_lessons(home, ledger, name, served)
            if changes and not (yes or dry_run) and not _agrees(name, may_skip=may_ask and not agent):
                continue
            if not dry_run:
                # Planned again, as an open agent rewrites its settings every few seconds.
                connect(ledger, plan_connect(home, ledger, name, mine=mine))
                if mine is not None:
                    set_value(home, "delivery.mine_at_session_end", str(mine).lower())
                show(f"{AGENT_NAMES[name]} is connected, from its next session. To undo: harvest disconnect {name}")
                if left := _NO_PLUG_IN if name == "opencode" and not takes_hooks(name) else TO_TRUST.get(name):
                    show(left)
            if rules or (rules is None and not takes_hooks(name)):
                _offer_rules(home, ledger, name, served and own_project(ledger, project), bool(rules), may_ask, dry_run)
        if mine and not dry_run:
            _name_those_that_do_not_mine(home, ledger, agents)
    if mine is None and not dry_run and any(map(takes_hooks, agents)) and not _mines(home):
        note(f"To mine whenever a session ends, with no daemon: harvest connect {agent + ' ' if agent else ''}--mine")


def _agrees(agent: str, may_skip: bool) -> bool:
    question = f"Connect {AGENT_NAMES[agent]}?"
    if may_skip:
        return click.confirm(question, default=True, err=True)
    confirm(question)
    return True


def _mines(home: Home) -> bool:
    from harvest_assets.store.settings.delivery import DeliverySettings

    return DeliverySettings.load(home).mine_at_session_end


def _name_those_that_do_not_mine(home: Home, ledger: Ledger, offered: list[str]) -> None:
    """The setting is for all agents, but each needs the hook in its own files."""
    from harvest_assets.deliver.connect import connected_agents, plan_connect

    for agent in connected_agents(home, ledger):
        with suppress(HarvestError):  # Connecting it says what is wrong with its files.
            steps = [] if agent in offered else plan_connect(home, ledger, agent)
            if any(step.role == "hooks" and step.change for step in steps):
                note(f"For the sessions of {AGENT_NAMES[agent]} too: harvest connect {agent}")


def _offer_mining(home: Home) -> bool:
    question = "Mine each session when it ends, in the background? Then you need no daemon."
    return _mines(home) or click.confirm(question, default=True, err=True)


def _list_lessons(home: Home, ledger: Ledger, agent: str, project: str | None) -> None:
    from harvest_assets.deliver.connect.settings import takes_hooks
    from harvest_assets.deliver.hooks.choosing import opening_lessons, unsaid
    from harvest_assets.deliver.recall import strongest

    hooked, folder = takes_hooks(agent), Path(project or ".").absolute()
    opening = opening_lessons(home, ledger, project, agent, folder)[0] if hooked else []
    rest = [lesson for lesson in strongest(ledger, project) if lesson not in opening]
    others = list(unsaid(rest, agent, folder))
    place = f"in {project}" if project else "in folders that are not tracked, like this one"
    if not opening and not rest:
        show(f"No lesson is promoted yet {place}. They are delivered as you promote them: harvest review")
    later = "when a prompt or an action fits, or the agent asks" if hooked else "when the agent asks"
    for lessons, when in ((opening, "at session start"), (others, later)):
        if lessons:
            show(f"Delivered {when}, {place}:")
            for lesson in lessons[:_MOST_LISTED]:
                show(f"  {lesson.learning_id}  {one_line(lesson.text)}")
        if more := len(lessons[_MOST_LISTED:]):
            show(f"  and {more:,} more: harvest lessons")
    if said := len(rest) - len(others):
        show(f"Already in the agent's instruction files: {counted(said, 'lesson')}.")
    elsewhere = "SELECT count(*) FROM learnings WHERE status = 'promoted' AND project != ?"
    if count := ledger.execute(elsewhere, (project or "",)).fetchone()[0]:
        show(f"Other projects get their own: {counted(count, 'lesson')}.")
    show()


def _offer_rules(
    home: Home, ledger: Ledger, agent: str, project: str | None, wanted: bool, may_ask: bool, dry_run: bool
) -> None:
    from harvest_assets.deliver.exports import upkeep
    from harvest_assets.deliver.exports.rules import export_for_agent, obstacle

    export = export_for_agent(agent, project) if project else None
    if export and any(other.path == export.path for other in upkeep.exports_in(ledger)):
        if not dry_run:
            upkeep.share(ledger, export.path, agent)
        return
    if export and not wanted and may_ask and not obstacle(export):
        show_changes(upkeep.plan_export(home, ledger, export).changes)
        wanted = click.confirm(f"Also keep this project's lessons in {export.path}?", default=True, err=True)
    if export and wanted:
        report_export((upkeep.plan_export if dry_run else upkeep.set_up)(home, ledger, export), dry_run)
    else:
        note(f"To have lessons read unasked, in a tracked project: harvest connect {agent} --rules")


@click.command("disconnect")
@click.argument("agent", type=click.Choice(list(AGENT_NAMES)))
@click.option("--yes", "-y", is_flag=True, expose_value=False, hidden=True)
@dry_run_option
@click.pass_obj
def disconnect_command(home: Home, agent: str, dry_run: bool) -> None:
    """Take Harvest out of an agent's settings, and out of the rule files that `connect` set up.

    A file that you have not edited since gets its exact bytes back. In one that you have, only Harvest's part goes.
    """
    from harvest_assets.deliver.connect import disconnect, plan_disconnect
    from harvest_assets.deliver.exports import upkeep

    with open_ledger(home) as ledger:
        steps = plan_disconnect(home, ledger, agent)
        exports = [export for export in upkeep.exports_in(ledger) if export.set_up_for == agent]
        changes = [step.change for step in steps if step.change]
        changes += [change for export in exports for change in upkeep.plan_removal(ledger, export).changes]
        if dry_run:
            show_changes(changes, context=1)
            return
        disconnect(ledger, steps)
        upkeep.unshare(ledger, agent)
        for export in exports:
            upkeep.remove(home, ledger, export)
    for change in changes:
        show(f"{'Removed' if change.after is None else 'Restored'} {change.path}")
    show(f"{AGENT_NAMES[agent]} {'is disconnected' if changes else 'was not connected'}.")


@click.command("uninstall")
@yes_option
@click.option("--dry-run", is_flag=True, help="List what would go, and change nothing.")
@click.pass_obj
def uninstall_command(home: Home, yes: bool, dry_run: bool) -> None:
    """Undo all that Harvest set up outside its store: the daemon, agents' settings, rule files and skills.

    The store stays, and so do exported vaults and tables.
    """
    from harvest_assets.admin.uninstall import installed_parts

    with open_ledger(home) as ledger:
        parts, failed = list(installed_parts(home, ledger)), 0
        if not parts:
            show("Harvest has nothing set up outside its store.")
        elif dry_run or not yes:
            show("\n".join(f"To remove: {part.name}" for part in parts))
            if dry_run:
                return
            confirm("Remove these?")
        for part in parts:
            try:
                part.undo()
                show(f"Removed {part.name}.")
            except (HarvestError, OSError) as error:
                note(f"Could not remove {part.name}: {error}")
                failed += 1
    if failed:
        raise HarvestError(f"{counted(failed, 'part')} could not be removed. Mend that, and run this again.")
    show(f"Your lessons and archive stay in {home.root}. Delete that folder to remove them too.")
