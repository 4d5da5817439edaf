"""The excerpts that wait for an answer, from the ledger alone."""

from dataclasses import dataclass, field
from datetime import timedelta
from typing import NamedTuple

from harvest_assets.extract.models.choice import Choice
from harvest_assets.extract.models.withheld import withheld_transcripts
from harvest_assets.store.clock import now, stamp
from harvest_assets.store.home import Home
from harvest_assets.store.ids import stable_id
from harvest_assets.store.lake import shelf_listing
from harvest_assets.store.ledger import Ledger, get_state
from harvest_assets.store.settings.models import ModelSettings

SHELF = shelf_listing("model_answers")
READING_ROUND = "model_reading_round"  # A turn is paid for once in each.
CUT_FOR = "excerpts_cut_for"  # The `reading_mark` under which every mined transcript was last cut.
_QUEUE = """
SELECT excerpt_id, request_key, transcript_id, session_id, project, fault, retry_at, given_up,
    max(last_turn_at) OVER (PARTITION BY session_id) AS last_turn_at
FROM excerpts INDEXED BY excerpts_unanswered
JOIN transcripts USING (transcript_id) LEFT JOIN model_cache USING (request_key)
WHERE text NOT NULL AND answer IS NULL
    AND request_key NOT IN (SELECT request_key FROM model_batch_requests WHERE request_key NOT NULL)
ORDER BY coalesce(attempts, 0), rank DESC, excerpt_id
"""
_DROP_ANSWERED_TEXT = """
UPDATE excerpts SET text = NULL
WHERE text NOT NULL AND (SELECT answer FROM model_cache WHERE request_key = excerpts.request_key) NOT NULL
"""


class Queued(NamedTuple):
    excerpt_id: int
    key: str
    transcript_id: str
    session_id: str
    project: str | None
    fault: str | None


@dataclass
class Queue:
    ready: list[Queued] = field(default_factory=list)  # Best first; one that has failed goes to the back.
    active: list[Queued] = field(default_factory=list)  # Their session has not gone quiet.
    resting: list[Queued] = field(default_factory=list)  # They failed, and are tried again later.
    given_up: list[Queued] = field(default_factory=list)


def read_queue(home: Home, ledger: Ledger, unattended: bool) -> Queue:
    queue, moment, withheld = Queue(), stamp(), withheld_transcripts(home, ledger)
    quiet_since = stamp(now() - timedelta(minutes=ModelSettings.load(home).quiet_minutes))
    for *fields, retry_at, given_up, last_turn_at in ledger.execute(_QUEUE):
        if (item := Queued(*fields)).transcript_id in withheld:
            continue
        if given_up:
            queue.given_up.append(item)
        elif quiet_since < (last_turn_at or "") <= moment:  # A wrong clock must not hold a session back for good.
            queue.active.append(item)
        elif unattended and item.fault and retry_at > moment:
            queue.resting.append(item)
        else:
            queue.ready.append(item)
    return queue


def has_open_batches(ledger: Ledger) -> bool:
    return bool(ledger.execute("SELECT 1 FROM model_batches").fetchone())


def reading_round(ledger: Ledger) -> str:
    return get_state(ledger, READING_ROUND) or ""


def reading_mark(ledger: Ledger, choice: Choice) -> str:
    from harvest_assets.extract.excerpts.question import prompt_version  # An idle local run loads no pydantic.

    return stable_id(choice.extractor.name, choice.model, prompt_version(), reading_round(ledger))


def drop_answered_text(ledger: Ledger) -> None:
    ledger.execute(_DROP_ANSWERED_TEXT)
