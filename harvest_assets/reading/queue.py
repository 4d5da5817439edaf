"""What waits for the chosen model and for the judge, from the ledger alone: quick enough for every sensor tick."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import timedelta

from harvest_assets.models.anthropic_api import AnthropicExtractor
from harvest_assets.models.budget import allowing, why_calls_wait
from harvest_assets.models.cache import retry_given_up
from harvest_assets.models.choice import Choice, chosen_model
from harvest_assets.models.withheld import withheld_transcripts
from harvest_assets.reading.packets import EXTRACTION
from harvest_assets.store.clock import now, stamp
from harvest_assets.store.config_file import get_value, set_value
from harvest_assets.store.errors import HarvestError
from harvest_assets.store.home import Home
from harvest_assets.store.ids import stable_id
from harvest_assets.store.lake import asset_listing
from harvest_assets.store.ledger import Ledger, open_ledger
from harvest_assets.store.lifecycle import Waiting
from harvest_assets.store.settings.sections import ModelSettings
from harvest_assets.store.state import Key
from harvest_assets.store.tracking import typed_path

ANSWERS_LISTING = asset_listing("model_answers")
READING_ROUND = Key("model_reading_round", str)  # A turn is paid for once in each.
# The `reading_mark` under which every mined transcript was last looked through.
PLANNED_FOR = Key("packets_planned_for", str)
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
    return READING_ROUND.get(ledger) or ""


def reading_mark(ledger: Ledger, choice: Choice) -> str:
    return stable_id(choice.extractor.name, choice.model, reading_round(ledger))


def judge_of(home: Home, choice: Choice) -> Choice:
    return Choice(choice.extractor, ModelSettings.load(home).judge)


def unjudged(home: Home, ledger: Ledger) -> list[sqlite3.Row]:
    return ledger.execute(_UNJUDGED, (stamp(),)).fetchall() if ModelSettings.load(home).judge else []


# What the person who starts a run asks of it: to try again, pass a cap once, send a batch or leave something out.


@contextmanager
def asking(
    home: Home, allow: float | None = None, retry: bool = False, batch: bool = False, reread: bool = False
) -> Iterator[list[Waiting]]:
    """Around one run, with the run lock held. Gives the work that is due now, although a timer would still wait.

    `retry` and `reread` change what is unread, so they are kept in the ledger until it has been read.
    """
    choice = chosen_model(home)
    if batch and not (choice and isinstance(choice.extractor, AnthropicExtractor)):
        raise HarvestError("--batch needs the API. Run: harvest config set extractor anthropic")
    with open_ledger(home) as ledger:
        if retry:
            retry_given_up(ledger)
        if reread:
            READING_ROUND.set(ledger, stamp())
        with allowing(ledger, allow):
            has_work = (choice and _can_go_ahead(home, ledger, choice)) or has_open_batches(ledger)
            yield [Waiting("model work that you asked for")] if has_work else []


def keep_from_models(home: Home, name: str) -> str:
    """Returns the setting. A name that is no path must match a session: a misspelt one would be sent after all."""
    import tomlkit  # Every run imports this module, and few leave anything out.

    from harvest_assets.ingest.session_ids import transcripts_of_project, transcripts_of_session

    with open_ledger(home) as ledger:
        if "/" in name or "\\" in name or transcripts_of_project(ledger, typed_path(name)):
            key, values = "models.skip_projects", {typed_path(name)}
        else:
            key, values = "models.skip_sessions", {row["session_id"] for row in transcripts_of_session(ledger, name)}
    set_value(home, key, tomlkit.item(sorted(values.union(get_value(home, key)))).as_string())
    return key


def _can_go_ahead(home: Home, ledger: Ledger, choice: Choice) -> bool:
    if not why_calls_wait(home, ledger, choice, EXTRACTION, False) and read_queue(home, ledger, unattended=False).ready:
        return True
    return bool(unjudged(home, ledger)) and not why_calls_wait(home, ledger, judge_of(home, choice), JUDGING, False)
