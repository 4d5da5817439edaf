"""The queue of targets in the ledger: adding, taking, finishing and dropping them."""

import sqlite3
from dataclasses import asdict, replace
from datetime import timedelta
from typing import Any, Literal, NamedTuple

from harvest_assets.research.targets import CATEGORY_DAYS, Target, new_target_id, term_key
from harvest_assets.store.clock import now, stamp
from harvest_assets.store.errors import HarvestError
from harvest_assets.store.home import Home
from harvest_assets.store.ledger import Ledger, transaction
from harvest_assets.store.settings.research import ResearchSettings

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
