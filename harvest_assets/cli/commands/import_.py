from pathlib import Path

import click

from harvest_assets.cli.output import json_option, note, show, show_json
from harvest_assets.cli.running import taking_turns
from harvest_assets.store.errors import HarvestError
from harvest_assets.store.home import Home
from harvest_assets.store.phrases import counted


@click.command("import")
@click.argument("path", type=click.Path(exists=True, resolve_path=True, path_type=Path))
@click.option("--source", metavar="AGENT", help="Only this agent's files.")
@json_option
@click.pass_obj
def command(home: Home, path: Path, source: str | None, as_json: bool) -> None:
    """Archive and mine transcripts from elsewhere.

    PATH is a teammate's or another machine's agent folder, any part of one, or a file in the inbox format.
    Imported sessions are marked, and do not count towards promotion.
    """
    from harvest_assets.admin import overview
    from harvest_assets.cli.run_report import skipped_lines
    from harvest_assets.cli.running import do_pending_work
    from harvest_assets.ingest.importing import importing
    from harvest_assets.sources.registry import installed_sources, source_named
    from harvest_assets.store.ledger import open_ledger

    sources = [source_named(source)] if source else list(installed_sources().values())
    with (
        taking_turns(home),
        open_ledger(home) as ledger,
        importing(home, ledger, path, sources) as imported,
    ):
        files = do_pending_work(home).done.files if imported.sessions else []
    skipped = overview.mined(home, [file.transcript_id for file in files if file.imported]).skipped if files else []
    for line in skipped_lines(imported.unreadable_files, skipped):
        note(line)
    if not (imported.sessions or imported.already_held or imported.left_out):
        raise HarvestError(f"No session was found in {path}.")
    if as_json:
        show_json(imported)
        return
    show(f"Imported {counted(imported.sessions, 'session')}.")
    if imported.already_held:
        show(f"Already held: {counted(imported.already_held, 'session')}.")
    if imported.left_out:
        show(f"Left out, as forgotten or of a project that you untracked: {counted(imported.left_out, 'session')}.")
