"""Model work that waits and why, what a model would cost, and the purge of paid answers."""

import json
from collections.abc import Iterator, Sequence

from harvest_assets.extract.budget.caps import today
from harvest_assets.extract.budget.prices import dollars
from harvest_assets.extract.budget.standing import spent_on, why_calls_wait
from harvest_assets.extract.excerpts import EXTRACTION
from harvest_assets.extract.models.anthropic_api import AnthropicExtractor
from harvest_assets.extract.models.cache import FAULT_WORDS, purge_sessions
from harvest_assets.extract.models.choice import Choice, chosen_extractor, chosen_model
from harvest_assets.store import lake
from harvest_assets.store.clock import stamp
from harvest_assets.store.home import Home
from harvest_assets.store.ledger import Ledger, get_state, set_state
from harvest_assets.store.phrases import counted
from harvest_assets.work.chores import Removal, Waiting
from harvest_assets.work.model_reading.asking import GO_NOW
from harvest_assets.work.model_reading.queue import CUT_FOR, SHELF, Queued, read_queue, reading_mark
from harvest_assets.work.model_reading.shortlist import JUDGING, judge_of, unjudged

_BATCHED = "SELECT count(call_id), min(poll_at) FROM model_batches LEFT JOIN model_batch_requests USING (batch_id)"
# A fork that was read before its parent arrived has answers on the parent's turns.
_PURGE_EXCERPTED = """
DELETE FROM model_cache WHERE request_key IN (
    SELECT request_key FROM excerpts e JOIN transcripts t USING (transcript_id)
    WHERE transcript_id IN (SELECT value FROM json_each(?)) OR EXISTS (
        SELECT 1 FROM json_each(e.turn_ids) JOIN forgotten_turns f ON f.turn_id = value WHERE f.claim < t.claim
    )
)
"""
_UNCUT_ORPHANS = """
DELETE FROM excerpted_transcripts WHERE transcript_id IN (
    SELECT transcript_id FROM excerpts WHERE request_key NOT IN (SELECT request_key FROM model_cache)
)
"""
_DROP_ORPHANS = "DELETE FROM excerpts WHERE request_key NOT IN (SELECT request_key FROM model_cache)"
_DROPPED = """
SELECT count(DISTINCT request_key), sum(findings), sum(misquoted + malformed), sum(unknown_files) FROM model_answers
"""


def waiting(home: Home, ledger: Ledger) -> Iterator[Waiting]:
    extractor, choice = chosen_extractor(home), chosen_model(home)
    if get_state(ledger, GO_NOW):
        yield Waiting("model work that you asked for")
    yield from _batches(home, ledger)
    if extractor and get_state(ledger, CUT_FOR) != (reading_mark(ledger, choice) if choice else extractor.name):
        yield Waiting(f"the sessions are not yet prepared for {extractor.name}")
    elif choice:
        yield from _excerpts(home, ledger, choice)
        if due := unjudged(home, ledger):
            judge = judge_of(home, choice)
            yield _held(home, ledger, judge, JUDGING, f"{counted(len(due), 'lesson')} for {judge.model} to judge")


def advice(home: Home, ledger: Ledger) -> Iterator[str]:
    from harvest_assets.store.lineage import read_lineage  # A run with nothing to do loads no DuckDB.
    from harvest_assets.work.model_reading.rough_cost import cost_line

    if not chosen_model(home):
        yield from filter(None, [cost_line(home, ledger)])
    elif lake.read_listing(home, SHELF).fingerprints:
        with read_lineage(home) as db:
            ((excerpts, findings, dropped, files),) = db.execute(_DROPPED).fetchall()
        spent = spent_on(ledger, today())
        yield (
            f"The model has read {counted(excerpts, 'excerpt')} in all: {counted(findings or 0, 'finding')} kept; "
            f"{dropped or 0} misquoted or malformed and {counted(files or 0, 'unknown file')} dropped. "
            f"Today: {counted(spent.calls, 'call')}, {dollars(spent.usd)}."
        )


def before_removal(home: Home, ledger: Ledger, removal: Removal) -> None:
    purge_sessions(ledger, removal.session_ids)
    ledger.execute(_PURGE_EXCERPTED, (json.dumps(list(removal.transcript_ids)),))
    # Whatever has no cache entry is cut again, from the turns that remain.
    ledger.execute(_UNCUT_ORPHANS)
    ledger.execute(_DROP_ORPHANS)
    set_state(ledger, CUT_FOR, None)
    ledger.execute("UPDATE model_calls SET project = NULL WHERE project = ?", (removal.project,))


def _excerpts(home: Home, ledger: Ledger, choice: Choice) -> Iterator[Waiting]:
    queue = read_queue(home, ledger, unattended=True)
    if queue.ready:
        yield _held(home, ledger, choice, EXTRACTION, f"{_sessions(queue.ready)} for the model")
    if queue.active:
        yield Waiting(f"{_sessions(queue.active)} for the model, once quiet", due=False)
    if queue.resting:
        wait = None if queue.ready else why_calls_wait(home, ledger, choice, EXTRACTION)
        yield Waiting(f"{_failures(queue.resting)}: {wait.reason if wait else 'a later run tries again'}", due=False)
    if queue.given_up:
        yield Waiting(f"{_failures(queue.given_up)} failed too often. To try again: harvest run --retry", due=False)


def _held(home: Home, ledger: Ledger, choice: Choice, purpose: str, work: str) -> Waiting:
    wait = why_calls_wait(home, ledger, choice, purpose)
    return Waiting(f"{work}: {wait.reason}", due=False) if wait else Waiting(work)


def _batches(home: Home, ledger: Ledger) -> Iterator[Waiting]:
    requests, poll_at = ledger.execute(_BATCHED).fetchone()
    if poll_at:
        lacking = AnthropicExtractor().lacks(home)
        reason = lacking or "a later run collects the answers, mostly within the hour"
        yield Waiting(f"{counted(requests, 'excerpt')} in a batch: {reason}", due=not lacking and poll_at <= stamp())


def _sessions(items: Sequence[Queued]) -> str:
    return counted(len({item.session_id for item in items}), "session")


def _failures(items: Sequence[Queued]) -> str:
    causes = {FAULT_WORDS[item.fault] for item in items if item.fault}
    return f"{counted(len(items), 'excerpt')} ({'; '.join(sorted(causes))})"
