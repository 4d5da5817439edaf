"""What to say of an impact, and what to do about a lesson that is ignored or unused."""

from datetime import datetime, timedelta

from harvest_assets.curate.impact.commands import commands_in
from harvest_assets.curate.impact.measure import Impact
from harvest_assets.curate.impact.rates import CONFIDENCE
from harvest_assets.store.lake_views import Database
from harvest_assets.store.lineage import Row, fetch
from harvest_assets.store.phrases import counted

UNUSED_AFTER = timedelta(days=30)
_UNUSED_SESSIONS = 10
CAVEAT = "These are counts before and after, not an experiment: the work itself may have changed."

# Only once lessons are being delivered at all, and the project has had sessions that could have used this one.
_UNUSED = """
SELECT learning_id, text FROM learnings l
WHERE status = 'promoted' AND promoted_at < $since
  AND EXISTS (FROM deliveries WHERE delivered_at < $since)
  AND NOT EXISTS (
    FROM deliveries d WHERE d.learning_id = l.learning_id AND d.delivered_at < $until
        AND if(d.target IS NULL, d.delivered_at, coalesce(d.withdrawn_at, $until)) >= $since)
  AND $sessions <= (
    SELECT count(*) FROM sessions s
    WHERE s.started_at BETWEEN $since AND $until AND NOT s.subagent AND coalesce(s.project = l.project, true))
ORDER BY learning_id
"""


def counts_in_words(impact: Impact) -> str:
    stopped = f" The guard prevented it {counted(impact.prevented, 'time')}." if impact.prevented else ""
    return _repeats_in_words(impact) + stopped


def _repeats_in_words(impact: Impact) -> str:
    what = "Failed again" if impact.kind == "fix" else "Said again"
    before = f"{what} in {impact.before.repeats} of {counted(impact.before.sessions, 'session')}"
    if impact.delivered_at is None:
        return f"{before}; not delivered yet." if impact.before.sessions else "Not delivered yet."
    if not (impact.before.sessions or impact.after.sessions):
        return "Delivered, but no session has put it to the test yet."
    counts = f"{before} before delivery, and {impact.after.repeats} of {impact.after.sessions} with it"
    if impact.change is None:
        return f"{counts}."
    low, high = (f"{bound * 100:+.0f}" for bound in impact.change)
    return f"{counts} (change {low} to {high} points, {CONFIDENCE:.0%} interval)."


def suggestion(impact: Impact) -> str | None:
    if impact.verdict != "ignored":
        return None
    key = impact.learning_id
    reword = f"Reword it (`harvest edit {key}`) or retire it (`harvest reject {key}`)."
    return f"Stop the wrong command: `harvest guard {key}`. {reword}" if commands_in(impact.text) else reword


def unused_lessons(db: Database, until: datetime) -> list[Row]:
    """Promoted lessons that reached no agent in the 30 days before."""
    return fetch(db, _UNUSED, {"since": until - UNUSED_AFTER, "until": until, "sessions": _UNUSED_SESSIONS})


def backtest_in_words(sessions: int) -> str:
    return f"would have applied in {counted(sessions, 'earlier session')}"
