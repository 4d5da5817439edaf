import click

from harvest_assets.cli.changes import confirm, show_changes, yes_option
from harvest_assets.cli.output import json_option, note, show, show_json, show_table
from harvest_assets.curate.scope import scope_name
from harvest_assets.store.errors import HarvestError
from harvest_assets.store.home import Home
from harvest_assets.store.ledger import Ledger, open_ledger
from harvest_assets.store.phrases import plain


@click.command("guard")
@click.argument("lesson", metavar="[ID]", required=False)
@click.option("--wrong", metavar="COMMAND", help="The command to stop, if the lesson does not name it plainly.")
@click.option("--right", metavar="COMMAND", help="The command to name in its place.")
@click.option("--off", is_flag=True, help="Remove this lesson's guard.")
@yes_option
@json_option
@click.pass_obj
def command(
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
