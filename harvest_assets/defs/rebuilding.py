"""Dagster's local history holds nothing that cannot be made again, so a damaged one is replaced."""

import sqlite3
import traceback
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import TypeVar

import sqlalchemy

from harvest_assets.defs.instance import open_instance
from harvest_assets.defs.internals import STORAGE_MODULES, history_folder, record_days, schedules_folder
from harvest_assets.store.errors import causes_of
from harvest_assets.store.home import Home
from harvest_assets.store.ledger_damage import damage_in, is_out_of_reach
from harvest_assets.store.locks import hold
from harvest_assets.store.settings.cluster import ClusterSettings
from harvest_assets.work.daemon.log import log
from harvest_assets.work.days.status import backfill_note, finished_days, row_counts

T = TypeVar("T")


def rebuilding_history(home: Home, action: Callable[[], T]) -> T:
    """Does `action`, and once more on a new history if the old one turns out to be damaged."""
    try:
        return action()
    except Exception as error:
        if ClusterSettings.usable(home).postgres_url or not _shows_damage(error):
            raise
    _rebuild(home)
    return action()


def rebuild_if_damaged(home: Home) -> None:
    """For Dagster's daemons, which log their errors and try again for ever."""
    if not all(map(_is_sound, home.dagster.glob("[!.]*/*.db"))):
        _rebuild(home)


def _shows_damage(error: Exception) -> bool:
    """A garbled row passes SQLite and fails in whatever decodes it, so the place of the error tells, not its class."""
    causes = causes_of(error)
    if any(isinstance(it, OSError | MemoryError) or is_out_of_reach(it) for it in causes):
        return False
    frames = (frame for cause in causes for frame, _ in traceback.walk_tb(cause.__traceback__))
    return any(isinstance(cause, sqlalchemy.exc.DatabaseError) for cause in causes) or any(
        frame.f_globals.get("__name__", "").startswith(STORAGE_MODULES) for frame in frames
    )


def _is_sound(path: Path) -> bool:
    try:
        with closing(sqlite3.connect(f"{path.as_uri()}?mode=rw", uri=True)) as database:
            return damage_in(database) is None
    except (sqlite3.DatabaseError, UnicodeDecodeError) as error:
        return is_out_of_reach(error)


def _rebuild(home: Home) -> None:
    """Past runs are lost. The days that the lake holds show as materialized again."""
    with hold(home.lock_path("dagster-instance")), home.scratch() as discarded:
        for folder in map(Path, (history_folder(home), schedules_folder(home))):
            folder.rename(Path(discarded, folder.name))
        with open_instance(home) as instance:
            record_days(instance, row_counts(home, finished_days(home)))
        backfill_note(home).unlink(missing_ok=True)
    log(home, "Dagster's run history was damaged, and has been started anew.")
