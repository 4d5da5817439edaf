"""Natural language inference: does one text entail or contradict another?"""

from __future__ import annotations

import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from threading import Lock
from typing import TYPE_CHECKING, NamedTuple

from harvest_assets.models.hub import NLI, load_tokenizer, opening

if TYPE_CHECKING:
    from tokenizers import Tokenizer

    from harvest_assets.curate.similarity.deberta import Deberta

MAX_TOKENS = 512
_MOST_THREADS = 4
_LOADING = Lock()


class Logits(NamedTuple):
    contradiction: float
    entailment: float
    neutral: float


def infer_both_ways(pairs: Sequence[tuple[str, str]]) -> list[tuple[Logits, Logits]]:
    """For each pair, the logits with its first text as the premise, then with its second. No pairs load no model."""
    if not pairs:
        return []
    with _LOADING:
        tokenizer, model = _load()

    def infer(pair: tuple[str, str]) -> tuple[Logits, Logits]:
        # A pair at a time, since the last bits of a matrix product depend on its other rows.
        forward, backward = model.logits([tokenizer.encode(*texts).ids for texts in (pair, pair[::-1])]).tolist()
        return Logits(*forward), Logits(*backward)

    with ThreadPoolExecutor(min(os.cpu_count() or 1, _MOST_THREADS)) as pool:  # numpy releases the interpreter's lock.
        return list(pool.map(infer, pairs))


@cache
def _load() -> tuple[Tokenizer, Deberta]:
    from harvest_assets.curate.similarity.deberta import Deberta

    tokenizer = load_tokenizer(NLI, MAX_TOKENS)
    with opening(NLI) as files:
        return tokenizer, Deberta(files.weights)
