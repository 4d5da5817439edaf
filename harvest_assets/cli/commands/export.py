"""Writing lessons to files."""

from pathlib import Path
from typing import TYPE_CHECKING, Literal

import click

from harvest_assets.cli.changes import dry_run_option, report_export, show_changes
from harvest_assets.cli.options import F, chosen_own_project, chosen_project, project_option
from harvest_assets.cli.output import json_option, show, show_json, show_table
from harvest_assets.deliver.exports import RULES_TOKENS, SKILL_TOKENS
from harvest_assets.store.errors import HarvestError
from harvest_assets.store.home import Home
from harvest_assets.store.ledger import open_ledger
from harvest_assets.store.phrases import counted

if TYPE_CHECKING:
    from harvest_assets.deliver.exports.model import Export


_TARGETS = click.Choice(["claude", "cursor", "AGENTS.md", "CLAUDE.md", "GEMINI.md"])
_FILE = click.Path(dir_okay=False, path_type=Path)


def _scope_options(function: F) -> F:
    function = click.option("--user", is_flag=True, help="Your user-scope lessons, into your own settings.")(function)
    return click.option("--project", metavar="PATH", help="By default, the one that holds this folder.")(function)


@click.group("export")
def export_command() -> None:
    """Write lessons to files. Each export is kept current by later runs, until you remove it."""


@export_command.command("rules")
@click.option("--to", "target", type=_TARGETS, default="claude", show_default=True, help="An agent's rules, or a file.")
@_scope_options
@click.option("--max-tokens", type=click.IntRange(min=1), default=RULES_TOKENS, show_default=True)
@dry_run_option
@click.pass_obj
def export_rules(home: Home, target: str, project: str | None, user: bool, max_tokens: int, dry_run: bool) -> None:
    """Promoted lessons as .claude/rules, .cursor/rules, or a block in an existing instruction file."""
    from harvest_assets.deliver.exports.rules import rules_export

    _export(home, rules_export(target, _scope(home, project, user), max_tokens), dry_run)


@export_command.command("skill")
@_scope_options
@click.option("--max-tokens", type=click.IntRange(min=1), default=SKILL_TOKENS, show_default=True)
@dry_run_option
@click.pass_obj
def export_skill(home: Home, project: str | None, user: bool, max_tokens: int, dry_run: bool) -> None:
    """Promoted lessons as a skill in .claude/skills and .agents/skills, which is loaded only when it is wanted."""
    from harvest_assets.deliver.exports.rules import skill_exports

    for export in skill_exports(_scope(home, project, user), max_tokens):
        _export(home, export, dry_run)


@export_command.command("json")
@click.argument("file", type=_FILE, required=False)
@project_option
@dry_run_option
@click.pass_obj
def export_json(home: Home, file: Path | None, project: str | None, dry_run: bool) -> None:
    """Every learning, with its evidence. Without FILE, to stdout."""
    _export_table(home, "json", file, project, dry_run)


@export_command.command("csv")
@click.argument("file", type=_FILE, required=False)
@project_option
@dry_run_option
@click.pass_obj
def export_csv(home: Home, file: Path | None, project: str | None, dry_run: bool) -> None:
    """Every learning, one to a row. Without FILE, to stdout."""
    _export_table(home, "csv", file, project, dry_run)


@export_command.command("vault")
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path))
@project_option
@dry_run_option
@click.pass_obj
def export_vault(home: Home, folder: Path, project: str | None, dry_run: bool) -> None:
    """Sessions, findings, learnings and files as linked pages for Obsidian. Your notes on them are kept."""
    from harvest_assets.deliver.exports.model import Export

    _export(home, Export("vault", folder.resolve(), chosen_project(home, project)), dry_run)


@export_command.command("list")
@json_option
@click.pass_obj
def list_exports(home: Home, as_json: bool) -> None:
    """The exports that are kept current."""
    with open_ledger(home) as ledger:
        rows = ledger.execute("SELECT kind, path, project, max_tokens, problem FROM exports ORDER BY path").fetchall()
    if as_json:
        show_json([dict(row) for row in rows])
    elif rows:
        show_table(("Kind", "Path", "Project", "Cap", "Problem"), rows)
    else:
        show("Nothing is exported. See: harvest export --help")


@export_command.command("remove")
@click.argument("path", type=click.Path(path_type=Path))
@dry_run_option
@click.pass_obj
def remove_export(home: Home, path: Path, dry_run: bool) -> None:
    """Stop an export, and take out what it wrote. What you wrote stays."""
    from harvest_assets.deliver.exports import upkeep

    with open_ledger(home) as ledger:
        export = next((export for export in upkeep.exports_in(ledger) if export.path == path.resolve()), None)
        if export is None:
            raise HarvestError(f"Nothing is exported to {path}. See: harvest export list")
        if dry_run:
            show_changes(upkeep.plan_removal(ledger, export).changes)
        else:
            show(f"Removed from {counted(len(upkeep.remove(home, ledger, export).changes), 'file')}.")


def _scope(home: Home, project: str | None, user: bool) -> str | None:
    if project and user:
        raise HarvestError("Give either --project PATH or --user.")
    return None if user else chosen_own_project(home, project or ".")


def _export_table(home: Home, kind: Literal["json", "csv"], file: Path | None, path: str | None, dry_run: bool) -> None:
    from harvest_assets.deliver.exports import tables
    from harvest_assets.deliver.exports.model import Export

    project = chosen_project(home, path)
    if file is None or file == Path("-"):
        click.echo(tables.FORMATS[kind](home, project).encode(), nl=False)
    else:
        _export(home, Export(kind, file.resolve(), project), dry_run)


def _export(home: Home, export: "Export", dry_run: bool) -> None:
    from harvest_assets.deliver.exports import upkeep

    with open_ledger(home) as ledger:
        report_export((upkeep.plan_export if dry_run else upkeep.set_up)(home, ledger, export), dry_run)
