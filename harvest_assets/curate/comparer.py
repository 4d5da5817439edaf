"""The local models behind the ledger's cache: no text is embedded, and no pair judged, twice."""

import json
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from harvest_assets.curate import similarity
from harvest_assets.curate.similarity import Verdict
from harvest_assets.store import progress
from harvest_assets.store.ids import stable_id
from harvest_assets.store.ledger import Ledger, transaction

Vectors = NDArray[np.float32]
_STORED = "SELECT text_id, vector FROM vectors WHERE text_id IN (SELECT value FROM json_each(?)) AND model = ?"
_EMBEDDED_AT_ONCE = 200  # Saved a batch at a time, so that a killed run loses little.


class Comparer:
    """Never use it inside a transaction: the write lock would be held while a model runs."""

    def __init__(self, ledger: Ledger, embedding_model: str = "") -> None:
        self._ledger, self._model = ledger, embedding_model or similarity.DEFAULT_EMBEDDER

    def vectors(self, texts: Sequence[str], model: str | None = None) -> Vectors:
        """One unit row per text."""
        model = model or self._model
        name = similarity.EMBEDDER_ID if model == similarity.DEFAULT_EMBEDDER else model
        by_id = {stable_id(text): text for text in texts}
        known = {by_id[key]: vector for key, vector in self._ledger.execute(_STORED, (json.dumps(list(by_id)), name))}
        missing = [text for text in dict.fromkeys(texts) if text not in known]
        for start in range(0, len(missing), _EMBEDDED_AT_ONCE):
            progress.report("Embedding lessons", start, len(missing))
            batch = missing[start : start + _EMBEDDED_AT_ONCE]
            known |= {text: row.tobytes() for text, row in zip(batch, similarity.embed(batch, model), strict=True)}
            with transaction(self._ledger):
                rows = [(stable_id(text), name, known[text]) for text in batch]
                self._ledger.executemany("INSERT OR IGNORE INTO vectors VALUES (?, ?, ?)", rows)
        return np.frombuffer(b"".join(known[text] for text in texts), np.float32).reshape(
            len(texts), -1 if texts else 0
        )

    def cosine(self, first: str, second: str) -> float:
        """By the built-in model, on which the judge was fitted, whichever model finds the neighbours."""
        one, other = self.vectors([first, second], similarity.DEFAULT_EMBEDDER)
        return float(one @ other)

    def verdict(self, first: str, second: str) -> Verdict:
        if first <= second:
            return self._verdict(first, second)
        verdict = self._verdict(second, first)
        return verdict if verdict.specific is None else replace(verdict, specific=0 if verdict.specific else 1)

    def _verdict(self, first: str, second: str) -> Verdict:
        key = (stable_id(first), stable_id(second), similarity.JUDGE_VERSION)
        query = "SELECT relation, probability, specific FROM verdicts WHERE (first_id, second_id, judge) = (?, ?, ?)"
        if row := self._ledger.execute(query, key).fetchone():
            return Verdict(*row)
        (verdict,) = similarity.judge_pairs([(first, second)], [self.cosine(first, second)])
        self._ledger.execute(
            "INSERT OR IGNORE INTO verdicts VALUES (?, ?, ?, ?, ?, ?)",
            (*key, verdict.relation, verdict.probability, verdict.specific),
        )
        return verdict


def nearest(cosines: Vectors, allowed: NDArray[np.bool_], count: int) -> list[int]:
    """The positions of the highest allowed cosines, highest first."""
    positions = np.flatnonzero(allowed)
    # Rounded, since the last bits of a product depend on the size of the matrix.
    order = np.argsort(-cosines[positions].round(4), kind="stable")
    return [int(position) for position in positions[order[:count]]]
