"""Model work that waits and why, the best way to a model, and the purge of paid answers."""

from collections.abc import Iterator, Mapping

from harvest_assets.models.anthropic_api import AnthropicExtractor
from harvest_assets.models.budget import end_model_waits, spent_on, today, unlabel_calls, why_calls_wait
from harvest_assets.models.cache import FAULT_WORDS
from harvest_assets.models.choice import Choice, chosen_extractor, chosen_model
from harvest_assets.models.prices import dollars
from harvest_assets.reading.packets import EXTRACTION
from harvest_assets.reading.queue import (
    ANSWERS_LISTING,
    JUDGING,
    PLANNED_FOR,
    judge_of,
    read_queue,
    reading_mark,
    unjudged,
)
from harvest_assets.store import lake
from harvest_assets.store.clock import stamp
from harvest_assets.store.home import Home
from harvest_assets.store.ledger import Ledger
from harvest_assets.store.lifecycle import Lifecycle, Redact, Removal, Waiting, nothing
from harvest_assets.store.phrases import counted

_BATCHED = "SELECT count(call_id), min(poll_at) FROM model_batches LEFT JOIN model_batch_requests USING (batch_id)"
_READ = "SELECT count(DISTINCT request_key), sum(findings), sum(misquoted + malformed) FROM model_answers"


def waiting(home: Home, ledger: Ledger) -> Iterator[Waiting]:
    extractor, choice = chosen_extractor(home), chosen_model(home)
    yield from _batches(home, ledger)
    if extractor and PLANNED_FOR.get(ledger) != (reading_mark(ledger, choice) if choice else extractor.name):
        yield Waiting(f"the sessions are not yet prepared for {extractor.name}")
    elif choice:
        yield from _packets(home, ledger, choice)
        if due := unjudged(home, ledger):
            judge = judge_of(home, choice)
            yield _held(home, ledger, judge, JUDGING, f"{counted(len(due), 'lesson')} for {judge.model} to judge")


def advice(home: Home, ledger: Ledger) -> Iterator[str]:
    from harvest_assets.reading.routes import best_route
    from harvest_assets.store.lineage import read_lineage  # A run with nothing to do loads no DuckDB.

    if route := best_route(home, ledger):
        yield route
    elif chosen_model(home) and lake.read_listing(home, ANSWERS_LISTING).fingerprints:
        with read_lineage(home) as db:
            ((packets, sightings, dropped),) = db.execute(_READ).fetchall()
        spent = spent_on(ledger, today())
        yield (
            f"The model has read {counted(packets, 'packet')} in all: {counted(sightings or 0, 'sighting')} kept, "
            f"{counted(dropped or 0, 'unfounded or malformed rule')} dropped. "
            f"Today: {counted(spent.calls, 'call')}, {dollars(spent.usd)}."
        )


def before_removal(home: Home, ledger: Ledger, removal: Removal) -> None:
    from harvest_assets.reading.purging import purge_answers

    purge_answers(home, ledger, removal.transcript_ids, removal.session_ids)
    unlabel_calls(ledger, removal.project)


def _packets(home: Home, ledger: Ledger, choice: Choice) -> Iterator[Waiting]:
    queue = read_queue(home, ledger, unattended=True)
    if queue.ready:
        yield _held(home, ledger, choice, EXTRACTION, f"{counted(len(queue.ready), 'session')} for the model")
    if queue.active:
        yield Waiting(f"{counted(len(queue.active), 'session')} for the model, once quiet", due=False)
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
        yield Waiting(f"{counted(requests, 'packet')} in a batch: {reason}", due=not lacking and poll_at <= stamp())


def _failures(faults: Mapping[str, str]) -> str:
    return f"{counted(len(faults), 'packet')} ({'; '.join(sorted({FAULT_WORDS[fault] for fault in faults.values()}))})"


def redact(home: Home, ledger: Ledger, hide: Redact) -> None:
    from harvest_assets.reading.purging import redact_answers

    redact_answers(ledger, hide)


def end_waits(ledger: Ledger, moment: str) -> None:
    ledger.execute("UPDATE judged SET retry_at = ?1 WHERE retry_at > ?1", (moment,))
    end_model_waits(ledger, moment)


LIFECYCLE = Lifecycle(
    waiting=waiting,
    before_removal=before_removal,
    after_removal=nothing,
    redact=redact,
    after_redaction=nothing,
    end_waits=end_waits,
    advice=advice,
)
