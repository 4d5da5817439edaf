"""Tells which statements add to what is known, under any term."""

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from harvest_assets.curate.similarity import embed, judge_pairs
from harvest_assets.curate.similarity.contrast import cannot_be_same
from harvest_assets.curate.similarity.wording import read_wording
from harvest_assets.research.protocol import Statement

Change = Literal["new", "contradicts", "adds"]
_WHOLE_SENTENCE = 40  # In characters. A shorter text may be part of another by chance.


class Novel(NamedTuple):
    statement: Statement
    change: Change
    nearest: float  # The cosine to the closest thing known.


class Knowledge:
    def __init__(self, texts: Sequence[str], redundant_cosine: float) -> None:
        self._texts, self._redundant_cosine = list(texts), redundant_cosine
        self._vectors = np.vstack([embed([]), *map(_vector, texts)])

    def difference(self, statements: Sequence[Statement]) -> list[Novel]:
        """Those that are not redundant, with what is known or with each other. It learns none of them."""
        texts, vectors, novel = list(self._texts), self._vectors, []
        for statement in statements:
            if not (statement := _without_known(statement, texts)).text:
                continue
            cosines = vectors @ (vector := _vector(statement.text))
            close = np.flatnonzero(cosines >= self._redundant_cosine)
            changes = {_change(statement.text, texts[index], float(cosines[index])) for index in close}
            if None not in changes:
                change: Change = "contradicts" if "contradicts" in changes else "adds" if changes else "new"
                novel.append(Novel(statement, change, float(cosines[: len(self._texts)].max(initial=0))))
                texts, vectors = [*texts, statement.text], np.vstack([vectors, vector])
        return novel

    def learn(self, texts: Sequence[str]) -> None:
        self._texts += texts
        self._vectors = np.vstack([self._vectors, *map(_vector, texts)])


@lru_cache(50_000)
def _vector(text: str) -> NDArray[np.float32]:
    """Every pass of a run starts from all that is known."""
    vector: NDArray[np.float32] = embed([text])[0]
    return vector


def _without_known(statement: Statement, known: Sequence[str]) -> Statement:
    """A statement may be a list, which holds a known sentence or has a known one in it. No cosine would show that."""
    text = statement.text
    for other in known:
        if text == other or (len(text) >= _WHOLE_SENTENCE and text.rstrip(".") in other):
            return replace(statement, text="")
        if len(other) >= _WHOLE_SENTENCE:
            text = text.replace(other.rstrip("."), "…")
    return replace(statement, text=text if any(map(str.isalnum, text)) else "")


def _change(statement: str, known: str, cosine: float) -> Change | None:
    (verdict,) = judge_pairs([(statement, known)], [cosine])
    match verdict.relation:
        case "conflicts":
            return "contradicts"
        case "refines" if verdict.specific == 0:
            return "adds"
        # The judge also says "distinct" when it is unsure, so a number, a name or a negation must bear it out.
        case "distinct" if cannot_be_same(read_wording(statement), read_wording(known)):
            return "adds"
        case _:
            return None
