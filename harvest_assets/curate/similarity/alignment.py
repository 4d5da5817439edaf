"""Lines up the words of two lessons by their vectors, and measures what is left over or turned around."""

import math
import re
from collections import deque
from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from harvest_assets.curate.similarity.contrast import is_english
from harvest_assets.curate.similarity.wording import CONDITIONAL_BAN, UNDOING, Wording
from harvest_assets.models.embedding import embed, embed_words, embedding_threads

Vectors = NDArray[np.float32]

_FEW = 16
_EARLIER_FIRST = frozenset(["before", "then", "first"])
_LATER_FIRST = frozenset(["after", "once", "until"])


class _Terms(NamedTuple):
    """A lesson's terms, a row each."""

    in_context: Vectors  # Close for words that fill the same slot, whatever they mean.
    alone: Vectors  # Close for words of like meaning.
    wanted: NDArray[np.bool_]
    clause_wanted: NDArray[np.bool_]
    net_wanted: NDArray[np.bool_]  # Once undoing words and conditions are counted too.
    names: NDArray[np.bool_]
    time: NDArray[np.float32]  # -1 for what is to happen earlier, 1 for later, 0 if the lesson gives no order.


def read_ahead(wordings: Iterable[Wording]) -> None:
    """Has the model read many lessons on all cores, so that `align` finds them read."""
    if len(distinct := dict.fromkeys(wordings)) > _FEW:
        with embedding_threads() as pool:
            deque(pool.map(_terms, distinct), maxlen=0)


def align(longer: Wording, shorter: Wording) -> dict[str, float]:
    """Measures how well the words of two lessons line up. Both lessons must have terms."""
    many, few = _terms(longer), _terms(shorter)
    equal = np.array(longer.terms)[:, None] == np.array(shorter.terms)
    slots = many.in_context @ few.in_context.T
    meanings = np.where(equal, 1, many.alone @ few.alone.T)
    only_longer, only_shorter = ~equal.any(axis=1), ~equal.any(axis=0)
    features = _sides(many, few) | {
        "rest_in_context": _cosine(many.in_context[only_longer], few.in_context[only_shorter], 0.7),
        "rest_alone": _cosine(many.alone[only_longer], few.alone[only_shorter], 0.7),
    }
    for side, found in (
        ("longer", _counterparts(many, few, equal, slots, meanings)),
        ("shorter", _counterparts(few, many, equal.T, slots.T, meanings.T)),
    ):
        features |= {f"{side}_{name}": float(value) for name, value in found.items()}
    return features


def _counterparts(
    own: _Terms, other: _Terms, equal: NDArray[np.bool_], slots: Vectors, meanings: Vectors
) -> dict[str, float]:
    """Pairs each term with its likeliest counterpart in the other lesson."""
    shared, slot, meaning = equal.any(axis=1), slots.max(axis=1), meanings.max(axis=1)
    partner = (slots + meanings).argmax(axis=1)
    # 0 for unrelated words, 1 for the same word in the same role.
    match = ((slot + meaning - 0.8) / 0.9).clip(0, 1)
    flipped = own.wanted != other.wanted[partner]
    clause_flipped = own.clause_wanted != other.clause_wanted[partner]
    net_flipped = own.net_wanted != other.net_wanted[partner]
    crossings = np.sign(partner[None, :] - partner[:, None]) * np.triu(np.outer(match, match), 1)
    return {
        "slot_mean": slot.mean(),
        "slot_least": slot.min(),
        "meaning_mean": meaning.mean(),
        "meaning_least": meaning.min(),
        "rest_slot": _mean(slot[~shared], 0.8),
        "rest_meaning": _mean(meaning[~shared], 0.8),
        "rest_best_meaning": meaning[~shared].max() if not shared.all() else 0.8,
        "shared_slot": _mean(slot[shared], 0.7),
        "unmatched": math.log1p((1 - match).sum()),
        "unmatched_wanted": math.log1p((1 - match)[own.wanted].sum()),
        "unmatched_rejected": math.log1p((1 - match)[~own.wanted].sum()),
        "unmatched_name": (1 - meaning)[own.names].max(initial=0),
        "own_name": (own.names & ~shared).any(),
        "first_match": match[0],
        "last_match": match[-1],
        "flipped": (match * (flipped & clause_flipped)).mean(),
        "net_flipped": (match * net_flipped).sum() / max(match.sum(), 1),
        "surely_flipped": (match * (net_flipped & clause_flipped)).sum() / max(match.sum(), 1),
        "term_flipped": (match * flipped).mean(),
        "clause_flipped": (match * clause_flipped).mean(),
        "rejects_wanted": (match * (flipped & clause_flipped & ~own.wanted)).max(),
        "rejects_rejected": (match * (~own.wanted & ~other.clause_wanted[partner])).max(),
        "rejected_is_wanted": _mean((match * clause_flipped)[~own.wanted], 0),
        "reordered": -crossings.clip(max=0).sum() / max(np.abs(crossings).sum(), 1),
        "same_order_in_time": (match * own.time * other.time[partner]).mean(),
    }


def _sides(a: _Terms, b: _Terms) -> dict[str, float]:
    """How alike what each lesson wants or rejects is to what the other does."""
    (wants_a, rejects_a), (wants_b, rejects_b) = ((t.alone[t.clause_wanted], t.alone[~t.clause_wanted]) for t in (a, b))
    across = _cosine(wants_a, rejects_b, 0), _cosine(rejects_a, wants_b, 0)
    return {
        "wants_alike": _cosine(wants_a, wants_b, 0),
        "rejects_alike": _cosine(rejects_a, rejects_b, 0),
        "across_most": max(across),
        "across_least": min(across),
    }


@lru_cache(maxsize=2048)
def _terms(wording: Wording) -> _Terms:
    positions = [each.position for each in wording.stances]
    words = [wording.tokens[position] for position in positions]
    capitalised = {word.casefold() for word in re.findall(r"(?<=[\w,] )[A-Z]\w+", wording.text)}
    return _Terms(
        in_context=embed_words(wording.tokens)[positions],
        alone=np.stack([_word_vector(word) for word in words]),
        wanted=np.array([each.wanted for each in wording.stances]),
        clause_wanted=np.array([each.clause_wanted for each in wording.stances]),
        net_wanted=_net_wanted(wording),
        names=np.array([word in capitalised or not is_english(word) for word in words]),
        time=_order_in_time(wording.tokens)[positions],
    )


def _net_wanted(wording: Wording) -> NDArray[np.bool_]:
    """The lesson "never merge without a review" is for merging, and "remove dead code" is against dead code."""
    if CONDITIONAL_BAN.search(wording.text):
        return np.ones(len(wording.stances), bool)
    undone = {each.clause for each in wording.stances if UNDOING.fullmatch(wording.tokens[each.position])}
    return np.array([each.clause_wanted != (each.clause in undone) for each in wording.stances])


def _order_in_time(tokens: tuple[str, ...]) -> Vectors:
    order = np.zeros(len(tokens), np.float32)
    for position, token in enumerate(tokens):
        if token in _EARLIER_FIRST | _LATER_FIRST:
            sign = 1 if token in _EARLIER_FIRST else -1
            if position:
                order[:position], order[position + 1 :] = -sign, sign
            elif "," in tokens and token != "first":  # "Before you push, test."
                order[1 : tokens.index(",")], order[tokens.index(",") :] = sign, -sign
            else:
                continue
            break
    return order


@lru_cache(maxsize=8192)
def _word_vector(word: str) -> Vectors:
    vector: Vectors = embed([word])[0]
    return vector


def _cosine(a: Vectors, b: Vectors, if_empty: float) -> float:
    """Between the sums of two sets of vectors."""
    first, second = a.sum(axis=0), b.sum(axis=0)
    size = np.linalg.norm(first) * np.linalg.norm(second)
    return float(first @ second / size) if size else if_empty


def _mean(values: Vectors, if_empty: float) -> float:
    return float(values.mean()) if len(values) else if_empty
