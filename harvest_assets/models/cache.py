"""Paid answers by request, and the failures of requests that have none yet."""

import json
from collections.abc import Collection, Iterable
from dataclasses import replace
from datetime import timedelta
from typing import TYPE_CHECKING

from harvest_assets.models.protocol import Reply, Request, Wait, schema_text
from harvest_assets.store.clock import now, stamp
from harvest_assets.store.ids import stable_id
from harvest_assets.store.ledger import Ledger, transaction

if TYPE_CHECKING:
    from pydantic import BaseModel

_MOST_BAD_ANSWERS = {"refusal": 2, "rejected": 2, "truncation": 3, "malformed": 3}  # A refusal seldom changes.
_MOST_ATTEMPTS = 10  # With outages, which say little about the request. A bad key or a limit is not counted at all.
FAULT_WORDS = {
    "refusal": "the model refused",
    "rejected": "the service rejected the request",
    "truncation": "the answer was cut off",
    "malformed": "the answer did not fit the schema",
    "outage": "the service failed",
    "overload": "the service was overloaded",
}
_FIRST_RETRY = timedelta(minutes=10)
_MOST_OUTPUT_TOKENS = 16_000  # The SDK refuses much more without streaming.
_FAILED = """
UPDATE model_cache SET fault = ?, attempts = ?, bad_answers = ?, retry_at = ?, given_up = ? WHERE request_key = ?
"""


def request_key(extractor: str, project: str | None, request: Request) -> str:
    """The prompt and the schema are hashed whole, so they need no version that someone could forget to raise."""
    parts = (extractor, request.model, project, request.system, schema_text(request.schema), request.user)
    return stable_id(*parts, length=32)


def cached_answer(ledger: Ledger, key: str) -> str | None:
    row = ledger.execute("SELECT answer FROM model_cache WHERE request_key = ?", (key,)).fetchone()
    return row[0] if row else None


def open_entry(ledger: Ledger, key: str, session_ids: Iterable[str]) -> None:
    """Makes the cache entry before the call.

    If `forget` deletes the entry meanwhile, the answer has nowhere to land.
    """
    with transaction(ledger):
        ledger.execute("INSERT OR IGNORE INTO model_cache (request_key) VALUES (?)", (key,))
        ledger.executemany("INSERT OR IGNORE INTO model_cache_sessions VALUES (?, ?)", [(key, s) for s in session_ids])


def retry_wait(ledger: Ledger, key: str, unattended: bool) -> Wait | None:
    row = ledger.execute("SELECT * FROM model_cache WHERE request_key = ? AND fault NOT NULL", (key,)).fetchone()
    if row and (row["given_up"] or (unattended and row["retry_at"] > stamp())):
        remedy = "harvest run --retry" if row["given_up"] else "a later run"
        return Wait(f"{FAULT_WORDS[row['fault']]}. It is tried again by {remedy}", holds_all=False)
    return None


def with_room(ledger: Ledger, key: str, request: Request) -> Request:
    """An answer that was cut off gets twice the tokens each time."""
    row = ledger.execute("SELECT bad_answers FROM model_cache WHERE request_key = ? AND fault = 'truncation'", (key,))
    (cut_off,) = row.fetchone() or (0,)
    return replace(request, max_tokens=min(request.max_tokens * 2**cut_off, _MOST_OUTPUT_TOKENS))


def record_reply(ledger: Ledger, key: str, schema: "type[BaseModel]", reply: Reply) -> str | None:
    """Keeps the answer if it is whole and valid. Otherwise counts the fault, and returns it."""
    fault = reply.fault
    if not fault:
        try:
            answer = schema.model_validate_json(reply.text).model_dump_json()
            ledger.execute("UPDATE model_cache SET answer = ?, fault = NULL WHERE request_key = ?", (answer, key))
            return None
        except ValueError:
            fault = "malformed"
    record_fault(ledger, key, fault)
    return fault


def record_fault(ledger: Ledger, key: str, fault: str) -> None:
    row = ledger.execute("SELECT * FROM model_cache WHERE request_key = ?", (key,)).fetchone()
    if row and fault in FAULT_WORDS:
        attempts, bad_answers = row["attempts"] + 1, row["bad_answers"] + (fault in _MOST_BAD_ANSWERS)
        given_up = attempts >= _MOST_ATTEMPTS or bad_answers >= _MOST_BAD_ANSWERS.get(fault, _MOST_ATTEMPTS)
        retry_at = stamp(now() + _FIRST_RETRY * 2 ** min(row["attempts"], 6))
        ledger.execute(_FAILED, (fault, attempts, bad_answers, retry_at, given_up, key))


def retry_given_up(ledger: Ledger) -> None:
    ledger.execute("UPDATE model_cache SET fault = NULL, attempts = 0, bad_answers = 0, given_up = 0 WHERE given_up")


def purge_sessions(ledger: Ledger, session_ids: Collection[str]) -> None:
    ledger.execute(
        "DELETE FROM model_cache WHERE request_key IN "
        "(SELECT request_key FROM model_cache_sessions WHERE session_id IN (SELECT value FROM json_each(?)))",
        (json.dumps(list(session_ids)),),
    )


def drop_entries(ledger: Ledger, keys: Collection[str]) -> None:
    ledger.executemany("DELETE FROM model_cache WHERE request_key = ?", [(key,) for key in keys])
