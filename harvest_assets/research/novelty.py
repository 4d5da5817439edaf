"""Tells which statements add to what is known of a term."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np

from harvest_assets.curate.similarity import embed, judge_pairs
from harvest_assets.curate.similarity.contrast import cannot_be_same
from harvest_assets.curate.similarity.wording import read_wording
from harvest_assets.research.protocol import Statement

Change = Literal["new", "contradicts", "adds"]


class Novel(NamedTuple):
    statement: Statement
    change: Change
    nearest: float  # The cosine to the closest thing known.


class Knowledge:
    def __init__(self, texts: Sequence[str], redundant_cosine: float) -> None:
        self._texts, self._vectors, self._redundant_cosine = list(texts), embed(texts), redundant_cosine

    def difference(self, statements: Sequence[Statement]) -> list[Novel]:
        """Those that are not redundant, with what is known or with each other. It learns none of them."""
        texts, vectors, novel = list(self._texts), self._vectors, []
        for statement, vector in zip(statements, embed([statement.text for statement in statements]), strict=True):
            cosines = vectors @ vector
            close = np.flatnonzero(cosines >= self._redundant_cosine)
            changes = {_change(statement.text, texts[index], float(cosines[index])) for index in close}
            if None not in changes and statement.text not in texts:
                change: Change = "contradicts" if "contradicts" in changes else "adds" if changes else "new"
                novel.append(Novel(statement, change, float(cosines[: len(self._texts)].max(initial=0))))
                texts, vectors = [*texts, statement.text], np.vstack([vectors, vector])
        return novel

    def learn(self, texts: Sequence[str]) -> None:
        self._texts += texts
        self._vectors = np.vstack([self._vectors, embed(texts)])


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
