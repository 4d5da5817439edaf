"""Scores a brief from 0 to 10 by six criteria, and says what becomes of it."""

import re
from collections.abc import Sequence
from dataclasses import astuple, dataclass, replace
from datetime import datetime
from functools import lru_cache
from statistics import fmean
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from harvest_assets.curate.similarity import embed, judge_pairs
from harvest_assets.curate.similarity.contrast import cannot_be_same
from harvest_assets.curate.similarity.wording import read_wording
from harvest_assets.research.protocol import Statement
from harvest_assets.store.clock import now

# Tells which statements add to what is known, under any term.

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
        """The statements that are not redundant, with what is known or with each other. It learns none of them."""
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


QUARANTINED_FROM, INGESTED_FROM = 3, 6
_ON_TOPIC_COSINE = 0.6  # About that of a short term and a sentence that defines it.
_NEW_ON_TOPIC_COSINE = 0.6  # About that of two unrelated facts on one term.
_HALF_LIFE_DAYS = 180
_SPECIFIC = re.compile(r"`[^`]+`|\d+(?:\.\d+)*|\w+[/_-]\w+|(?<=[a-z,] )[A-Z]\w+")
_ACTIONABLE = re.compile(
    r"\b(?:use[sd]?|run|set|call|must|should|need|never|always|only|avoid|require[sd]?|when|after|before|once)\b"
    r"|`[^`]+ [^`]+`|\s`?--\w",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Criteria:
    relevance: float
    novelty: float
    source_credibility: float
    specificity: float
    actionability: float
    recency: float

    @property
    def score(self) -> float:
        return round(sum(value * weight for value, weight in zip(astuple(self), astuple(WEIGHTS), strict=True)), 1)


# With these, a statement that is off the subject and vague is discarded, however new it is.
WEIGHTS = Criteria(0.4, 0.15, 0.15, 0.1, 0.1, 0.1)


def status_for(score: float, explains: bool = True) -> str:
    if score < QUARANTINED_FROM:
        return "discarded"
    return "ingested" if explains and score >= INGESTED_FROM else "quarantined"


def status_of(criteria: Criteria, novel: Sequence[Novel]) -> str:
    return status_for(criteria.score, any(item.statement.explains for item in novel))


def assess(term: str, novel: Sequence[Novel]) -> Criteria:
    statements = [item.statement for item in novel]
    vectors = embed([term, *(statement.text for statement in statements)])
    on_topic = fmean(_share(float(cosine), _ON_TOPIC_COSINE) for cosine in vectors[1:] @ vectors[0])
    text = " ".join(statement.text for statement in statements)
    shares = (
        (on_topic + max(statement.weight for statement in statements)) / 2,
        fmean(_share(1 - item.nearest, 1 - _NEW_ON_TOPIC_COSINE) if item.change == "new" else 1 for item in novel),
        fmean(statement.credibility for statement in statements) / 10,
        _share(len(set(_SPECIFIC.findall(text))), 3),
        _share(len(_ACTIONABLE.findall(text)), 2),
        fmean(_recency(statement.date) for statement in statements),
    )
    return Criteria(*(round(10 * _share(share, 1), 1) for share in shares))


def _share(value: float, full: float) -> float:
    return max(0, min(value / full, 1))


def _recency(date: datetime | None) -> float:
    return 0.5 ** (max(0, (now() - date).days) / _HALF_LIFE_DAYS) if date else 0.5
