"""The files under `digests/`, each recorded with the sessions that it drew on, and which of them are due."""

import json
from collections.abc import Callable, Collection
from datetime import date, timedelta
from pathlib import Path

from harvest_assets.digest.days import Day
from harvest_assets.store.atomic import replacing, write_if_changed
from harvest_assets.store.clock import now
from harvest_assets.store.home import Home
from harvest_assets.store.ledger import Ledger, transaction
from harvest_assets.store.settings.sections import DigestSettings
from harvest_assets.store.state import Key

_DERIVED = "SELECT DISTINCT file FROM digest_sources WHERE session_id IN (SELECT value FROM json_each(?))"


def page_path(home: Home, day: date) -> Path:
    return home.digests / f"{day}.md"


def data_path(home: Home, day: date) -> Path:
    return home.digests / f"{day}.json"


def write(home: Home, ledger: Ledger, path: Path, content: bytes, session_ids: Collection[str]) -> None:
    """Writes a file.

    Its sources are recorded first, so that a crash cannot leave a file that `forget` does not know.
    """
    name = path.relative_to(home.digests).as_posix()
    with transaction(ledger):
        ledger.executemany("INSERT OR IGNORE INTO digest_sources VALUES (?, ?)", [(name, key) for key in session_ids])
    with replacing(path) as draft:
        draft.write_bytes(content)


def purge(home: Home, ledger: Ledger, session_ids: Collection[str]) -> None:
    for (name,) in ledger.execute(_DERIVED, (json.dumps(list(session_ids)),)).fetchall():
        path = home.digests / name
        path.unlink(missing_ok=True)
        ledger.execute("UPDATE digest_days SET built_from = NULL WHERE day = ?", (path.stem,))
        ledger.execute("DELETE FROM digest_sources WHERE file = ?", (name,))


def redact_drafts(home: Home, redact: Callable[[str], str]) -> None:
    for path in filter(Path.is_file, home.drafts.glob("*")):
        text = path.read_text("utf-8", "replace")
        # One that is not UTF-8 would be garbled by writing it back.
        if not {"\0", "\ufffd"} & set(text) and (hidden := redact(text)) != text:
            write_if_changed(path, hidden.encode())


def drop_digests(home: Home, ledger: Ledger) -> None:
    for path in home.daily_digests():
        path.unlink()
    ledger.execute("DELETE FROM digest_sources WHERE NOT instr(file, '/')")
    ledger.execute("UPDATE digest_days SET built_from = NULL")


# Which digests the next run should write. Older ones wait until someone asks for them.

DAYS_WATCHED = 31
NOTIFY_PROBLEM = Key("digest_notify_problem", str)  # Why the last notification failed.
# The first and last day of the last backfill, and the day it began.
BACKFILLED = Key[tuple[date, ...]](
    "digest_backfilled",
    lambda text: tuple(map(date.fromisoformat, text.split())),
    lambda days: " ".join(map(str, days)),
)
_DAYS_CAUGHT_UP = 3  # Days with turns, so that a holiday does not hide the day before it.
_LATEST = "SELECT * FROM digest_days WHERE day BETWEEN :first AND :last ORDER BY day DESC LIMIT :days"


def due_days(home: Home, ledger: Ledger) -> list[date]:
    """The days whose digest is due, the oldest first."""
    rows = ledger.execute(_LATEST, _finished(home) | {"days": _DAYS_CAUGHT_UP})
    return sorted(date.fromisoformat(row["day"]) for row in rows if row["built_from"] != row["turns_hash"])


def skip_backlog(home: Home, ledger: Ledger) -> None:
    """A store that has no digest yet has missed none, so the last finished day's will do."""
    if not ledger.execute("SELECT 1 FROM digest_days WHERE built_from NOT NULL").fetchone():
        newest = max(due_days(home, ledger), default=date.min)
        ledger.execute("UPDATE digest_days SET built_from = turns_hash WHERE day < ?", (newest.isoformat(),))


def note_backfill(home: Home, ledger: Ledger, first: date, last: date) -> None:
    """Notes a backfill's range, so that `harvest digest` next shows those days together."""
    BACKFILLED.set(ledger, (first, last, Day.today(DigestSettings.load(home).zone).date))


def day_to_announce(home: Home, ledger: Ledger) -> date | None:
    """The day to send a notification about: only the newest, so that catching up or backfilling sends one message at
    most.
    """
    row = ledger.execute(_LATEST, _finished(home) | {"days": 1}).fetchone()
    return date.fromisoformat(row["day"]) if row and not row["notified_at"] else None


def _finished(home: Home) -> dict[str, str | int]:
    settings = DigestSettings.load(home)
    last = Day((now().astimezone(settings.zone) - timedelta(hours=settings.hour)).date(), settings.zone).plus(-1)
    return {"first": last.plus(-DAYS_WATCHED).date.isoformat(), "last": last.date.isoformat()}
