"""Shows changes to the user's files, and asks before they are made."""

import sys
from collections.abc import Iterable
from typing import TYPE_CHECKING

import click

from harvest_assets.cli.output import note, show
from harvest_assets.store.errors import HarvestError
from harvest_assets.store.phrases import counted, plain

if TYPE_CHECKING:
    from harvest_assets.deliver.editing.change import Change
    from harvest_assets.deliver.exports.planning import Plan

dry_run_option = click.option("--dry-run", is_flag=True, help="Show the diff, and change nothing.")
yes_option = click.option("--yes", "-y", is_flag=True, help="Do not ask.")
_COLOURS = {"+": "green", "-": "red"}


def show_changes(changes: Iterable["Change"], context: int = 3) -> None:
    for change in filter(None, changes):
        for line in plain(change.diff(context)).split("\n"):
            click.secho(line, fg=_COLOURS.get(line[:1]))
        show()


def confirm(question: str) -> None:
    if not sys.stdin.isatty():
        raise HarvestError("Nothing was changed, as there is no terminal to ask on. Add --yes.")
    click.confirm(question, default=True, abort=True, err=True)


def report_export(plan: "Plan", dry_run: bool) -> None:
    from harvest_assets.deliver.exports.model import FOR_AGENTS
    from harvest_assets.deliver.exports.upkeep import refuse_problems

    export, rendering = plan.export, plan.rendering
    if dry_run:
        show_changes(plan.changes)
        refuse_problems(plan)
    held = counted(len(rendering.lessons), "lesson") if export.kind in FOR_AGENTS else ""
    held = counted(len(rendering.pages), "page") if export.kind == "vault" else held
    changed = f"{counted(len(plan.changes), 'file')} {'would change' if dry_run else 'changed'}"
    show(f"{export.path}: {', '.join(filter(None, [held, changed]))}.{'' if dry_run else ' Runs keep it current.'}")
    for remark in rendering.remarks:
        note(remark)
