"""What waits for the local models, and why they could not be loaded, so that runs do not keep trying."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import NamedTuple

from harvest_assets.models.hub import ModelsUnavailable, models_present
from harvest_assets.store.clock import now, stamp
from harvest_assets.store.ledger import Ledger
from harvest_assets.store.state import Flag, json_key

GROUPING_DUE = Flag("grouping_due")  # Set while grouping waits for the embedding model.
IS_OWN = "(status = 'promoted' OR (status = 'pending' AND worded_by IS 'you'))"  # History is searched for these.
IS_UNSEARCHED = f"NOT searched AND {IS_OWN}"
_FIRST_PAUSE_MINUTES = 1
_LONGEST_PAUSE_MINUTES = 60


class Outage(NamedTuple):
    cause: str
    pause_minutes: int  # It doubles with each failure.
    retry_at: str
    missing: bool  # The built-in models were not on disk, so their arrival is a reason to try again at once.


_OUTAGE = json_key("model_outage", Outage)


def current_outage(ledger: Ledger) -> Outage | None:
    return _OUTAGE.get(ledger)


@contextmanager
def noting_outage(ledger: Ledger) -> Iterator[None]:
    """The block is cut short, with no error, if a model is missing."""
    try:
        yield
    except ModelsUnavailable as error:
        earlier = current_outage(ledger)
        pause = min(2 * earlier.pause_minutes, _LONGEST_PAUSE_MINUTES) if earlier else _FIRST_PAUSE_MINUTES
        outage = Outage(str(error), pause, stamp(now() + timedelta(minutes=pause)), not models_present())
        _OUTAGE.set(ledger, outage)
    else:
        end_outage(ledger)


def end_outage(ledger: Ledger) -> None:
    _OUTAGE.set(ledger, None)
