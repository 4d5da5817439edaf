"""The one way to ask a model something, whichever model extractor the user has chosen.

    answer = ask(home, "digest", project, SYSTEM, text, Summary, session_ids=sessions, unattended=True)
    if isinstance(answer, Wait):
        ...  # Go on without it. `answer.reason` tells the user why, and what to do.

It checks consent, hides account names, prices the worst case, paces, reserves, calls, settles, validates and
caches. No fault of the service raises. The text must be redacted already, as all that the store holds is.
`budget` says why calls wait and what a day cost; `web_search.search` is for calls with that tool.
"""

import time
from collections.abc import Callable, Collection
from typing import TypeVar

from pydantic import BaseModel

from harvest_assets.models import cache
from harvest_assets.models.budget import (
    Charge,
    end_pause,
    is_service_fault,
    reserve,
    seconds_until_turn,
    service_wait,
    settle_call,
    start_pause,
)
from harvest_assets.models.choice import NO_MODEL, Choice, chosen_model
from harvest_assets.models.prices import Price, UnknownPrice, worst_case
from harvest_assets.models.protocol import Fault, Request, Usage, Wait
from harvest_assets.models.withheld import left_out_wait, without_account_names
from harvest_assets.store.home import Home
from harvest_assets.store.ledger import Ledger, open_ledger, transaction
from harvest_assets.store.settings.sections import ModelSettings

T = TypeVar("T", bound=BaseModel)
R = TypeVar("R")
_TRIES = 3
_LONGEST_SLEEP = 60  # A longer `retry-after` becomes a pause, so that local results publish meanwhile.


def ask(
    home: Home,
    purpose: str,
    project: str | None,
    system: str,
    user: str,
    schema: type[T],
    *,
    session_ids: Collection[str] = (),
    unattended: bool = False,
    model: str = "",
) -> T | Wait:
    """The answer, or why there is none now. Asking the same again is free, even at a cap.

    `purpose` and `project` label the spend. `session_ids` are the sessions that `user` draws on: forgetting one
    purges the answer, and nothing is sent if the user left one out. `unattended` calls also heed the quota gauge
    and the pause after a fault. Give every field of `schema` a type and no default: strict services demand it.
    """
    choice = chosen_model(home)
    if not choice:
        return NO_MODEL
    choice = Choice(choice.extractor, model or choice.model)
    request = Request(choice.model, without_account_names(system), without_account_names(user), schema)
    key = cache.request_key(choice.extractor.name, project, request)
    with open_ledger(home) as ledger:
        if wait := left_out_wait(home, ledger, project, session_ids):
            return wait
        cache.open_entry(ledger, key, session_ids)
        if wait := obtain(home, ledger, choice, purpose, project, key, request, unattended):
            return wait
        answer = cache.cached_answer(ledger, key)
    return schema.model_validate_json(answer) if answer else Wait("its session was forgotten", holds_all=False)


def obtain(
    home: Home,
    ledger: Ledger,
    choice: Choice,
    purpose: str,
    project: str | None,
    key: str,
    request: Request,
    unattended: bool,
) -> Wait | None:
    """Fills the request's open cache entry, unless it is filled already."""
    if cache.cached_answer(ledger, key):
        return None
    if wait := cache.retry_wait(ledger, key, unattended):
        return wait
    request = cache.with_room(ledger, key, request)
    charge = Charge(choice, purpose, project, worst_case(request), Price.of(home, choice.model))

    def send() -> tuple[str | None, Usage | None]:
        # Kept before it is settled: a crash between the two then loses no paid answer.
        reply = choice.extractor.send(home, request)
        return cache.record_reply(ledger, key, request.schema, reply), reply.usage

    try:
        outcome = paid_call(home, ledger, charge, send, unattended)
    except Fault as fault:
        cache.record_fault(ledger, key, fault.kind)
        return wait_after(home, ledger, charge, fault)
    return Wait(cache.FAULT_WORDS[outcome], holds_all=False) if isinstance(outcome, str) else outcome


def paid_call(
    home: Home, ledger: Ledger, charge: Charge, send: Callable[[], tuple[R, Usage | None]], unattended: bool
) -> R | Wait:
    """Raises the `Fault` that ended the last try. `wait_after` turns it into a reason to wait."""
    settings, tries = ModelSettings.load(home), 0
    while True:
        call_id = service_wait(home, ledger, charge.choice, unattended) or _reserve_in_turn(home, ledger, charge)
        if isinstance(call_id, Wait):
            return call_id
        try:
            result, usage = send()
        except Fault as fault:
            if not fault.maybe_billed:
                settle_call(ledger, call_id, Usage(), 0)
            sleep = max(fault.retry_after, settings.backoff_seconds * 2**tries)
            tries += 1
            if (
                fault.kind not in ("outage", "overload")
                or fault.maybe_billed
                or tries == _TRIES
                or sleep > _LONGEST_SLEEP
            ):
                raise
            time.sleep(sleep)
        else:
            if usage:
                settle_call(ledger, call_id, usage, charge.usd(usage))
            end_pause(ledger, charge.choice)
            return result


def wait_after(home: Home, ledger: Ledger, charge: Charge, fault: Fault) -> Wait:
    if is_service_fault(fault):
        return start_pause(home, ledger, charge.choice, fault)
    return Wait(f"the request was not answered ({fault})", holds_all=False)


def _reserve_in_turn(home: Home, ledger: Ledger, charge: Charge) -> int | Wait:
    settings = ModelSettings.load(home)
    try:
        charge.usd(charge.worst)
    except UnknownPrice as error:
        raise Fault("bad_setup", str(error)) from error
    while True:
        with transaction(ledger):
            if not (seconds := seconds_until_turn(ledger, settings)):
                return reserve(home, ledger, charge)
        time.sleep(seconds)
