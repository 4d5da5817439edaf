"""Scores each sentence of a prompt by how much it is like a lesson, and names a lesson's category and kind."""

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple, cast

from harvest_assets.extract.protocol import Category, Kind
from harvest_assets.extract.ranker.features import WORD, Features, Prompt, describe, likeliest, shipped_weights, terms
from harvest_assets.extract.ranker.sentences import Sentence, typed_sentences

# The logistic regression that turns features into a score, and its tuning by the person's own decisions.

Decided = Sequence[tuple[Sequence[float], bool]]

# The precision of the prior on each shift: it takes several decisions that agree to move a coefficient far.
TUNING_STIFFNESS = 4.0
FITTING_STEPS = 500


def rescore(features: Sequence[float], tuning: Sequence[float] = ()) -> float:
    """The score, from 0 to 1, of a finding with these `Finding.features`."""
    return probability(features, _coefficients(tuning))


def tune(decided: Decided) -> list[float]:
    """Shifts to the shipped coefficients, from the features of findings and whether each was promoted.

    Findings without this ranker's features are passed over. Until both a promotion and a rejection are known,
    nothing says which findings the person likes better, and the result is empty.
    """
    return shifts_from(_coefficients(()), decided)


def shifts_from(coefficients: Sequence[float], decided: Decided) -> list[float]:
    usable = [(features, promoted) for features, promoted in decided if len(features) == len(Features._fields)]
    if len({promoted for _, promoted in usable}) < 2:
        return []
    fitted = fit(usable, coefficients, TUNING_STIFFNESS)
    shifts = [new - old for new, old in zip(fitted, coefficients, strict=True)]
    # Decisions reorder findings. A person who accepts nearly everything must not raise every score.
    shifts[0] -= sum(log_odds(features, shifts) for features, _ in usable) / len(usable)
    return [round(shift, 4) for shift in shifts]


def fit(decided: Sequence[tuple[Sequence[float], float]], prior: Sequence[float], stiffness: float) -> list[float]:
    """Logistic regression pulled toward `prior`, which scikit-learn cannot do. The bias, first, is almost free."""
    import numpy as np  # Scoring does not need it.

    inputs = np.array([features for features, _ in decided], dtype=float)
    labels = np.array([label for _, label in decided], dtype=float)
    pull = np.array([0.01, *[stiffness] * (len(prior) - 1)])
    # Böhning's bound on the curvature: unlike Newton's steps, these cannot overshoot.
    step = np.linalg.inv(inputs.T @ inputs / 4 + np.diag(pull))
    coefficients = np.array(prior, dtype=float)
    for _ in range(FITTING_STEPS):
        predicted = (1 + np.tanh(inputs @ coefficients / 2)) / 2
        coefficients += step @ (inputs.T @ (labels - predicted) - pull * (coefficients - prior))
    return [float(coefficient) for coefficient in coefficients]


def probability(features: Sequence[float], coefficients: Sequence[float]) -> float:
    return (1 + math.tanh(log_odds(features, coefficients) / 2)) / 2


def _coefficients(tuning: Sequence[float]) -> list[float]:
    shipped = [shipped_weights().last_stage[name] for name in Features._fields]
    return [base + shift for base, shift in zip(shipped, tuning, strict=True)] if tuning else shipped


def log_odds(features: Sequence[float], coefficients: Sequence[float]) -> float:
    return sum(value * coefficient for value, coefficient in zip(features, coefficients, strict=True))


# Ranks the sentences of a prompt by how much each is like a lesson.


class Reading(NamedTuple):
    """One sentence of a prompt, as the ranker sees it."""

    sentences: list[Sentence]  # All that were typed.
    position: int
    features: Features
    score: float  # Before any tuning.


@lru_cache(256)  # The extractor and the cutting into clauses both read each prompt.
def read_prompt(prompt: Prompt) -> list[Reading]:
    """The typed sentences, best first. One word alone teaches nothing."""
    sentences = typed_sentences(prompt.text, prompt.before)
    described = describe(prompt, sentences, shipped_weights().lesson)
    readings = [
        Reading(sentences, at, features, rescore(features))
        for at, features in enumerate(described)
        if len(WORD.findall(sentences[at].text)) > 1
    ]
    return sorted(readings, key=lambda reading: -reading.score)


# The category and the kind of a lesson, from its text alone.


@lru_cache(1024)
def categorize(text: str) -> Category:
    return cast(Category, likeliest(shipped_weights().categories, terms(text)))


@lru_cache(1024)
def guess_kind(text: str) -> Kind:
    """One of `rule`, `fix`, `decision` and `insight`: the text is taken to be a lesson."""
    return cast(Kind, likeliest(shipped_weights().kinds, terms(text)))
