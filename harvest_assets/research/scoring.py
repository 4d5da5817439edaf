"""Scores a brief from 0 to 10 by six criteria, and says what becomes of it."""

import re
from collections.abc import Sequence
from dataclasses import astuple, dataclass
from datetime import datetime
from statistics import fmean

from harvest_assets.curate.similarity import embed
from harvest_assets.research.novelty import Novel
from harvest_assets.store.clock import now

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
