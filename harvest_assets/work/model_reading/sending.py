"""Sends the queue, best first, until it is empty or something holds all calls."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

from harvest_assets.extract.budget.pause import start_pause
from harvest_assets.extract.excerpts import EXTRACTION
from harvest_assets.extract.excerpts.question import Answer, request_for
from harvest_assets.extract.models.anthropic_api import AnthropicExtractor
from harvest_assets.extract.models.cache import open_entry
from harvest_assets.extract.models.choice import Choice
from harvest_assets.extract.models.gateway import obtain
from harvest_assets.extract.models.protocol import Fault, Request, Wait
from harvest_assets.extract.models.withheld import withheld_transcripts
from harvest_assets.store import progress
from harvest_assets.store.clock import now, stamp
from harvest_assets.store.home import Home
from harvest_assets.store.ledger import Ledger, open_ledger
from harvest_assets.store.settings.models import ModelSettings
from harvest_assets.work.model_reading.queue import Queued

_POLL_EVERY = timedelta(minutes=10)
_MOST_FAILURES_IN_A_ROW = 5


def send_each(home: Home, ledger: Ledger, choice: Choice, ready: Sequence[Queued], unattended: bool) -> Wait | None:
    stops: list[Wait] = []
    failures: list[Wait] = []

    def send(item: Queued) -> None:
        if stops:
            return
        with open_ledger(home) as own:
            if item.transcript_id in withheld_transcripts(home, own, [item.session_id]):
                return  # Left out since the run began.
            request = _opened(own, choice, item)
            wait = obtain(home, own, choice, EXTRACTION, item.project, item.key, request, unattended)
            if not wait:
                failures.clear()
            elif wait.holds_all:
                stops.append(wait)
            elif not item.fault:
                failures.append(wait)
                # Then the fault is not in the excerpts, and the rest of the queue should not be spent on it.
                if len(failures) >= _MOST_FAILURES_IN_A_ROW:
                    fault = Fault("bad_setup", f"several calls in a row failed: {wait.reason}. Check models.name")
                    stops.append(start_pause(home, own, choice, fault))

    distinct = _distinct(ledger, ready)
    pool = ThreadPoolExecutor(ModelSettings.load(home).concurrency)
    try:
        for _ in progress.through("Asking the model", pool.map(send, distinct), len(distinct)):
            pass
    finally:
        pool.shutdown(cancel_futures=True)  # Ctrl-C must not leave the whole queue to be paid for.
    return stops[0] if stops else None


def send_batched(home: Home, ledger: Ledger, choice: Choice, ready: Sequence[Queued]) -> Wait | None:
    from harvest_assets.extract.models.batches import MOST_REQUESTS, Item, submit  # Loads the SDK.

    distinct = _distinct(ledger, ready)
    for start in range(0, len(distinct), MOST_REQUESTS):
        items = [Item(q.key, q.project, _opened(ledger, choice, q)) for q in distinct[start : start + MOST_REQUESTS]]
        try:
            wait = submit(home, ledger, choice, EXTRACTION, items)
        except Fault as fault:
            wait = start_pause(home, ledger, choice, fault)
        _poll_later(ledger)
        if wait:
            return wait
    return None


def collect_batches(home: Home, ledger: Ledger, unattended: bool) -> None:
    """Whatever the extractor and the budget now are: these answers are paid for."""
    batches = ledger.execute(
        "SELECT * FROM model_batches WHERE poll_at <= ? OR NOT ?", (stamp(), unattended)
    ).fetchall()
    if not batches or AnthropicExtractor().lacks(home):
        return
    from harvest_assets.extract.models.batches import collect  # Loads the SDK.

    _poll_later(ledger)
    for batch in batches:
        try:
            collect(home, ledger, batch, Answer)
        except Fault as fault:
            start_pause(home, ledger, Choice(AnthropicExtractor(), batch["model"]), fault)


def _poll_later(ledger: Ledger) -> None:
    ledger.execute("UPDATE model_batches SET poll_at = ?", (stamp(now() + _POLL_EVERY),))


def _distinct(ledger: Ledger, ready: Sequence[Queued]) -> list[Queued]:
    """Sessions with the same content share one call, and forgetting any of them purges its answer."""
    first: dict[str, Queued] = {}
    for item in ready:
        if first.setdefault(item.key, item) is not item:
            open_entry(ledger, item.key, [item.session_id])
    return list(first.values())


def _opened(ledger: Ledger, choice: Choice, item: Queued) -> Request:
    open_entry(ledger, item.key, [item.session_id])
    (text,) = ledger.execute("SELECT text FROM excerpts WHERE excerpt_id = ?", (item.excerpt_id,)).fetchone()
    return request_for(choice.model, text)
