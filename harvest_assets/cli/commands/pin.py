import click

from harvest_assets.cli.output import json_option, note, one_line, show, show_json
from harvest_assets.store.errors import HarvestError
from harvest_assets.store.home import Home
from harvest_assets.store.ledger import open_ledger


@click.command("pin")
@click.argument("lesson", metavar="ID")
@click.option("--off", is_flag=True, help="Unpin it.")
@json_option
@click.pass_obj
def command(home: Home, lesson: str, off: bool, as_json: bool) -> None:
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
