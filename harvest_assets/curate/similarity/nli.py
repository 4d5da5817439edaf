"""Natural language inference: does one text entail or contradict another?"""

from __future__ import annotations

from functools import cache
from threading import Lock
from typing import TYPE_CHECKING, NamedTuple

from harvest_assets.curate.similarity.hub import NLI, load_tokenizer, opening

if TYPE_CHECKING:
    from tokenizers import Tokenizer

    from harvest_assets.curate.similarity.deberta import Deberta

MAX_TOKENS = 512
_LOADING = Lock()


class Logits(NamedTuple):
    contradiction: float
    entailment: float
    neutral: float


def infer(premise: str, hypothesis: str) -> Logits:
    with _LOADING:
        tokenizer, model = _load()
    return Logits(*model.logits(tokenizer.encode(premise, hypothesis).ids).tolist())


@cache
def _load() -> tuple[Tokenizer, Deberta]:
    from harvest_assets.curate.similarity.deberta import Deberta

    tokenizer = load_tokenizer(NLI, MAX_TOKENS)
    with opening(NLI) as files:
        return tokenizer, Deberta(files.weights)
