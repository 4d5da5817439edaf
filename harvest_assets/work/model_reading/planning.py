"""Cuts excerpts from the turns that no model has read, and queues them.

A new model or prompt reads only what is new. `backfill --reread` starts a round in which all is unread again.
"""

import json
from collections.abc import Iterator, Mapping

from harvest_assets.extract.excerpts.cutting import Excerpt, cut_excerpts
from harvest_assets.extract.excerpts.lines import lines_of
from harvest_assets.extract.excerpts.question import prompt_version, request_for
from harvest_assets.extract.models.cache import request_key
from harvest_assets.extract.models.choice import Choice
from harvest_assets.store import progress
from harvest_assets.store.clock import stamp
from harvest_assets.store.lake_views import Database
from harvest_assets.store.ledger import Ledger, set_state, transaction
from harvest_assets.work.model_reading.queue import CUT_FOR, drop_answered_text, reading_mark, reading_round
from harvest_assets.work.model_reading.transcripts import Transcript, turns_by_transcript

# The best local candidate ranks a transcript. A script's prompts and a subagent's failures come last.
_RANKS = """
SELECT transcript_id, coalesce(max(score), 0) + (NOT bool_or(coalesce(headless, false) OR subagent))::INT
FROM lake.raw_transcripts JOIN lake.transcript_facts USING (transcript_id)
LEFT JOIN lake.candidates USING (transcript_id)
GROUP BY transcript_id
"""
_IS_PAID = "(text IS NULL OR request_key IN (SELECT request_key FROM model_batch_requests WHERE request_key NOT NULL))"
_READ_TURNS = f"""
SELECT value FROM excerpts, json_each(turn_ids)
WHERE transcript_id = ? AND reading_round = ? AND key >= context_lines AND {_IS_PAID}
"""
_DROP_UNSENT = f"DELETE FROM excerpts WHERE transcript_id = ? AND NOT {_IS_PAID}"
_DROP_SAME = "DELETE FROM excerpts WHERE transcript_id = :transcript_id AND request_key = :key AND turn_ids = :turn_ids"
_QUEUE = """
INSERT INTO excerpts VALUES (NULL, :transcript_id, :key, :round, :extractor, :model, :prompt_version, :turn_ids,
    :context_lines, :text, :rank, :last_turn_at)
"""
_COPIES_OF = """
SELECT c.transcript_id, t.transcript_id, to_json(list(turn_id))
FROM lake.copies c JOIN lake.turns t ON turn_id = copy_id
WHERE t.transcript_id IN (SELECT unnest($ids)) GROUP BY ALL ORDER BY ALL
"""
_INHERIT = """
INSERT INTO excerpts
SELECT NULL, :owner, request_key, reading_round, extractor, model, prompt_version, turn_ids, context_lines, NULL, rank,
    last_turn_at
FROM excerpts WHERE transcript_id = :fork AND text IS NULL
    AND request_key NOT IN (SELECT request_key FROM excerpts WHERE transcript_id = :owner)
    AND EXISTS (
        SELECT 1 FROM json_each(turn_ids) WHERE key >= context_lines AND value IN (SELECT value FROM json_each(:copied))
    )
ORDER BY excerpt_id
"""


def queue_new_excerpts(db: Database, ledger: Ledger, choice: Choice, transcripts: Mapping[str, Transcript]) -> None:
    drop_answered_text(ledger)
    mark, cut = reading_mark(ledger, choice), dict(map(tuple, ledger.execute("SELECT * FROM excerpted_transcripts")))
    changed = {key: found for key, found in transcripts.items() if cut.get(key) != found.fingerprint + mark}
    ranks = transcript_ranks(db) if changed else {}
    if changed:
        _inherit_answers(db, ledger, list(changed))
    reader = {"extractor": choice.extractor.name, "model": choice.model, "prompt_version": prompt_version()}
    for key, excerpts in progress.through("Cutting excerpts", unread_excerpts(db, ledger, changed), len(changed)):
        shared = {"transcript_id": key, "round": reading_round(ledger), "rank": ranks.get(key, 0), **reader}
        with transaction(ledger):
            ledger.execute(_DROP_UNSENT, (key,))
            for excerpt in excerpts:
                row = shared | _columns(choice, changed[key].project, excerpt)
                ledger.execute(_DROP_SAME, row)
                ledger.execute(_QUEUE, row)
            done = (key, changed[key].fingerprint + mark)
            ledger.execute("INSERT OR REPLACE INTO excerpted_transcripts VALUES (?, ?)", done)
    # Cut for another model or prompt, and not cut again since their lake files are missing.
    ledger.execute(
        f"DELETE FROM excerpts WHERE NOT {_IS_PAID} AND "
        "(extractor, model, prompt_version) != (:extractor, :model, :prompt_version)",
        reader,
    )
    set_state(ledger, CUT_FOR, mark)


def unread_excerpts(
    db: Database, ledger: Ledger, transcripts: Mapping[str, Transcript], reread: bool = False
) -> Iterator[tuple[str, list[Excerpt]]]:
    """Every one of these transcripts, also those with nothing to read."""
    left = set(transcripts)
    for key, turns in turns_by_transcript(db, transcripts) if transcripts else ():
        left.remove(key)
        read = {turn_id for (turn_id,) in ledger.execute(_READ_TURNS, (key, None if reread else reading_round(ledger)))}
        yield key, list(cut_excerpts(lines_of(turns), read))
    yield from ((key, []) for key in sorted(left))


def transcript_ranks(db: Database) -> dict[str, float]:
    return dict(db.execute(_RANKS).fetchall())


def key_of(choice: Choice, project: str | None, excerpt: Excerpt) -> str:
    return request_key(choice.extractor.name, project, request_for(choice.model, excerpt.text))


def _inherit_answers(db: Database, ledger: Ledger, transcript_ids: list[str]) -> None:
    """A fork that was read before its parent was mined has paid for turns that now are the parent's."""
    for fork, owner, copied in db.execute(_COPIES_OF, {"ids": transcript_ids}).fetchall():
        ledger.execute(_INHERIT, {"fork": fork, "owner": owner, "copied": copied})


def _columns(choice: Choice, project: str | None, excerpt: Excerpt) -> dict[str, object]:
    return {
        "key": key_of(choice, project, excerpt),
        "turn_ids": json.dumps(excerpt.turn_ids),
        "context_lines": excerpt.context_lines,
        "text": excerpt.text,
        "last_turn_at": excerpt.last_turn_at and stamp(excerpt.last_turn_at),
    }
