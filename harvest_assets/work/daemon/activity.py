"""What the runs that nobody watched came to. It is kept in the ledger, so `status` needs no Dagster."""

from dataclasses import dataclass, replace
from datetime import datetime

import msgspec

from harvest_assets.store.clock import now
from harvest_assets.store.home import Home
from harvest_assets.store.ledger import Ledger, get_state, open_ledger, set_state, transaction
from harvest_assets.work.daemon.log import log

_KEY = "daemon_activity"
_ERROR_CHARACTERS = 300


@dataclass(frozen=True)
class Activity:
    last_run_at: datetime | None = None  # When it ended.
    failed_in_a_row: int = 0
    last_error: str | None = None
    last_error_at: datetime | None = None


def read_activity(ledger: Ledger) -> Activity:
    return msgspec.json.decode(get_state(ledger, _KEY) or "{}", type=Activity)


def record_run(home: Home, job: str, error: str | None = None) -> None:
    with open_ledger(home) as ledger, transaction(ledger):
        before = read_activity(ledger)
        after = replace(before, last_run_at=now(), failed_in_a_row=before.failed_in_a_row + 1 if error else 0)
        _write(ledger, _with_error(after, error) if error else after)
    log(home, f"The {job} run failed: {_one_line(error)}" if error else f"The {job} run succeeded.")


def record_error(home: Home, error: str) -> None:
    """For a fault that keeps a run from starting."""
    with open_ledger(home) as ledger, transaction(ledger):
        _write(ledger, _with_error(read_activity(ledger), error))


def end_back_off(ledger: Ledger) -> None:
    with transaction(ledger):
        _write(ledger, replace(read_activity(ledger), failed_in_a_row=0))


def erase_error(ledger: Ledger) -> None:
    _write(ledger, replace(read_activity(ledger), last_error=None, last_error_at=None))


def _with_error(activity: Activity, error: str) -> Activity:
    return replace(activity, last_error=_one_line(error), last_error_at=now())


def _one_line(error: str) -> str:
    return " ".join(error.encode(errors="replace").decode().split())[:_ERROR_CHARACTERS]


def _write(ledger: Ledger, activity: Activity) -> None:
    set_state(ledger, _KEY, msgspec.json.encode(activity).decode())
