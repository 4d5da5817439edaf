"""What waits for the local models, and why they could not be loaded, so that runs do not keep trying."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import NamedTuple

from harvest_assets.curate.similarity import ModelsUnavailable, models_present
from harvest_assets.store.clock import now, stamp
from harvest_assets.store.ledger import Ledger, get_state, set_state

GROUPING_DUE = "grouping_due"  # A key of the state, set while grouping waits for the embedding model.
IS_OWN = "(status = 'promoted' OR (status = 'pending' AND worded_by IS 'you'))"  # History is searched for these.
IS_UNSEARCHED = f"NOT searched AND {IS_OWN}"
_FIRST_PAUSE_MINUTES = 1
_LONGEST_PAUSE_MINUTES = 60
_KEY = "model_outage"


class Outage(NamedTuple):
    cause: str
    pause_minutes: int  # It doubles with each failure.
    retry_at: str
    missing: bool  # The built-in models were not on disk, so their arrival is a reason to try again at once.


def current_outage(ledger: Ledger) -> Outage | None:
    stored = get_state(ledger, _KEY)
    return Outage(*json.loads(stored)) if stored else None


@contextmanager
def noting_outage(ledger: Ledger) -> Iterator[None]:
    """The block is cut short, with no error, if a model is missing."""
    try:
        yield
    except ModelsUnavailable as error:
        earlier = current_outage(ledger)
        pause = min(2 * earlier.pause_minutes, _LONGEST_PAUSE_MINUTES) if earlier else _FIRST_PAUSE_MINUTES
        outage = Outage(str(error), pause, stamp(now() + timedelta(minutes=pause)), not models_present())
        set_state(ledger, _KEY, json.dumps(outage))
    else:
        end_outage(ledger)


def end_outage(ledger: Ledger) -> None:
    set_state(ledger, _KEY, None)
