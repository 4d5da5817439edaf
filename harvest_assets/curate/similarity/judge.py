"""Decides whether two lessons are the same, one refines the other, they conflict, or they are distinct."""

import json
import math
import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from itertools import chain
from pathlib import Path

from harvest_assets.curate.similarity.contrast import (
    cannot_be_same,
    choose_alike,
    differ_only_in_tool,
    forbids_what_is_asked,
    reads_as_english,
)
from harvest_assets.curate.similarity.features import ROUNDS, Comparison, Features
from harvest_assets.curate.similarity.verdict import Relation, Verdict
from harvest_assets.curate.similarity.wording import Wording, read_wording

JUDGE_VERSION = "4"
"""Part of the key of stored verdicts. Raise it when the coefficients, word lists or rules change."""

COEFFICIENTS = Path(__file__).with_name("coefficients.json")
NEIGHBOUR_FLOOR = 0.35
MAX_CHARACTERS = 500
_MOST_THREADS = 4
_MOST_TOGETHER = 4  # More would no longer fit in a core's cache.

SETTLED = 0.95  # This sure that a pair is distinct, the dearer rounds are skipped.
SAME = 0.3  # Low, because paraphrases share their probability with `refines`.
SAME_UNLESS_CONFLICT = 0.15
SAME_UNLESS_DISTINCT = 0.25
CONFLICT = 0.65  # High, because a false conflict blocks a promotion and costs the person a decision.
REFINES = 0.6
EDITED_COPY = 0.7
MUTUAL_ENTAILMENT = 0.8

Regression = dict[Relation, dict[str, float]]
"""For each relation, its `intercept` and the weight of each feature."""


def judge_pairs(pairs: Sequence[tuple[str, str]], cosines: Sequence[float]) -> list[Verdict]:
    """One verdict per pair, given the cosine of its two vectors from `embed`. Pairs do not affect each other."""
    cases = [(a, b, float(cosine)) for (a, b), cosine in zip(pairs, cosines, strict=True)]
    threads = min(os.cpu_count() or 1, _MOST_THREADS)
    size = max(1, min(len(cases) // threads, _MOST_TOGETHER))
    groups = (cases[start : start + size] for start in range(0, len(cases), size))
    with ThreadPoolExecutor(threads) as pool:  # numpy releases the interpreter's lock.
        return list(chain.from_iterable(pool.map(partial(judge_together, regressions=_regressions()), groups)))


def judge_together(cases: Sequence[tuple[str, str, float]], regressions: Sequence[Regression]) -> list[Verdict]:
    """Each case is two texts and their cosine."""
    outcomes = [_by_rule(*case) for case in cases]
    unsettled = [each for each in outcomes if isinstance(each, Comparison)]
    chances: dict[Comparison, dict[Relation, float]] = {}
    for add_features, regression in zip(ROUNDS, regressions, strict=True):
        add_features(unsettled)
        chances |= {each: _probabilities(regression, each.features) for each in unsettled}
        unsettled = [each for each in unsettled if chances[each]["distinct"] < SETTLED]
    return [each if isinstance(each, Verdict) else _weigh(each, chances[each]) for each in outcomes]


def _by_rule(a: str, b: str, cosine: float) -> Verdict | Comparison:
    if a == b:
        return Verdict("same", 1.0)
    if max(len(a), len(b)) > MAX_CHARACTERS:
        return Verdict("distinct", 0.0)
    first, second = read_wording(a), read_wording(b)
    if first.is_copy_of(second):
        return Verdict("same", 1.0)
    if cosine < NEIGHBOUR_FLOOR or not (reads_as_english(first) and reads_as_english(second)):
        return Verdict("distinct", 0.0)
    if choose_alike(first, second):
        return Verdict("same", 1.0)
    if differ_only_in_tool(first, second):
        return Verdict("conflicts", 1.0)
    return Comparison(first, second, cosine)


def _weigh(comparison: Comparison, chance: dict[Relation, float]) -> Verdict:
    longer, shorter, features = comparison.longer, comparison.shorter, comparison.features
    if chance["distinct"] >= SETTLED:
        return Verdict("distinct", chance["distinct"])
    if chance["conflicts"] >= CONFLICT:
        return Verdict("conflicts", chance["conflicts"])
    if _is_same(longer, shorter, features, chance):
        return Verdict("same", chance["same"])
    if chance["refines"] >= REFINES:
        specific = longer if features["forward_entailment"] >= features["backward_entailment"] else shorter
        return Verdict("refines", chance["refines"], 0 if specific == comparison.first else 1)
    return Verdict("distinct", chance["distinct"])


def _is_same(a: Wording, b: Wording, features: Features, chance: dict[Relation, float]) -> bool:
    # Most contradictions are a copy with a word or two changed, or a ban on what the other asks for.
    # Such a pair must prove itself.
    edited_copy = features["same_phrasing"] >= EDITED_COPY and not features["shorter_contained"]
    proven = min(features["forward_entailment"], features["backward_entailment"]) >= MUTUAL_ENTAILMENT
    return (
        chance["same"] >= SAME
        and chance["distinct"] <= SAME_UNLESS_DISTINCT
        and chance["conflicts"] <= SAME_UNLESS_CONFLICT
        and (proven or not (edited_copy or forbids_what_is_asked(a, b)))
        and not cannot_be_same(a, b)
    )


def _probabilities(regression: Regression, features: Features) -> dict[Relation, float]:
    odds = {
        relation: math.exp(weights["intercept"] + sum(weights[name] * value for name, value in features.items()))
        for relation, weights in regression.items()
    }
    return {relation: value / sum(odds.values()) for relation, value in odds.items()}


@cache
def _regressions() -> list[Regression]:
    regressions: list[Regression] = json.loads(COEFFICIENTS.read_text(encoding="utf-8"))
    return regressions
