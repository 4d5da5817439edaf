"""The queue of targets in the ledger: adding, taking, finishing and dropping them."""

import json
import re
import sqlite3
import unicodedata
from dataclasses import asdict, dataclass, fields, replace
from datetime import datetime, timedelta
from typing import Any, Literal, NamedTuple

from harvest_assets.store.clock import now, stamp
from harvest_assets.store.errors import HarvestError
from harvest_assets.store.home import Home
from harvest_assets.store.ids import stable_id
from harvest_assets.store.ledger import Ledger, transaction
from harvest_assets.store.settings.sections import ResearchSettings

# What a research target is, and what may be one.

CATEGORY_DAYS = {"fast": 1.0, "normal": 7.0, "settled": 30.0}
DEFAULT_DESTINATION = "Research"
LONGEST_TERM = 200
_DEEPEST_FOLDER = 5
# No dot at either end: that rules out `..`, the vault's hidden folders, and names that Windows would trim.
_FOLDER_NAME = re.compile(r"\w(?:[\w .,&()+-]{0,58}[\w)])?")


@dataclass(frozen=True)
class Target:
    term: str
    project: str | None = None
    domain: str | None = None
    category: str = "normal"
    destination: str = DEFAULT_DESTINATION
    priority: int = 0
    depth: int = 0
    parent_target_id: str | None = None
    found_in: str | None = None
    private: bool = False
    interval_days: float | None = None
    target_id: str = ""  # Empty until it is queued.

    @classmethod
    def of(cls, row: sqlite3.Row) -> "Target":
        return cls(**{field.name: row[field.name] for field in fields(cls)})


def term_key(term: str) -> str:
    return "".join(unicodedata.normalize("NFKC", term).casefold().split())


def new_target_id(target: Target) -> str:
    return stable_id("target", term_key(target.term), target.project, length=10)


def checked_phrase(text: str, what: str) -> str:
    phrase = " ".join(text.split())
    if len(phrase) > LONGEST_TERM:
        raise HarvestError(f"A {what} may have {LONGEST_TERM} characters, and this one has {len(phrase):,}.")
    if not any(map(str.isalnum, phrase)):
        raise HarvestError(f"A {what} needs at least one letter or digit.")
    return phrase


def checked_destination(text: str) -> str:
    folders = unicodedata.normalize("NFC", text).replace("\\", "/").removesuffix("/").split("/")
    if len(folders) > _DEEPEST_FOLDER or not all(map(_FOLDER_NAME.fullmatch, folders)):
        raise HarvestError(
            f"The destination must be a folder inside the vault, such as Research/Git: at most {_DEEPEST_FOLDER} "
            "plain names, none starting with a dot or a slash."
        )
    return "/".join(folders)


def cache_label(target_id: str) -> str:
    """Stands for a session in the cache of model answers, so that a target's answers can be purged with it."""
    return f"research:{target_id}"


_REST = timedelta(minutes=45)  # Under an hour, so that an hourly tick is never too early.
_RETRY_AFTER = timedelta(hours=6)  # A search that keeps failing may be paid for each time.
_INSERT = """
INSERT INTO research_targets (
    target_id, term, term_key, project, domain, category, destination, priority, status, depth, parent_target_id,
    found_in, private, created_at, due_at
) VALUES (
    :target_id, :term, :term_key, :project, :domain, :category, :destination, :priority, 'pending', :depth,
    :parent_target_id, :found_in, :private, :now, :now
)
"""
# A target for all projects covers each of them.
_SAME_TERM = """
SELECT * FROM research_targets WHERE term_key = ? AND (project IS ? OR project IS NULL) ORDER BY project IS NULL
"""
_ADOPT = """
UPDATE research_targets SET found_in = NULL, said_in = NULL, private = 0, domain = coalesce(:domain, domain),
    destination = coalesce(:destination, destination), priority = coalesce(:priority, priority),
    interval_days = iif(:category != category, NULL, interval_days), category = coalesce(:category, category)
WHERE target_id = :target_id
"""
_REQUEUE = "UPDATE research_targets SET status = 'pending', due_at = ?, problem = NULL WHERE target_id = ?"
# Workers hold the run lock, so to its next holder a target in progress is one whose worker crashed.
# One with a problem goes last, so that it cannot hold up the others for ever.
_DUE = """
SELECT * FROM research_targets
WHERE (status IN ('pending', 'in_progress') OR (status = 'known' AND due_at <= :now))
    AND NOT (:unattended AND problem IS NOT NULL AND started_at > :retry_before)
ORDER BY problem IS NOT NULL, priority DESC, depth, created_at, target_id LIMIT :limit
"""
_RETURN_CRASHED = """
UPDATE research_targets SET status = 'pending', problem = 'its worker ended early' WHERE status = 'in_progress'
"""
_START = "UPDATE research_targets SET status = 'in_progress', started_at = ? WHERE target_id = ?"
_FINISH = """
UPDATE research_targets SET status = 'known', problem = NULL, passes = passes + 1, finished_at = ?, due_at = ?,
    interval_days = ? WHERE target_id = ?
"""
_NAMED = "SELECT * FROM research_targets WHERE target_id = ? OR term_key = ? ORDER BY target_id"


class Added(NamedTuple):
    target_id: str
    term: str
    outcome: Literal["queued", "pending", "in_progress", "known"]  # Any but the first is the status that it had.


def add_target(ledger: Ledger, term: str, project: str | None, again: bool, dry_run: bool, **options: Any) -> Added:
    """`options` are the domain, category, destination and priority, None where not given. Given ones always apply."""
    wanted = Target(term, project, **{name: value for name, value in options.items() if value is not None})
    with transaction(ledger):
        row = same_term(ledger, term, project)
        if not row:
            return Added(new_target_id(wanted) if dry_run else enqueue(ledger, wanted), term, "queued")
        requeued = row["status"] == "dropped" or (again and row["status"] == "known")
        if not dry_run:
            ledger.execute(_ADOPT, {"target_id": row["target_id"], **options})
            if requeued:
                ledger.execute(_REQUEUE, (stamp(), row["target_id"]))
        return Added(row["target_id"], row["term"], "queued" if requeued else row["status"])


def same_term(ledger: Ledger, term: str, project: str | None) -> sqlite3.Row | None:
    row: sqlite3.Row | None = ledger.execute(_SAME_TERM, (term_key(term), project)).fetchone()
    return row


def enqueue(ledger: Ledger, target: Target) -> str:
    target = replace(target, target_id=new_target_id(target))
    ledger.execute(_INSERT, asdict(target) | {"term_key": term_key(target.term), "now": stamp()})
    return target.target_id


def find_target(ledger: Ledger, name: str) -> Target:
    """Finds a target by its id or its term."""
    name = name.encode(errors="replace").decode()
    rows = ledger.execute(_NAMED, (name, term_key(name))).fetchall()
    if not rows:
        raise HarvestError(f"There is no research target {name}. See: harvest research list")
    if len(rows) > 1:
        choices = ", ".join(f"{row['target_id']} ({row['project'] or 'all projects'})" for row in rows)
        raise HarvestError(f"{name} is researched more than once. Give one of: {choices}")
    return Target.of(rows[0])


def drop_target(ledger: Ledger, target: Target) -> None:
    """Takes a target out of the queue. Its row stays, so that no brief queues it again."""
    ledger.execute(
        "UPDATE research_targets SET status = 'dropped', due_at = NULL, problem = NULL WHERE target_id = ?",
        (target.target_id,),
    )


def due_targets(ledger: Ledger, limit: int = -1, unattended: bool = False) -> list[Target]:
    wanted = {"now": stamp(), "limit": limit, "unattended": unattended, "retry_before": stamp(now() - _RETRY_AFTER)}
    return [Target.of(row) for row in ledger.execute(_DUE, wanted)]


def take(ledger: Ledger, target: Target) -> bool:
    """Marks a due target as in progress, unless it was dropped meanwhile."""
    with transaction(ledger):
        if taken := status_of(ledger, target) not in (None, "dropped"):
            ledger.execute(_START, (stamp(), target.target_id))
        return taken


def return_crashed(ledger: Ledger) -> int:
    """The caller holds the run lock."""
    return ledger.execute(_RETURN_CRASHED).rowcount


def status_of(ledger: Ledger, target: Target) -> str | None:
    row = ledger.execute("SELECT status FROM research_targets WHERE target_id = ?", (target.target_id,)).fetchone()
    return row[0] if row else None


def finish(ledger: Ledger, target: Target, interval_days: float) -> None:
    ledger.execute(_FINISH, (stamp(), stamp(now() + timedelta(days=interval_days)), interval_days, target.target_id))


def put_back(ledger: Ledger, target: Target, problem: str) -> None:
    ledger.execute(
        "UPDATE research_targets SET status = 'pending', problem = ? WHERE target_id = ?", (problem, target.target_id)
    )


def next_interval(target: Target, found_something: bool, settings: ResearchSettings) -> float:
    days = (target.interval_days or CATEGORY_DAYS[target.category]) * (0.5 if found_something else 1.5)
    return max(settings.floor_days, min(days, settings.ceiling_days))


def scheduled_work_is_due(home: Home, ledger: Ledger) -> bool:
    """Whether research is due, for the daemon's schedule and the timer.

    Both rest between passes, so that no chain of entities runs away.
    """
    (last_start,) = ledger.execute("SELECT coalesce(max(started_at), '') FROM research_targets").fetchone()
    rested = last_start < stamp(now() - _REST)
    return ResearchSettings.load(home).schedule and rested and bool(due_targets(ledger, 1, unattended=True))


# What the latest passes did, read from the ledger so that a dry run can be reported the same way.

_PASSED = "SELECT * FROM research_targets WHERE started_at >= ? ORDER BY started_at"
_STORED = """
SELECT b.*, term FROM briefs b JOIN research_targets USING (target_id)
WHERE target_id = ? AND b.created_at >= ? ORDER BY b.rowid
"""
_STATEMENTS = "SELECT text, change, citation, turn_id FROM brief_statements WHERE brief_id = ? ORDER BY position"


@dataclass(frozen=True)
class PassReport:
    target_id: str
    term: str
    status: str
    problem: str | None
    interval_days: float | None
    counts: dict[str, int]
    briefs: list[dict[str, Any]]


def passes_since(ledger: Ledger, started: str) -> list[PassReport]:
    return [
        PassReport(
            row["target_id"],
            row["term"],
            row["status"],
            row["problem"],
            row["interval_days"],
            json.loads(row["tally"] or "{}"),
            [_unpacked(ledger, dict(brief)) for brief in ledger.execute(_STORED, (row["target_id"], started))],
        )
        for row in ledger.execute(_PASSED, (started,))
    ]


def _unpacked(ledger: Ledger, brief: dict[str, Any]) -> dict[str, Any]:
    return brief | {
        **{name: json.loads(brief[name]) for name in ("new_events", "potential_consequences", "entities")},
        "source_date": brief["source_date"] and datetime.fromisoformat(brief["source_date"]),
        "statements": [dict(row) for row in ledger.execute(_STATEMENTS, (brief["brief_id"],))],
    }


def move_target(ledger: Ledger, target_id: str, project: str) -> None:
    ledger.execute("UPDATE research_targets SET project = ? WHERE target_id = ?", (project, target_id))
