"""The numbers that the judge weighs, in three rounds of rising cost."""

import math
from collections.abc import Callable, Sequence
from difflib import SequenceMatcher
from functools import partial

from harvest_assets.curate.similarity.contrast import chooses_differently, flipped_terms, numbers_differ
from harvest_assets.curate.similarity.nli import Logits, infer
from harvest_assets.curate.similarity.wording import Wording, stem
from harvest_assets.models.embedding import embed

Features = dict[str, float]


class Comparison:
    """Two lessons, and all that the rounds so far have found."""

    def __init__(self, first: Wording, second: Wording, cosine: float) -> None:
        self.first = first
        # The longer lesson leads, so that a verdict does not depend on the order of the pair.
        self.shorter, self.longer = sorted((first, second), key=lambda wording: (len(wording.terms), wording.text))
        self.features: Features = {"cosine": cosine}


def _read_words(comparisons: Sequence[Comparison]) -> None:
    for each in comparisons:
        each.features |= _overlap(each.longer, each.shorter) | _opposition(each.longer, each.shorter)


def _infer(direction: str, comparisons: Sequence[Comparison]) -> None:
    pairs = [(each.longer.text, each.shorter.text) for each in comparisons]
    ordered = pairs if direction == "forward" else [(shorter, longer) for longer, shorter in pairs]
    for each, logits in zip(comparisons, infer(ordered), strict=True):
        each.features |= _inference(direction, logits)


# Each adds its features to the comparisons that it is given.
ROUNDS: Sequence[Callable[[Sequence[Comparison]], None]] = (
    _read_words,
    partial(_infer, "forward"),
    partial(_infer, "backward"),
)


def _overlap(longer: Wording, shorter: Wording) -> Features:
    many, few = set(longer.terms), set(shorter.terms)
    return {
        "shorter_covered": len(many & few) / max(len(few), 1),
        "longer_covered": len(many & few) / max(len(many), 1),
        "shorter_contained": few <= many,
        "only_in_longer": math.log1p(len(many - few)),
        "only_in_shorter": math.log1p(len(few - many)),
        "length": math.log1p(len(longer.words)),
        "question": "?" in longer.text or "?" in shorter.text,
        "length_ratio": math.log((len(longer.words) + 1) / (len(shorter.words) + 1)),
        "same_phrasing": SequenceMatcher(None, longer.words, shorter.words, autojunk=False).ratio(),
        "remainder_cosine": _remainder_cosine(longer, shorter),
    }


def _opposition(longer: Wording, shorter: Wording) -> Features:
    flipped = flipped_terms(longer, shorter)
    return {
        "any_flipped": bool(flipped),
        "numbers_differ": numbers_differ(longer, shorter),
        "rival_tools": chooses_differently(longer, shorter, "tools.txt"),
        "opposite_words": chooses_differently(longer, shorter, "opposites.txt"),
        "share_flipped": len(flipped) / max(len(set(shorter.terms)), 1),
        "one_negates": bool(longer.rejected) != bool(shorter.rejected),
        "both_negate": bool(longer.rejected and shorter.rejected),
    }


def _remainder_cosine(a: Wording, b: Wording) -> float:
    """How alike the unshared words are: synonyms and rivals are close, two topics are not."""
    remainders = [
        " ".join(word for word in own.words if stem(word) in own.terms and stem(word) not in other.terms)
        for own, other in ((a, b), (b, a))
    ]
    if not all(remainders):
        return 0.5
    first, second = embed(remainders)
    return float(first @ second)


def _inference(direction: str, logits: Logits) -> Features:
    total = sum(map(math.exp, logits))
    return {
        f"{direction}_contradiction": math.exp(logits.contradiction) / total,
        f"{direction}_entailment": math.exp(logits.entailment) / total,
        f"{direction}_contradiction_margin": logits.contradiction - logits.neutral,
        f"{direction}_entailment_margin": logits.entailment - logits.neutral,
    }
