"""The store, the settings, the models, the disk and the daemon."""

import os
import shutil
import sqlite3
from collections.abc import Iterator

from harvest_assets.admin.daemon.process import running_daemon
from harvest_assets.admin.daemon.service import installed_service
from harvest_assets.admin.doctor.findings import Finding
from harvest_assets.curate.similarity import models_present
from harvest_assets.ingest.archive_damage import note_damage
from harvest_assets.ingest.calendar import check_clock
from harvest_assets.ingest.manifest import generations_of
from harvest_assets.pipeline.unattended import read_activity
from harvest_assets.store import lake
from harvest_assets.store.clock import stamp
from harvest_assets.store.config_file import check_values, unknown_keys
from harvest_assets.store.errors import HarvestError
from harvest_assets.store.home import Home
from harvest_assets.store.ledger import Ledger, open_ledger, set_state, transaction
from harvest_assets.store.ledger_check import find_damage
from harvest_assets.store.ledger_damage import RESTORE_ADVICE, is_out_of_reach
from harvest_assets.store.misspellings import misspelt
from harvest_assets.store.phrases import counted
from harvest_assets.store.unfinished import FORGETTING, RESTORING, cut_off
from harvest_assets.store.upkeep import drop_damaged

_LEAST_FREE_BYTES = 500 * 10**6  # The models alone take over 300 MB.
_OUT_OF_REACH = "That is no sign of damage. Check its disk and permissions. `harvest backup FOLDER` still works."
_MEND = "`harvest run` makes them again from tracked files of the agents. Otherwise copy them out of a backup."


def examine_store(home: Home) -> Iterator[Finding]:
    yield _settings(home)
    try:
        check_clock()
    except HarvestError as error:
        yield Finding("problem", "clock", str(error))
    try:
        with open_ledger(home) as ledger:
            yield _store(home, ledger)
    except HarvestError as error:
        yield Finding("problem", "store", "It cannot be opened.", str(error))
    except (sqlite3.DatabaseError, OSError, UnicodeDecodeError) as error:
        if isinstance(error, OSError) or is_out_of_reach(error):
            yield Finding("problem", "store", f"It cannot be used just now ({error}).", _OUT_OF_REACH)
        else:
            yield Finding("problem", "store", f"{home.ledger} cannot be read ({error}).", RESTORE_ADVICE)


def examine_disk(home: Home) -> Iterator[Finding]:
    if home.root.is_dir():
        yield _disk(home)


def examine_machine(home: Home, store_is_usable: bool) -> Iterator[Finding]:
    yield _models()
    if store_is_usable and (mistakes := misspelt(home)):
        yield Finding("problem", "settings", mistakes, "See: harvest config list")
    if store_is_usable:
        yield _daemon(home)


def _settings(home: Home) -> Finding:
    try:
        check_values(home)
        unknown = unknown_keys(home)
    except HarvestError as error:
        return Finding("problem", "settings", "They cannot be read.", str(error))
    if unknown and not misspelt(home):
        return Finding("advice", "settings", f"Nothing reads {', '.join(unknown)}.", "See: harvest config list")
    return Finding("ok", "settings", "Valid.")


def _store(home: Home, ledger: Ledger) -> Finding:
    if verdict := find_damage(ledger):
        return Finding("problem", "store", f"{home.ledger} is damaged ({verdict}).", RESTORE_ADVICE)
    if reason := cut_off(home, FORGETTING) or cut_off(home, RESTORING):
        return Finding("problem", "store", reason)
    with transaction(ledger):  # Fails where the ledger can only be read.
        set_state(ledger, "examined_at", stamp())
    if damaged := note_damage(home, ledger, read_all=True):
        text = f"The archive has {counted(len(damaged), 'file')} damaged or missing, such as {damaged[0].path(home)}."
        return Finding("problem", "store", text, _MEND)
    drop_damaged(home)
    if not lake.read_listing(home, lake.PUBLISHED).is_whole(home):
        return Finding("problem", "store", "A file of the lake is damaged or missing.", "To rebuild it: harvest run")
    return Finding("ok", "store", f"{home.root} holds {counted(len(generations_of(ledger)), 'transcript')}.")


def _models() -> Finding:
    if models_present():
        return Finding("ok", "models", "Both local models are downloaded.")
    remedy = "The first run that compares lessons downloads them. Offline, point HF_HOME at a cache that has them."
    return Finding("advice", "models", "The local models are not downloaded yet.", remedy)


def _disk(home: Home) -> Finding:
    if not os.access(home.root, os.W_OK):
        return Finding(
            "problem", "disk", f"{home.root} is read-only.", "Mend that, or back it up and restore it elsewhere."
        )
    free = shutil.disk_usage(home.root).free
    if free < _LEAST_FREE_BYTES:
        return Finding(
            "problem", "disk", f"Only {free / 1e6:,.0f} MB is free.", "Free some space, or move HARVEST_HOME."
        )
    return Finding("ok", "disk", f"{free / 1e9:,.1f} GB is free.")


def _daemon(home: Home) -> Finding:
    with open_ledger(home) as ledger:
        activity = read_activity(ledger)
    running, installed = running_daemon(home), installed_service(home)
    if activity.failed_in_a_row and (running or installed):
        text = f"Its last {counted(activity.failed_in_a_row, 'run')} failed: {activity.last_error}"
        return Finding("problem", "daemon", text, "See: harvest daemon logs")
    if running:
        return Finding("ok", "daemon", f"Running, as process {running.pid}.")
    if installed and installed.every_seconds:
        return Finding("ok", "daemon", f"A timer runs Harvest every {installed.every_seconds} s.")
    if installed:
        return Finding("problem", "daemon", "It is installed, but not running.", "Run: harvest daemon start")
    return Finding(
        "advice", "daemon", "Not running, so nothing is read until you run Harvest.", "Run: harvest daemon install"
    )
