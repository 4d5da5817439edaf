"""Vectors and verdicts are kept by the hash of their text, and go when no lesson has that text any more."""

import json

from harvest_assets.store.ids import stable_id
from harvest_assets.store.ledger import Ledger

_TEXTS = "SELECT text FROM members UNION SELECT text FROM learnings"
_IN_USE = "(SELECT value FROM json_each(:ids))"


def sweep_vectors_and_verdicts(ledger: Ledger) -> None:
    in_use = {"ids": json.dumps([stable_id(text) for (text,) in ledger.execute(_TEXTS)])}
    ledger.execute(f"DELETE FROM vectors WHERE text_id NOT IN {_IN_USE}", in_use)
    ledger.execute(f"DELETE FROM verdicts WHERE first_id NOT IN {_IN_USE} OR second_id NOT IN {_IN_USE}", in_use)
