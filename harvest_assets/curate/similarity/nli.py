"""Natural language inference: does one text entail or contradict another?"""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache
from threading import Lock
from typing import TYPE_CHECKING, NamedTuple

from harvest_assets.models.hub import NLI, load_tokenizer, opening

if TYPE_CHECKING:
    from tokenizers import Tokenizer

    from harvest_assets.curate.similarity.deberta import Deberta

MAX_TOKENS = 512
_LOADING = Lock()


class Logits(NamedTuple):
    contradiction: float
    entailment: float
    neutral: float


def infer(pairs: Sequence[tuple[str, str]]) -> list[Logits]:
    """Each pair is a premise and a hypothesis. No pairs load no model."""
    if not pairs:
        return []
    with _LOADING:
        tokenizer, model = _load()
    return [Logits(*row) for row in model.logits([tokenizer.encode(*pair).ids for pair in pairs]).tolist()]


@cache
def _load() -> tuple[Tokenizer, Deberta]:
    from harvest_assets.curate.similarity.deberta import Deberta

    tokenizer = load_tokenizer(NLI, MAX_TOKENS)
    with opening(NLI) as files:
        return tokenizer, Deberta(files.weights)
