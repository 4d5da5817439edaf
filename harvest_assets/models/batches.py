"""Message Batches: half the price, answered within a day. The ledger knows each one before the service does."""

import sqlite3
from collections.abc import Callable, Iterable
from contextlib import suppress
from datetime import datetime, timedelta
from typing import NamedTuple

import anthropic
from anthropic.types.messages import MessageBatchResult
from anthropic.types.messages.batch_create_params import Request as BatchRequest
from pydantic import BaseModel

from harvest_assets.models import cache
from harvest_assets.models.budget import Charge, reserve, settle_call
from harvest_assets.models.choice import Choice
from harvest_assets.models.messages import connect, message_params, reply_of
from harvest_assets.models.prices import Price, UnknownPrice, worst_case
from harvest_assets.models.protocol import Fault, Request, Usage, Wait
from harvest_assets.store.clock import stamp
from harvest_assets.store.home import Home
from harvest_assets.store.ids import stable_id
from harvest_assets.store.ledger import Ledger, transaction

MOST_REQUESTS = 400  # Below the service's 256 MB a batch, whatever the packets hold.
_CLOCK_SLACK = timedelta(minutes=15)
_CALLS = "SELECT call_id, request_key FROM model_batch_requests WHERE batch_id = ?"


class Item(NamedTuple):
    key: str  # Of an open cache entry.
    project: str | None
    request: Request


def submit(home: Home, ledger: Ledger, choice: Choice, purpose: str, items: Iterable[Item]) -> Wait | None:
    """Sends as one batch as many as the caps allow, and says what held back the rest. Raises `Fault`."""
    price, requests, wait = Price.of(home, choice.model, batched=True), list[BatchRequest](), None
    submitted_at = stamp()
    with transaction(ledger):
        batch_id = ledger.execute(
            "INSERT INTO model_batches (model, submitted_at, poll_at) VALUES (?, ?, ?)",
            (choice.model, submitted_at, submitted_at),
        ).lastrowid
        for key, project, request in items:
            request = cache.with_room(ledger, key, request)
            try:
                call_id = reserve(home, ledger, Charge(choice, purpose, project, worst_case(request), price))
            except UnknownPrice as error:
                raise Fault("bad_setup", str(error)) from error
            if isinstance(call_id, Wait):
                wait = call_id
                break
            ledger.execute("INSERT INTO model_batch_requests VALUES (?, ?, ?)", (call_id, batch_id, key))
            requests.append({"custom_id": _custom_id(call_id, submitted_at), "params": message_params(request)})
    if not requests:
        _release(ledger, batch_id)
        return wait
    try:
        with connect(home) as client:
            remote_id = client.messages.batches.create(requests=requests).id
    except Fault as fault:
        if fault.kind != "outage":  # A server error may come after the batch was accepted. `collect` finds out.
            _release(ledger, batch_id)
        raise
    ledger.execute("UPDATE model_batches SET remote_id = ? WHERE batch_id = ?", (remote_id, batch_id))
    return wait


def collect(home: Home, ledger: Ledger, batch: sqlite3.Row, schema_of: Callable[[str], type[BaseModel]]) -> None:
    """Keeps the answers of a batch that has ended, and deletes it from the service. Raises `Fault`."""
    price = Price.of(home, batch["model"], batched=True)
    with connect(home) as client:
        remote_id = batch["remote_id"] or _find_unrecorded(client, ledger, batch)
        if not remote_id:
            _release(ledger, batch["batch_id"])
            return
        try:
            if client.messages.batches.retrieve(remote_id).processing_status != "ended":
                return
            rows = ledger.execute(_CALLS, (batch["batch_id"],))
            calls = {_custom_id(row["call_id"], batch["submitted_at"]): row for row in rows}
            for line in client.messages.batches.results(remote_id):
                if call := calls.pop(line.custom_id, None):
                    _keep(ledger, call, line.result, schema_of(call["request_key"]), price)
            # One that was recognized only by its time and size is ours if it answered our requests.
            if batch["remote_id"] or not calls:
                client.messages.batches.delete(remote_id)
        except anthropic.NotFoundError:
            pass  # Its results have expired. The worst case stays charged, and the requests are due again.
    ledger.execute("DELETE FROM model_batches WHERE batch_id = ?", (batch["batch_id"],))


def _keep(ledger: Ledger, call: sqlite3.Row, result: MessageBatchResult, schema: type[BaseModel], price: Price) -> None:
    with transaction(ledger):
        usage: Usage | None = Usage()  # Only requests that succeeded are billed.
        if result.type == "succeeded":
            reply = reply_of(result.message)
            cache.record_reply(ledger, call["request_key"], schema, reply)
            usage = reply.usage
        else:
            invalid = result.type == "errored" and result.error.error.type == "invalid_request_error"
            cache.record_fault(ledger, call["request_key"], "rejected" if invalid else "outage")
        if usage:
            with suppress(UnknownPrice):  # The price was unset meanwhile, so the worst case stays charged.
                settle_call(ledger, call["call_id"], usage, price.usd(usage))
        ledger.execute("DELETE FROM model_batch_requests WHERE call_id = ?", (call["call_id"],))


def _find_unrecorded(client: anthropic.Anthropic, ledger: Ledger, batch: sqlite3.Row) -> str | None:
    """The batch that the service accepted just before a crash or a lost reply, if it did."""
    sent_at = datetime.fromisoformat(batch["submitted_at"])
    size = len(ledger.execute(_CALLS, (batch["batch_id"],)).fetchall())
    known = {remote_id for (remote_id,) in ledger.execute("SELECT remote_id FROM model_batches")}
    for remote in client.messages.batches.list():  # Newest first.
        if remote.created_at < sent_at - _CLOCK_SLACK:
            break
        fits = remote.created_at < sent_at + _CLOCK_SLACK and sum(remote.request_counts.model_dump().values()) == size
        if fits and remote.id not in known:
            return remote.id
    return None


def _release(ledger: Ledger, batch_id: int | None) -> None:
    with transaction(ledger):
        for call_id, _ in ledger.execute(_CALLS, (batch_id,)).fetchall():
            settle_call(ledger, call_id, Usage(), 0)
        ledger.execute("DELETE FROM model_batches WHERE batch_id = ?", (batch_id,))


def _custom_id(call_id: int, submitted_at: str) -> str:
    """A request's id in a batch. With the time, it differs from the ids of any other store on the same account."""
    return stable_id(call_id, submitted_at)
