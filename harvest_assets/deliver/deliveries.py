"""Records which lesson reached which agent, and when.

A hook cannot wait for the ledger while a run writes it. So each delivery is first a small file of ids in the
inbox, and whoever next gets the write lock moves it in.
"""

import json
import os
import sqlite3
from collections.abc import Iterable
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import Any

from harvest_assets.store.atomic import write_if_changed
from harvest_assets.store.clock import stamp
from harvest_assets.store.home import Home
from harvest_assets.store.ledger import Ledger, transaction
from harvest_assets.store.state import Key

_FOLLOW = """
UPDATE deliveries SET project = l.project FROM learnings l
WHERE l.learning_id = :id AND deliveries.learning_id = :id AND l.project NOT NULL
"""
_UNPUBLISHED = Key("deliveries_unpublished", str)
_INSERT = """
INSERT OR IGNORE INTO deliveries (learning_id, project, channel, session_id, delivered_at)
SELECT value, :project, :channel, :session_id, :delivered_at FROM json_each(:learning_ids)
WHERE NOT EXISTS (SELECT 1 FROM forgotten_sessions WHERE session_id = :session_id)
"""


def record(
    home: Home, ledger: Ledger, learning_ids: list[str], channel: str, project: str | None, session_id: str | None
) -> None:
    """Never waits, and leaves `ledger` unwilling to."""
    if not learning_ids:
        return
    place = {"project": project, "channel": channel, "session_id": session_id, "delivered_at": stamp()}
    content = json.dumps(place | {"learning_ids": json.dumps(learning_ids)})
    ledger.execute("PRAGMA busy_timeout = 0")
    with suppress(OSError, sqlite3.OperationalError):  # A full or read-only store must not cost the agent its lessons.
        write_if_changed(_inbox(home) / f"{os.urandom(8).hex()}.json", content.encode())
        collect(home, ledger)


def record_export(ledger: Ledger, learning_ids: Iterable[str], channel: str, project: str | None, target: str) -> None:
    """An exported lesson counts from the moment it enters the files until it leaves them."""
    wanted, moment = set(learning_ids), stamp()
    with transaction(ledger):
        rows = ledger.execute("SELECT learning_id FROM deliveries WHERE target = ? AND withdrawn_at IS NULL", (target,))
        held = {key for (key,) in rows}
        ledger.executemany(
            "INSERT INTO deliveries (learning_id, project, channel, target, delivered_at) VALUES (?, ?, ?, ?, ?)",
            [(key, project, channel, target, moment) for key in sorted(wanted - held)],
        )
        ledger.executemany(
            "UPDATE deliveries SET withdrawn_at = ? WHERE learning_id = ? AND target = ? AND withdrawn_at IS NULL",
            [(moment, key, target) for key in held - wanted],
        )
        if wanted != held:
            _UNPUBLISHED.set(ledger, moment)


def collect(home: Home, ledger: Ledger) -> None:
    """Moves the inbox into the ledger. Doing so twice, as after a crash, adds nothing."""
    if waiting := _waiting(home):
        with transaction(ledger):
            ledger.executemany(_INSERT, filter(None, waiting.values()))
            _UNPUBLISHED.set(ledger, stamp())
        for path in waiting:
            path.unlink(missing_ok=True)


def unpublished(home: Home, ledger: Ledger) -> bool:
    return any(_inbox(home).glob("*.json")) or _UNPUBLISHED.get(ledger) is not None


def publish_deliveries(home: Home, ledger: Ledger) -> None:
    from harvest_assets.store.publish import publish  # Hooks import this module, and must not load DuckDB.

    collect(home, ledger)
    if seen := _UNPUBLISHED.get(ledger):
        publish(home)
        _UNPUBLISHED.clear_if(ledger, seen)


def follow_lessons(ledger: Ledger, learning_ids: Iterable[str]) -> None:
    """Their deliveries go to the project that each is in now."""
    ledger.executemany(_FOLLOW, [{"id": key} for key in learning_ids])


def backdate_all(ledger: Ledger, moment: datetime) -> None:
    ledger.execute("UPDATE deliveries SET delivered_at = ?", (stamp(moment),))


def _inbox(home: Home) -> Path:
    return home.root / "deliveries"


def _waiting(home: Home) -> dict[Path, dict[str, Any]]:
    return {path: _read(path) for path in _inbox(home).glob("*.json")}


def _read(path: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(path.read_bytes()))
    except (FileNotFoundError, ValueError):  # Collected just now, or left empty by a power cut.
        return {}
