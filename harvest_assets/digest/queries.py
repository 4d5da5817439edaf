"""Runs the queries in `sql/`: the days that have activity, and what happened on them."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date, datetime
from functools import cache
from pathlib import Path

from harvest_assets.digest.model import Evidence, Period
from harvest_assets.extract.commands import steps_of
from harvest_assets.extract.failure_text import Failure
from harvest_assets.extract.failures import cause_of, read_failures
from harvest_assets.extract.signatures import without_particulars
from harvest_assets.store.lake_views import Database
from harvest_assets.store.lineage import Row, fetch
from harvest_assets.store.phrases import shortened


@cache
def query(name: str) -> str:
    return (Path(__file__).parent / "sql" / f"{name}.sql").read_text("utf-8")


# Which of the user's days have turns or briefs.


@dataclass
class ActiveDay:
    day: date
    turns: int = 0
    turns_hash: int = 0


def active_days(db: Database, period: Period) -> list[ActiveDay]:
    """The days that have turns or briefs, the newest first."""
    days: dict[date, ActiveDay] = {}
    quarters = db.execute(query("active_days"), period.bounds).fetchall()
    for quarter, turns, turns_hash in sorted(quarters, reverse=True):
        local = datetime.fromtimestamp(quarter, period.first.zone).date()
        active = days.setdefault(local, ActiveDay(local))
        active.turns += turns
        active.turns_hash ^= turns_hash
    return list(days.values())


# Each time something happened that may be part of a finding: the failures, and what `occurrences.sql` finds.

DAYS_LOOKED_BACK = 6
_QUOTE_CHARS = 200
_IN_WINDOW = "f.result_turn_id IN (SELECT turn_id FROM window_turns)"
_PLACES = """
SELECT turn_id, session_id, t.source_path, line, ts, agent, project
FROM window_turns t JOIN sessions USING (session_id)
WHERE turn_id IN (SELECT turn_id FROM occurrences UNION SELECT result_turn_id FROM failures)
"""


@dataclass(frozen=True)
class Occurrence:
    kind: str
    subject: str
    ts: datetime
    agent: str
    project: str | None
    evidence: Evidence
    amount: float = 0  # In the unit of its kind.
    enough_alone: bool = False
    failure: Failure | None = None
    rule: str | None = None  # A rule that the person stated right then.


def open_window(db: Database, period: Period) -> None:
    """Leaves the variables `start`, `end` and `project`, and the tables of `window.sql`, on the connection."""
    since = period.first.plus(-DAYS_LOOKED_BACK).bounds["start"]
    for name, value in {"since": since, **period.bounds}.items():
        db.execute(f'SET VARIABLE "{name}" = ?', [value])
    db.execute(query("window"))


def find_occurrences(db: Database) -> list[Occurrence]:
    """The occurrences in the window, the oldest first."""
    db.execute(query("occurrences"))
    places = {row["turn_id"]: row for row in fetch(db, _PLACES)}
    found = [*_failures(db, places), *_others(db, places)]
    return sorted(found, key=lambda each: (each.ts, each.evidence.turn_id or ""))


def _failures(db: Database, places: dict[str, Row]) -> Iterator[Occurrence]:
    for failure in read_failures(db, _IN_WINDOW, {}):
        quote = failure.error_line or failure.command or ""
        placed = _placed(*cause_of(failure), places[failure.result_turn_id], quote)
        yield Occurrence(*placed, enough_alone=failure.verified, failure=failure)


def _others(db: Database, places: dict[str, Row]) -> Iterator[Occurrence]:
    for row in fetch(db, "FROM occurrences"):
        kind, subject = row["kind"], row["subject"]
        if kind == "retry-loop" and any(step.is_probe for step in steps_of(row["quote"])):
            continue  # Asking again whether something is there is waiting for it.
        if kind == "runtime-error":
            subject = without_particulars(subject)
        placed = _placed(kind, subject, places[row["turn_id"]], row["quote"])
        yield Occurrence(*placed, row["amount"] or 0, bool(row["enough_alone"]), rule=row["rule"])


def _placed(kind: str, subject: str, place: Row, quote: str) -> tuple[str, str, datetime, str, str | None, Evidence]:
    quote = shortened(quote, _QUOTE_CHARS)
    evidence = Evidence(place["session_id"], place["source_path"], place["line"], quote, place["turn_id"])
    return kind, subject.replace("`", "'"), place["ts"], place["agent"], place["project"], evidence
