"""How near two texts are in subject: half by their meaning, and half by the words that they share.

Sightings of one rule share a name or an address and little else, which an embedding alone does not notice.
"""

import json
import math
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from functools import cache, cached_property
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from harvest_assets.extract.clauses import ROUTINE_WORDS, is_in_latin_script, terms_of
from harvest_assets.models.embedding import DIMENSIONS, embed

Floats = NDArray[np.float32]
Packed = NDArray[np.int8]
Rows = Sequence[int]
Postings = dict[str, tuple[list[int], list[float]]]  # By term, the places that hold it and its weight in each.
Embedder = Callable[[Sequence[str]], Floats]

HABIT_WEIGHTS = Path(__file__).with_name("habit_weights.json")
_SCALE = 400  # Of a vector kept as bytes. Hardly any component is beyond 0.3.
_PAIR, _ROUTINE, _LONELY = 0.6, 0.4, 0.5  # What a pair of stems, a routine word and a term of one session weigh.
_ROWS_OF_A_GROUP = 100  # Its latest speak for it.
_COMMON_SHARE, _FEW_PAIRS = 0.01, 1000  # For a term that more pairs share, a matrix product is quicker.


def packed_vectors(texts: Sequence[str], embedder: Embedder = embed) -> Packed:
    """The texts' vectors. All zeros for a text that the model cannot read, which is then known by its terms alone."""
    packed = np.zeros((len(texts), DIMENSIONS), np.int8)
    if readable := [row for row, text in enumerate(texts) if is_in_latin_script(text)]:
        packed[readable] = np.rint(embedder([texts[row] for row in readable]) * _SCALE).clip(-127, 127)
    return packed


def similarity(first: Sequence[str], second: Sequence[str]) -> Floats:
    """One row for each text of `first`. Terms weigh by how rare they are among these texts."""
    texts = [*first, *second]
    subjects = Subjects(packed_vectors(texts), [" ".join(terms_of(text)) for text in texts], texts)
    return subjects.between_rows(range(len(first)), range(len(first), len(texts)))


class Subjects:
    """A project's clauses as numbered rows. A term weighs more the fewer of its sessions hold it."""

    def __init__(self, vectors: Packed, terms: Sequence[str], sessions: Sequence[str]) -> None:
        self._vectors, self._terms, self._sessions = vectors, list(terms), list(sessions)
        self._weights: dict[int, dict[str, float]] = {}

    def add(self, texts: Sequence[str], embedder: Embedder = embed) -> range:
        """Adds texts that are no clauses, such as rules, before anything is compared. Returns their rows."""
        start = len(self._terms)
        self._vectors = np.concatenate([self._vectors, packed_vectors(texts, embedder)])
        self._terms += [" ".join(terms_of(text)) for text in texts]
        self._sessions += [f"added at {start}"] * len(texts)
        return range(start, len(self._terms))

    def habit(self, rows: Rows) -> Floats:
        """How likely each is about a way of working, and not about the product or the talk."""
        bias, weights = _habit_model()
        vectors = self._vectors[rows]
        odds = np.where(vectors.any(axis=1), vectors @ weights / _SCALE + bias, 0)
        chances: Floats = (1 / (1 + np.exp(-odds))).astype(np.float32)
        return chances

    def between_rows(self, first: Rows, second: Rows) -> Floats:
        return self.between([[row] for row in first], [[row] for row in second])

    def between(self, first: Sequence[Rows], second: Sequence[Rows]) -> Floats:
        """For each two groups, the mean similarity of a row of one to a row of the other."""
        (centres, postings), (other_centres, other_postings) = self._summed(first), self._summed(second)
        result: Floats = centres @ other_centres.T
        common = []
        for term, (places, weights) in postings.items():
            if other := other_postings.get(term):
                if len(places) * len(other[0]) > max(_COMMON_SHARE * result.size, _FEW_PAIRS):
                    common.append(term)
                else:
                    result[np.ix_(places, other[0])] += np.outer(weights, other[1])
        if common:
            result += _columns(postings, common, len(first)) @ _columns(other_postings, common, len(second)).T
        return result

    def _summed(self, groups: Sequence[Rows]) -> tuple[Floats, Postings]:
        centres = np.zeros((len(groups), DIMENSIONS), np.float32)
        postings: Postings = defaultdict(lambda: ([], []))
        for place, group in enumerate(groups):
            rows = group[-_ROWS_OF_A_GROUP:]
            if len(rows) == 1:
                centres[place], weights = self._vectors[rows[0]], self._weights_of(rows[0])
            else:
                centres[place], weights = self._vectors[rows].mean(axis=0), defaultdict(float)
                for row in rows:
                    for term, weight in self._weights_of(row).items():
                        weights[term] += weight / len(rows)
            for term, weight in weights.items():
                places, values = postings[term]
                places.append(place)
                values.append(weight)
        centres *= math.sqrt(0.5) / _SCALE
        return centres, postings

    def _weights_of(self, row: int) -> dict[str, float]:
        if row not in self._weights:
            weights = {term: self._weight(term) for term in self._terms[row].split()}
            share = 0.5 if self._vectors[row].any() else 1
            scale = math.sqrt(share / (sum(weight * weight for weight in weights.values()) or 1))
            self._weights[row] = {term: weight * scale for term, weight in weights.items()}
        return self._weights[row]

    def _weight(self, term: str) -> float:
        sessions, holding = self._frequencies
        rarity = math.log((sessions + 10) / (holding[term] + 1)) + 1.5
        parts = term.split("+")
        return (
            rarity
            * (_PAIR if len(parts) > 1 else 1)
            * (_ROUTINE if ROUTINE_WORDS.issuperset(parts) else 1)
            * (_LONELY if holding[term] == 1 else 1)
        )

    @cached_property
    def _frequencies(self) -> tuple[int, Counter[str]]:
        said = defaultdict(list)
        for session, terms in zip(self._sessions, self._terms, strict=True):
            said[session].append(terms)
        holding = Counter[str]()
        for session_terms in said.values():
            holding.update(set(" ".join(session_terms).split()))
        return len(said), holding


def _columns(postings: Postings, terms: Sequence[str], rows: int) -> Floats:
    columns = np.zeros((rows, len(terms)), np.float32)
    for column, term in enumerate(terms):
        places, weights = postings[term]
        columns[places, column] = weights
    return columns


@cache
def _habit_model() -> tuple[float, Floats]:
    """`python -m data.ranker.rebuild --habits` fits it."""
    bias, *weights = json.loads(HABIT_WEIGHTS.read_bytes())
    return bias, np.array(weights, np.float32)
