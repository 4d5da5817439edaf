"""Decides whether two lessons are the same, one refines the other, they conflict, or they are distinct."""

import json
import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Literal

from harvest_assets.curate.similarity.contrast import (
    cannot_be_same,
    cannot_conflict,
    choose_alike,
    differ_only_in_tool,
    reads_as_english,
)
from harvest_assets.curate.similarity.features import ROUNDS, Comparison, Features
from harvest_assets.curate.similarity.wording import read_wording

# What the judge says about two lessons.

Relation = Literal["same", "refines", "conflicts", "distinct"]


@dataclass(frozen=True)
class Verdict:
    relation: Relation
    probability: float
    """Of that relation. It is 0 for a pair left distinct unjudged: too far apart, too long, or not in English."""
    specific: Literal[0, 1] | None = None
    """For `refines`, the index in the pair of the text that says more."""


JUDGE_VERSION = "6"
"""Part of the key of stored verdicts. Raise it when the coefficients, word lists or rules change."""

COEFFICIENTS = Path(__file__).with_name("coefficients.json")
NEIGHBOUR_FLOOR = 0.35
MAX_CHARACTERS = 500

SURE = 0.9  # A round that is this sure of anything but a merge spares the dearer rounds.
SURE_FROM_WORDS = 0.97
EDITED_COPY = 0.6  # The share of words that two lessons have in the same order.
POSSIBLY_SAME = 0.15
SYNONYMS = 0.55  # The cosine of two words.
SAME = 0.45  # Under a half, because paraphrases share their probability with `refines`.
SAME_UNLESS_CONFLICT = 0.15
CONFLICT = 0.5
# Under both this cosine and this share of terms, a conflict must be sure: a false one costs the person a decision.
LOOSE, ON_TOPIC = 0.65, 0.4
REFINES = 0.6
RESTATED = 0.5  # The share of the general lesson's terms that a refinement repeats.
MUTUAL_ENTAILMENT = 0.1

Chances = dict[Relation, float]
Regression = dict[Relation, dict[str, float]]
"""For each relation, its `intercept` and the weight of each feature."""


def judge_pairs(pairs: Sequence[tuple[str, str]], cosines: Sequence[float]) -> list[Verdict]:
    """One verdict per pair, given the cosine of its two vectors from `embed`. Pairs do not affect each other."""
    cases = [(a, b, float(cosine)) for (a, b), cosine in zip(pairs, cosines, strict=True)]
    return judge_with(_regressions(), cases)


def judge_with(regressions: Sequence[Regression], cases: Sequence[tuple[str, str, float]]) -> list[Verdict]:
    """Takes one regression for each round. Each case is two texts and their cosine."""
    outcomes = [_by_rule(*case) for case in cases]
    undecided = [each for each in outcomes if isinstance(each, Comparison)]
    chances: dict[Comparison, Chances] = {}
    for add_features, regression, decided in zip(ROUNDS, regressions, _DECIDED, strict=True):
        add_features(undecided)
        chances |= {each: probabilities(regression, each.features) for each in undecided}
        undecided = [each for each in undecided if not decided(each, chances[each])]
    return [each if isinstance(each, Verdict) else _weigh(each, chances[each]) for each in outcomes]


def _by_rule(a: str, b: str, cosine: float) -> Verdict | Comparison:
    if a == b:
        return Verdict("same", 1.0)
    if max(len(a), len(b)) > MAX_CHARACTERS:
        return Verdict("distinct", 0.0)
    first, second = read_wording(a), read_wording(b)
    if first.is_copy_of(second):
        return Verdict("same", 1.0)
    if cosine < NEIGHBOUR_FLOOR or not all(each.terms and reads_as_english(each) for each in (first, second)):
        return Verdict("distinct", 0.0)
    if choose_alike(first, second):
        return Verdict("same", 1.0)
    if differ_only_in_tool(first, second) and not cannot_conflict(first, second):
        return Verdict("conflicts", 1.0)
    return Comparison(first, second, cosine)


def _decided_by_words(pair: Comparison, chance: Chances) -> bool:
    renumbered = pair.features["numbers_differ"] and pair.features["only_replacements"]
    return chance["distinct"] >= SURE_FROM_WORDS or bool(renumbered and pair.features["same_phrasing"] >= EDITED_COPY)


def _decided_by_alignment(pair: Comparison, chance: Chances) -> bool:
    if max(chance["distinct"], chance["conflicts"], chance["refines"] * pair.features["shorter_contained"]) >= SURE:
        return True
    # Inference calls nearly any exchanged word a contradiction, so of an edited copy it can only prove a merge.
    if pair.features["same_phrasing"] >= EDITED_COPY or cannot_conflict(pair.longer, pair.shorter):
        other_word = pair.features["only_replacements"] and pair.features["shorter_meaning_least"] < SYNONYMS
        return bool(other_word) or chance["same"] < POSSIBLY_SAME or cannot_be_same(pair.longer, pair.shorter)
    return False


_DECIDED = (_decided_by_words, _decided_by_alignment, lambda *_: True)


def _weigh(pair: Comparison, chance: Chances) -> Verdict:
    loose = pair.features["cosine"] < LOOSE and pair.features["longer_shared"] < ON_TOPIC
    needed = SURE if loose else CONFLICT
    if chance["conflicts"] >= needed and not cannot_conflict(pair.longer, pair.shorter):
        return Verdict("conflicts", chance["conflicts"])
    if _is_same(pair, chance):
        return Verdict("same", chance["same"])
    if chance["refines"] >= REFINES and pair.features["shorter_shared"] >= RESTATED:
        forward, backward = (pair.features.get(f"{way}_entailment", 0) for way in ("forward", "backward"))
        specific = pair.longer if forward >= backward else pair.shorter
        return Verdict("refines", chance["refines"], 0 if specific == pair.first else 1)
    return Verdict("distinct", chance["distinct"])


def _is_same(pair: Comparison, chance: Chances) -> bool:
    features = pair.features
    if "least_entailment" not in features:  # Without inference, too many contradictions would merge.
        return False
    # Most contradictions are a copy with a word or two changed, or a ban on what the other asks for.
    # Such a pair must prove itself.
    suspect = features["ban_on_request"] or (
        features["same_phrasing"] >= EDITED_COPY and not features["shorter_contained"]
    )
    return (
        chance["same"] >= SAME
        and chance["conflicts"] <= SAME_UNLESS_CONFLICT
        and (not suspect or features["least_entailment"] >= MUTUAL_ENTAILMENT)
        and not cannot_be_same(pair.longer, pair.shorter)
    )


def probabilities(regression: Regression, features: Features) -> Chances:
    odds = {
        relation: math.exp(weights["intercept"] + sum(weights[name] * value for name, value in features.items()))
        for relation, weights in regression.items()
    }
    return {relation: value / sum(odds.values()) for relation, value in odds.items()}


@cache
def _regressions() -> list[Regression]:
    regressions: list[Regression] = json.loads(COEFFICIENTS.read_text(encoding="utf-8"))
    return regressions
