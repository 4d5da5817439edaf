"""Remembers that the local models could not be loaded, so that `status` can say why and runs do not keep trying."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import NamedTuple

from harvest_assets.curate.similarity import ModelsUnavailable, models_present
from harvest_assets.store.clock import now, stamp
from harvest_assets.store.ledger import Ledger, get_state, set_state

RETRY_AFTER = timedelta(minutes=30)
_KEY = "model_outage"


class Outage(NamedTuple):
    cause: str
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
        set_state(ledger, _KEY, json.dumps(Outage(str(error), stamp(now() + RETRY_AFTER), not models_present())))
    else:
        set_state(ledger, _KEY, None)
