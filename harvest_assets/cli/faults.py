"""Says what an unexpected error means, where the cause is the machine's and not Harvest's."""

import shutil
import sqlite3
from concurrent.futures import BrokenExecutor
from contextlib import closing, suppress

from harvest_assets.store.errors import HarvestError, causes_of
from harvest_assets.store.home import Home
from harvest_assets.store.ledger import connect_ledger
from harvest_assets.store.ledger_check import find_damage
from harvest_assets.store.ledger_damage import RESTORE_ADVICE, is_out_of_reach, shows_damage

_FULL_BYTES = 8 * 2**20
# Python, SQLite, DuckDB and Dagster each have their own class for it, but all pass on the system's words.
_FULL_WORDS = ("no space left", "disk is full", "quota exceeded", "file too large")


def explain(error: Exception, home: Home) -> str | None:
    """One sentence, or None for what must be a bug and deserves its traceback."""
    if isinstance(error, HarvestError):
        return str(error)
    if isinstance(error, UnicodeEncodeError) and error.reason == "surrogates not allowed":
        return "A path or argument has bytes that are not UTF-8, which Harvest cannot store. Rename or retype it."
    causes = causes_of(error)
    if any(words in str(cause).lower() for cause in causes for words in _FULL_WORDS) or _is_full(home):
        return f"The disk that holds {home.root} is full. Nothing is lost: free some space and run this again."
    if any(isinstance(it, MemoryError) or type(it).__name__ == "OutOfMemoryException" for it in causes):
        return "Harvest ran out of memory. Nothing is lost: free some, or raise its limit, and run this again."
    if any(isinstance(it, BrokenExecutor) for it in causes):
        return "A worker process was ended, most likely for lack of memory. Nothing is lost: run this again."
    for cause in causes:
        if isinstance(cause, sqlite3.Error) and shows_damage(cause):
            return f"{home.ledger} is damaged ({cause}). {RESTORE_ADVICE}"
        if isinstance(cause, sqlite3.Error) and is_out_of_reach(cause):
            return f"Cannot use the store in {home.root}: {cause}. Check its disk and permissions, and run again."
    if isinstance(error, OSError) and not isinstance(error, BrokenPipeError):
        return f"{error.strerror}: {error.filename}" if error.filename else f"{error}."
    if damage := _ledger_damage(home):  # A garbled name or value fails in whatever code first meets it.
        return f"{home.ledger} is damaged ({damage}). {RESTORE_ADVICE}"
    return None


def _ledger_damage(home: Home) -> str | None:
    with suppress(sqlite3.Error), closing(connect_ledger(home)) as ledger:
        return find_damage(ledger)
    return None


def _is_full(home: Home) -> bool:
    return home.root.is_dir() and shutil.disk_usage(home.root).free < _FULL_BYTES
