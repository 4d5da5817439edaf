"""The local models behind the ledger's cache: no text is embedded, and no pair judged, twice."""

import json
from collections.abc import Iterable, Sequence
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
_JUDGED_AT_ONCE = 256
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
        """The cosine of two texts by the built-in model, on which the judge was fitted, whichever model finds the
        neighbours.
        """
        return self._cosines([(first, second)])[0]

    def _cosines(self, pairs: Sequence[tuple[str, str]]) -> list[float]:
        vectors = self.vectors([text for pair in pairs for text in pair], similarity.DEFAULT_EMBEDDER)
        return [float(one @ other) for one, other in zip(vectors[::2], vectors[1::2], strict=True)]

    def verdict(self, first: str, second: str) -> Verdict:
        if first <= second:
            return self._verdict(first, second)
        verdict = self._verdict(second, first)
        return verdict if verdict.specific is None else replace(verdict, specific=0 if verdict.specific else 1)

    def judge_ahead(self, pairs: Iterable[tuple[str, str]]) -> None:
        """Judges many pairs at once, on all cores, so that `verdict` finds them stored."""
        ordered = dict.fromkeys((min(pair), max(pair)) for pair in pairs)
        missing = [pair for pair in ordered if self._stored(*pair) is None]
        for start in range(0, len(missing), _JUDGED_AT_ONCE):
            progress.report("Comparing lessons", start, len(missing))
            self._judge(missing[start : start + _JUDGED_AT_ONCE])

    def _verdict(self, first: str, second: str) -> Verdict:
        return self._stored(first, second) or self._judge([(first, second)])[0]

    def _stored(self, first: str, second: str) -> Verdict | None:
        query = "SELECT relation, probability, specific FROM verdicts WHERE (first_id, second_id, judge) = (?, ?, ?)"
        row = self._ledger.execute(query, _key(first, second)).fetchone()
        return Verdict(*row) if row else None

    def _judge(self, pairs: Sequence[tuple[str, str]]) -> list[Verdict]:
        verdicts = similarity.judge_pairs(pairs, self._cosines(pairs))
        rows = [(*_key(*pair), v.relation, v.probability, v.specific) for pair, v in zip(pairs, verdicts, strict=True)]
        with transaction(self._ledger):
            self._ledger.executemany("INSERT OR IGNORE INTO verdicts VALUES (?, ?, ?, ?, ?, ?)", rows)
        return verdicts


def _key(first: str, second: str) -> tuple[str, str, str]:
    return stable_id(first), stable_id(second), similarity.JUDGE_VERSION


def nearest(cosines: Vectors, allowed: NDArray[np.bool_], count: int) -> list[int]:
    """The positions of the highest allowed cosines, highest first."""
    positions = np.flatnonzero(allowed)
    # Rounded, since the last bits of a product depend on the size of the matrix.
    order = np.argsort(-cosines[positions].round(4), kind="stable")
    return [int(position) for position in positions[order[:count]]]
