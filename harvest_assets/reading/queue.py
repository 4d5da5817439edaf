"""What waits for the chosen model and for the judge, from the ledger alone: quick enough for every sensor tick."""

import sqlite3
from dataclasses import dataclass, field
from datetime import timedelta

from harvest_assets.models.choice import Choice
from harvest_assets.models.withheld import withheld_transcripts
from harvest_assets.store.clock import now, stamp
from harvest_assets.store.home import Home
from harvest_assets.store.ids import stable_id
from harvest_assets.store.lake import shelf_listing
from harvest_assets.store.ledger import Ledger, get_state
from harvest_assets.store.settings.models import ModelSettings

SHELF = shelf_listing("model_answers")
READING_ROUND = "model_reading_round"  # A turn is paid for once in each.
PLANNED_FOR = "packets_planned_for"  # The `reading_mark` under which every mined transcript was last looked through.
IN_A_BATCH = "coalesce(request_key IN (SELECT request_key FROM model_batch_requests WHERE request_key NOT NULL), 0)"
FAILED = f"""
SELECT packet_id, turn_id, transcript_id, session_id, fault, retry_at, given_up
FROM packets JOIN model_cache USING (request_key) JOIN packet_lines USING (packet_id)
JOIN transcripts USING (transcript_id)
WHERE NOT answered AND answer IS NULL AND NOT {IN_A_BATCH}
"""
_UNREAD = """
SELECT transcript_id, session_id, last_turn_at FROM reading_marks JOIN transcripts USING (transcript_id) WHERE unread
"""
JUDGING = "judging"  # The purpose of its calls.
# The review queue, conflicts first, without what anyone has decided on or taken back.
_UNJUDGED = """
WITH waiting AS (
    SELECT *, (SELECT count(*) FROM relations WHERE relation = 'conflicts_with' AND src_id = learning_id)
        + (SELECT count(*) FROM relations WHERE relation = 'conflicts_with' AND dst_id = learning_id) AS conflicts
    FROM learnings l WHERE status = 'pending' AND confidence != 'low' AND compared AND NOT (known OR stale OR decided)
        AND NOT EXISTS (SELECT 1 FROM decisions WHERE learning_id = l.learning_id AND undone)
)
SELECT learning_id, sessions || ' ' || conflicts AS question FROM waiting w
WHERE NOT EXISTS (
    SELECT 1 FROM judged WHERE learning_id = w.learning_id AND question = sessions || ' ' || conflicts
        AND coalesce(retry_at > ?, 1)
)
ORDER BY conflicts > 0 DESC, score DESC, learning_id
"""


@dataclass
class Queue:
    ready: set[str] = field(default_factory=set)  # Sessions.
    active: set[str] = field(default_factory=set)  # Sessions that have not gone quiet.
    resting: dict[str, str] = field(default_factory=dict)  # Packets that failed and are tried again later, with why.
    given_up: dict[str, str] = field(default_factory=dict)


def read_queue(home: Home, ledger: Ledger, unattended: bool) -> Queue:
    queue, moment, withheld = Queue(), stamp(), withheld_transcripts(home, ledger)
    quiet_since = stamp(now() - timedelta(minutes=ModelSettings.load(home).quiet_minutes))
    for key, session_id, last_turn_at in ledger.execute(_UNREAD):
        if key not in withheld:
            # A wrong clock must not hold a session back for good.
            (queue.active if quiet_since < (last_turn_at or "") <= moment else queue.ready).add(session_id)
    for packet_id, _, key, session_id, fault, retry_at, given_up in ledger.execute(FAILED):
        if key in withheld:
            continue
        if given_up:
            queue.given_up[packet_id] = fault
        elif unattended and fault and retry_at > moment:
            queue.resting[packet_id] = fault
        else:
            queue.ready.add(session_id)
    return queue


def has_open_batches(ledger: Ledger) -> bool:
    return bool(ledger.execute("SELECT 1 FROM model_batches").fetchone())


def reading_round(ledger: Ledger) -> str:
    return get_state(ledger, READING_ROUND) or ""


def reading_mark(ledger: Ledger, choice: Choice) -> str:
    return stable_id(choice.extractor.name, choice.model, reading_round(ledger))


def judge_of(home: Home, choice: Choice) -> Choice:
    return Choice(choice.extractor, ModelSettings.load(home).judge)


def unjudged(home: Home, ledger: Ledger) -> list[sqlite3.Row]:
    return ledger.execute(_UNJUDGED, (stamp(),)).fetchall() if ModelSettings.load(home).judge else []
