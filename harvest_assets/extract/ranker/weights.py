"""The ranker's learned numbers, read on first use. `data/ranker/rebuild.py` writes them."""

import math
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path

import msgspec

WEIGHTS_FILE = Path(__file__).with_name("weights.json")


class WordModel(msgspec.Struct, frozen=True):
    """A linear model over the terms of one sentence."""

    bias: float
    weights: dict[str, float]

    def log_odds(self, terms: Sequence[str]) -> float:
        return self.bias + sum(self.weights.get(term, 0.0) for term in terms) * term_value(len(terms))


class Weights(msgspec.Struct, frozen=True):
    lesson: WordModel
    categories: dict[str, WordModel]
    kinds: dict[str, WordModel]
    last_stage: dict[str, float]  # One coefficient for each field of `Features`.


def likeliest(models: Mapping[str, WordModel], terms: Sequence[str]) -> str:
    return max(models, key=lambda name: models[name].log_odds(terms))


def term_value(term_count: int) -> float:
    """Gives every sentence a vector of length one, so that a long one does not win by its length."""
    return 1 / math.sqrt(max(term_count, 1))


@cache
def shipped_weights() -> Weights:
    return msgspec.json.decode(WEIGHTS_FILE.read_bytes(), type=Weights)
