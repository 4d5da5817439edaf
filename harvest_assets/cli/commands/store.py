"""Backing up, restoring and verifying the store, and forgetting sessions."""

import os
import sqlite3
import sys
from pathlib import Path

import click

from harvest_assets.cli.output import json_option, megabytes, note, progress_bar, show, show_json
from harvest_assets.cli.running import say_waiting, taking_turns
from harvest_assets.store.errors import HarvestError
from harvest_assets.store.home import Home
from harvest_assets.store.phrases import counted, plain


@click.command("backup")
@click.argument("name", metavar="[FILE]", type=click.Path(), default=".")
@click.pass_obj
def backup_command(home: Home, name: str) -> None:
    """Save what cannot be rebuilt: the archive, the ledger, the settings and the digest's drafts.

    FILE is a tar file, by default a dated one in this folder. It holds the transcripts unredacted.
    """
    from harvest_assets.admin.backup import back_up
    from harvest_assets.store.clock import now

    if (file := Path(name)).is_dir() or name.endswith(("/", os.sep)):
        file /= f"harvest-{now():%Y%m%d-%H%M%S}.tar"
    with progress_bar():
        transcripts, damaged = back_up(home, file, on_wait=say_waiting)
    show(f"Saved {counted(transcripts, 'transcript')} with the ledger and settings to {file}.")
    show(f"It takes {megabytes(file.stat().st_size)} and is not redacted: keep it private.")
    if damaged:
        note(f"The store had {counted(len(damaged), 'archive file')} damaged or missing, such as {damaged[0]}.")
        note("Keep your earlier backups, and see: harvest doctor")


@click.command("restore")
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--replace", is_flag=True, help="Discard the store's later decisions. Its later transcripts stay.")
@click.pass_obj
def restore_command(home: Home, file: Path, replace: bool) -> None:
    """Put a backup in place, and rebuild the rest from it."""
    from harvest_assets.admin.restore import restore
    from harvest_assets.cli.running import do_pending_work

    with taking_turns(home):
        with progress_bar():
            restored = restore(home, file, replace)
        for remark in restored.remarks:
            note(remark)
        do_pending_work(home, paid=False)
    show(f"Restored {counted(restored.transcripts, 'transcript')}, with the lessons and decisions, into {home.root}.")


@click.command("verify")
@json_option
@click.pass_obj
def verify_command(home: Home, as_json: bool) -> None:
    """Read every quote again from the archive. Exits with 1 if any is not where it is said to be."""
    from harvest_assets.admin.verification import verify_quotes

    with taking_turns(home), progress_bar():
        result = verify_quotes(home)
    if as_json:
        show_json(result)
    else:
        for wrong in result.mismatches:
            show(f"{wrong.source_path}:{wrong.line}: {wrong.problem} (candidate {wrong.candidate_id})")
        checked = f"{counted(result.quotes, 'quote')} in {counted(result.transcripts, 'transcript')}"
        show(f"Checked {checked}: {counted(len(result.mismatches), 'mismatch', 'mismatches')}.")
    sys.exit(bool(result.mismatches))


@click.command("forget")
@click.option("--session", metavar="ID", help="A session's id, or the start of it.")
@click.option("--project", metavar="PATH", help="Every session and lesson of this project. It is untracked too.")
@click.option("--yes", is_flag=True, help="Do not ask.")
@click.pass_obj
def forget_command(home: Home, session: str | None, project: str | None, yes: bool) -> None:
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
