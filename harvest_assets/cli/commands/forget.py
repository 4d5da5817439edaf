import sqlite3
import sys

import click

from harvest_assets.cli.output import show
from harvest_assets.cli.running import taking_turns
from harvest_assets.store.errors import HarvestError
from harvest_assets.store.home import Home
from harvest_assets.store.phrases import counted, plain


@click.command("forget")
@click.option("--session", metavar="ID", help="A session's id, or the start of it.")
@click.option("--project", metavar="PATH", help="Every session and lesson of this project. It is untracked too.")
@click.option("--yes", is_flag=True, help="Do not ask.")
@click.pass_obj
def command(home: Home, session: str | None, project: str | None, yes: bool) -> None:
    """Delete sessions, and all that derives from them, for good.

    The agent's own files are not touched, and are never read again.
    """
    from harvest_assets.admin.forget import forget, holds_lessons, unpurged_exports, was_forgotten
    from harvest_assets.cli.running import do_pending_work
    from harvest_assets.ingest.joining import joined_outside
    from harvest_assets.ingest.session_ids import transcripts_of_project, transcripts_of_session
    from harvest_assets.pipeline.intake import take_in
    from harvest_assets.store.ledger import open_ledger
    from harvest_assets.store.tracking import Tracking, typed_path

    if bool(session) == bool(project):
        raise HarvestError("Give either --session ID or --project PATH.")
    folder = typed_path(project) if project else None
    with open_ledger(home) as ledger:

        def chosen() -> list[sqlite3.Row]:
            return transcripts_of_project(ledger, folder) if folder else transcripts_of_session(ledger, session or "")

        sessions = {row["session_id"] for row in chosen()}
        is_held = sessions or (folder and (holds_lessons(ledger, folder) or Tracking(ledger).rule_for(None, folder)))
        if folder and not (is_held or was_forgotten(ledger, folder)):
            raise HarvestError(f"Harvest holds no session of {folder}. See: harvest projects")
        if is_held and not yes:
            _confirm(f"Forget {counted(len(sessions), 'session')}{f' and the lessons of {folder}' if folder else ''}?")
        with taking_turns(home):
            take_in(home)  # What was said since the last run may be in a fork or a subagent by now.
            spared = joined_outside(ledger, folder) if folder else []
            forgotten = forget(home, ledger, chosen(), folder)
            do_pending_work(home, paid=False)
        unpurged = unpurged_exports(ledger)
    if is_held:
        show(f"Forgot {counted(forgotten.sessions, 'session')} ({counted(forgotten.transcripts, 'transcript')}).")
    else:
        show("That was forgotten before. Anything that an interruption left of it is gone now.")
    for other in spared:
        show(f"{other} was part of the same project. Its sessions and their lessons stay unless you forget it too.")
    for owner in forgotten.copied_from:
        show(f"History shared with session {owner} belongs to that one, and stays unless you forget it too.")
    if unpurged:
        raise HarvestError(
            f"Forgotten text may remain in {counted(len(unpurged), 'export')}. {' '.join(unpurged)} "
            "Mend that and export again, or see: harvest export list"
        )


def _confirm(question: str) -> None:
    if not sys.stdin.isatty():
        raise HarvestError("Forgetting cannot be undone, and there is no terminal to ask on. Add --yes.")
    click.confirm(plain(f"{question} This cannot be undone."), abort=True, err=True)
