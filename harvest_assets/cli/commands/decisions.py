"""The person's decisions on a lesson."""

import click

from harvest_assets.cli.changes import confirm, show_changes, yes_option
from harvest_assets.cli.lesson_text import confirm_retiring, show_outcome
from harvest_assets.cli.options import chosen_project, reason_option
from harvest_assets.cli.output import json_option, note, one_line, show, show_json, show_table
from harvest_assets.curate.scope import scope_name
from harvest_assets.store.errors import HarvestError
from harvest_assets.store.home import Home
from harvest_assets.store.ledger import Ledger, open_ledger
from harvest_assets.store.phrases import plain


@click.command("promote")
@click.argument("lesson", metavar="ID")
@click.option("--user", "user_scope", is_flag=True, help="For all projects.")
@click.option("--project", metavar="PATH", help="For this project, in place of the one in which it was found.")
@reason_option
@json_option
@click.pass_obj
def promote_command(
    home: Home, lesson: str, user_scope: bool, project: str | None, reason: str | None, as_json: bool
) -> None:
    """Hand a lesson to your agents.

    It supersedes any promoted lesson that it conflicts with: that one is named first, and a terminal asks.
    `harvest undo` takes it back.
    """
    from harvest_assets.curate.decisions import promote, retired_by
    from harvest_assets.curate.update import catch_up_with_decisions

    if user_scope and project:
        raise HarvestError("Give either --user or --project PATH.")
    project = chosen_project(home, project)
    confirm_retiring(retired_by(home, lesson, project))
    show_outcome(promote(home, lesson, reason, user_scope=user_scope, project=project), as_json)
    _refresh_rule_files(home)
    catch_up_with_decisions(home)


@click.command("reject")
@click.argument("lesson", metavar="ID")
@reason_option
@json_option
@click.pass_obj
def reject_command(home: Home, lesson: str, reason: str | None, as_json: bool) -> None:
    """Turn a lesson down. It stays rejected when it is said again."""
    from harvest_assets.curate.decisions import reject

    show_outcome(reject(home, lesson, reason), as_json)
    _refresh_rule_files(home)


@click.command("edit")
@click.argument("lesson", metavar="ID")
@click.argument("text")
@reason_option
@json_option
@click.pass_obj
def edit_command(home: Home, lesson: str, text: str, reason: str | None, as_json: bool) -> None:
    """Reword a lesson. Its status and its evidence stay."""
    from harvest_assets.curate.decisions import edit
    from harvest_assets.curate.update import catch_up_with_decisions

    show_outcome(edit(home, lesson, text, reason), as_json)
    _refresh_rule_files(home)
    catch_up_with_decisions(home)


@click.command("merge")
@click.argument("first", metavar="ID")
@click.argument("second", metavar="ID")
@reason_option
@json_option
@click.pass_obj
def merge_command(home: Home, first: str, second: str, reason: str | None, as_json: bool) -> None:
    """Join two lessons that are one.

    The first keeps its id and status, unless only the second is promoted. `harvest undo` parts them again.
    """
    from harvest_assets.curate.decisions import merge

    show_outcome(merge(home, first, second, reason), as_json)
    _refresh_rule_files(home)


@click.command("split")
@click.argument("candidates", metavar="CANDIDATE_ID...", nargs=-1, required=True)
@reason_option
@json_option
@click.pass_obj
def split_command(home: Home, candidates: tuple[str, ...], reason: str | None, as_json: bool) -> None:
    """Move wrongly merged candidates into a lesson of their own.

    `harvest why ID` lists the candidates. Those in the same words move together, and the two never merge again.
    """
    from harvest_assets.curate.decisions import split

    show_outcome(split(home, candidates, reason), as_json)
    _refresh_rule_files(home)


@click.command("resolve")
@click.argument("winner", metavar="WINNER")
@click.argument("loser", metavar="LOSER")
@click.option("--both", is_flag=True, help="They do not conflict after all: leave both as they are.")
@reason_option
@json_option
@click.pass_obj
def resolve_command(home: Home, winner: str, loser: str, both: bool, reason: str | None, as_json: bool) -> None:
    """Resolve a conflict: WINNER is promoted and supersedes LOSER."""
    from harvest_assets.curate.decisions import keep_both, promote

    outcome = keep_both(home, winner, loser, reason) if both else promote(home, winner, reason, over=[loser])
    show_outcome(outcome, as_json)
    _refresh_rule_files(home)


@click.command("undo")
@click.argument("lesson", metavar="[ID]", required=False)
@reason_option
@json_option
@click.pass_obj
def undo_command(home: Home, lesson: str | None, reason: str | None, as_json: bool) -> None:
    """Take back your latest decision, or the latest on one lesson.

    A promotion that is undone does not come back by itself.
    """
    from harvest_assets.curate.decisions import undo

    show_outcome(undo(home, lesson, reason), as_json)
    _refresh_rule_files(home)


@click.command("pin")
@click.argument("lesson", metavar="ID")
@click.option("--off", is_flag=True, help="Unpin it.")
@json_option
@click.pass_obj
def pin_command(home: Home, lesson: str, off: bool, as_json: bool) -> None:
    """Have a lesson come first when not all of them fit a session's start or a rule file."""
    from harvest_assets.curate.ids import find_learning
    from harvest_assets.deliver.pins import pinned_ids, set_pin
    from harvest_assets.deliver.recall import strongest, within_budget
    from harvest_assets.store.settings.delivery import DeliverySettings

    budget = DeliverySettings.load(home).session_tokens
    with open_ledger(home) as ledger:
        key = find_learning(ledger, lesson)
        columns = "learning_id, status, project, text"
        found = ledger.execute(f"SELECT {columns} FROM learnings WHERE learning_id = ?", (key,)).fetchone()
        if found["status"] != "promoted" and not off:
            raise HarvestError(f"{key} is {found['status']}. Promote it first: harvest promote {key}")
        set_pin(ledger, key, not off)
        ids = pinned_ids(ledger)
        pinned = [other for other in strongest(ledger, found["project"], len(ids)) if other.learning_id in ids]
    if as_json:
        show_json(dict(found) | {"pinned": not off})
    else:
        show(f"{'Unpinned' if off else 'Pinned'} {key}: {one_line(found['text'])}")
    if over := len(pinned) - len(within_budget(pinned, budget, len(pinned))):
        note(f"Pinned lessons that do not fit the {budget:,} tokens of delivery.session_tokens: {over}.")
    _refresh_rule_files(home)


@click.command("guard")
@click.argument("lesson", metavar="[ID]", required=False)
@click.option("--wrong", metavar="COMMAND", help="The command to stop, if the lesson does not name it plainly.")
@click.option("--right", metavar="COMMAND", help="The command to name in its place.")
@click.option("--off", is_flag=True, help="Remove this lesson's guard.")
@yes_option
@json_option
@click.pass_obj
def guard_command(
    home: Home, lesson: str | None, wrong: str | None, right: str | None, off: bool, yes: bool, as_json: bool
) -> None:
    """Have your agents stop a lesson's wrong command and name the right one. Without ID, list the guards."""
    from harvest_assets.curate.ids import find_learning
    from harvest_assets.deliver.guards import active_guards, remove_guard

    with open_ledger(home) as ledger:
        if lesson and off:
            if not remove_guard(ledger, find_learning(ledger, lesson)):
                raise HarvestError(f"{lesson} has no guard. See: harvest guard")
        elif lesson:
            _add(home, ledger, find_learning(ledger, lesson), wrong, right, yes)
        elif off or wrong or right:
            raise HarvestError("Give the ID of a lesson. See: harvest lessons")
        guards = active_guards(ledger)
    if as_json:
        show_json(guards)
    elif guards:
        rows = ((guard.learning_id, guard.wrong, guard.right, scope_name(guard.project)) for guard in guards)
        show_table(("Lesson", "Stops", "Names", "In"), rows)
    else:
        show("No command is guarded.")


def _refresh_rule_files(home: Home) -> None:
    """Agents read these. A vault or a table takes longer, and is left to the run that the decision made due."""
    from harvest_assets.deliver.deliveries import publish_deliveries
    from harvest_assets.deliver.exports.upkeep import refresh_now

    with open_ledger(home) as ledger:
        for problem in refresh_now(home, ledger, only_for_agents=True):
            note(f"An export could not follow: {problem}")
        publish_deliveries(home, ledger)


def _add(home: Home, ledger: Ledger, learning_id: str, wrong: str | None, right: str | None, yes: bool) -> None:
    from harvest_assets.curate.lesson_commands import commands_in
    from harvest_assets.deliver.agents import TO_TRUST
    from harvest_assets.deliver.connect import plan_guard, start_guard

    text, status = ledger.execute("SELECT text, status FROM learnings WHERE learning_id = ?", (learning_id,)).fetchone()
    if status != "promoted":
        raise HarvestError(f"{learning_id} is {status}. Promote it first: harvest promote {learning_id}")
    named = commands_in(text) or ("", "")
    if not all(commands := (wrong or named[0], right or named[1])):
        raise HarvestError(f"{learning_id} does not name two commands plainly. Give --wrong and --right.")
    if not yes:
        plan = plan_guard(home, ledger, *commands)
        show_changes(plan.changes, context=1)
        confirm(plain(plan.question))
    start_guard(ledger, learning_id, plan := plan_guard(home, ledger, *commands))
    if plan.needs_trust:
        note(TO_TRUST["codex"])
