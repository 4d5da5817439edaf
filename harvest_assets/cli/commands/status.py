import click

from harvest_assets.cli.output import json_option, megabytes, note, show, show_json
from harvest_assets.store.home import Home
from harvest_assets.store.phrases import counted


@click.command("status")
@json_option
@click.pass_obj
def command(home: Home, as_json: bool) -> None:
    """Show what is tracked, what was found, and what is waiting."""
    from harvest_assets.admin import overview
    from harvest_assets.cli.run_report import found_line, older_history_line, skipped_lines
    from harvest_assets.pipeline.pending import pending_work
    from harvest_assets.store.config_file import unknown_keys
    from harvest_assets.store.ledger import open_ledger
    from harvest_assets.store.tracking import Tracking

    pending, mined = pending_work(home), overview.mined(home)
    with open_ledger(home) as ledger:
        rules = Tracking(ledger).rules
        archived, unreadable = overview.archived(ledger), overview.unreadable_files(ledger)
    for key in unknown_keys(home):
        note(f"{home.config} sets {key}, which is not a setting.")
    if as_json:
        show_json(
            {
                "store": home.root,
                "tracked": [{"path": r.path or None, "agent": r.agent or None, "included": r.included} for r in rules],
                "archived": archived,
                "mined": mined,
                "unreadable_files": unreadable,
                "pending": {"files": len(pending.files), "days": pending.days, "waiting": pending.waiting},
            }
        )
        return
    tracked = [(r.path or "every project") + (f" ({r.agent})" if r.agent else "") for r in rules if r.included]
    show(f"Store: {home.root}")
    show(f"Tracked: {', '.join(tracked) or 'nothing yet. Run: harvest track PATH, or harvest track --all'}")
    stored = f"{megabytes(archived.bytes)} kept as {megabytes(archived.stored_bytes)}"
    show(f"Archive: {counted(archived.transcripts, 'transcript')}, {stored}")
    show(f"Mined: {found_line(mined)}")
    if mined.unresolved_sessions:
        show(f"Without a project: {counted(mined.unresolved_sessions, 'session')}. See: harvest sessions --unresolved")
    for line in skipped_lines(unreadable, mined.skipped):
        show(line)
    if archived.unmined_sessions:
        show(older_history_line(archived))
    if pending.files or pending.days:
        work = f"{counted(len(pending.files), 'new or changed file')}, {counted(len(pending.days), 'day')}"
        show(f"Pending: {work}. Run: harvest run")
    for item in pending.waiting:
        show(f"Waiting: {item.reason}")
