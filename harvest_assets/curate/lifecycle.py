"""Learnings that wait for the local models or for time to pass, and what `forget` takes from them."""

from collections.abc import Iterator
from datetime import datetime

from harvest_assets.curate.aging import aging_is_due
from harvest_assets.curate.model_outage import GROUPING_DUE, IS_UNSEARCHED, current_outage, end_outage
from harvest_assets.curate.rule_files import projects_to_check
from harvest_assets.models.hub import models_present
from harvest_assets.store.clock import stamp
from harvest_assets.store.home import Home
from harvest_assets.store.ledger import Ledger
from harvest_assets.store.lifecycle import Lifecycle, Redact, Removal, Waiting, nothing
from harvest_assets.store.settings.sections import LessonSettings

_STALE_ONLY = """
SELECT count(*) FROM learnings WHERE status = 'pending' AND confidence != 'low' AND stale AND NOT known
"""
# Lessons that expired by the wrong time revive as if new evidence had come.
_REVIVE = """
UPDATE learnings SET sessions_at_expiry = -1 WHERE status = 'expired'
    AND learning_id IN (SELECT learning_id FROM decisions WHERE action = 'expire' AND decided_at > ?)
"""


def waiting(home: Home, ledger: Ledger) -> Iterator[Waiting]:
    if task := _task_for_the_models(ledger):
        if outage := current_outage(ledger):
            retry = f"{datetime.fromisoformat(outage.retry_at).astimezone():%H:%M}"
            reason = f"{task}, and so self-promotion. {outage.cause} The first run after {retry} tries again."
            yield Waiting(reason, due=stamp() >= outage.retry_at or (outage.missing and models_present()))
        else:
            yield Waiting(task)
    if aging_is_due(ledger, LessonSettings.load(home)):
        yield Waiting("marking lessons as stale or expired")


def _task_for_the_models(ledger: Ledger) -> str | None:
    if GROUPING_DUE.get(ledger) or ledger.execute("SELECT 1 FROM learnings WHERE NOT compared").fetchone():
        return "merging and the check for conflicts"
    if projects_to_check(ledger):
        return "the check against CLAUDE.md and AGENTS.md"
    if ledger.execute(f"SELECT 1 FROM learnings WHERE {IS_UNSEARCHED}").fetchone():
        return "the search of past sessions for your lessons"
    return None


def advice(home: Home, ledger: Ledger) -> Iterator[str]:
    if stale := ledger.execute(_STALE_ONLY).fetchone()[0]:
        yield f"Stale, and so left out of review: {stale:,}. To see them: harvest review --stale"


def before_removal(home: Home, ledger: Ledger, removal: Removal) -> None:
    from harvest_assets.curate.purging import purge_sessions

    purge_sessions(ledger, removal.transcript_ids, removal.project)


def redact(home: Home, ledger: Ledger, hide: Redact) -> None:
    from harvest_assets.curate.purging import redact_lessons

    redact_lessons(ledger, hide)


def after_redaction(home: Home, ledger: Ledger, hide: Redact) -> None:
    from harvest_assets.curate.purging import sweep_vectors_and_verdicts

    sweep_vectors_and_verdicts(ledger)


def end_waits(ledger: Ledger, moment: str) -> None:
    ledger.execute(_REVIVE, (moment,))
    end_outage(ledger)


LIFECYCLE = Lifecycle(
    waiting=waiting,
    before_removal=before_removal,
    after_removal=nothing,
    redact=redact,
    after_redaction=after_redaction,
    end_waits=end_waits,
    advice=advice,
)
