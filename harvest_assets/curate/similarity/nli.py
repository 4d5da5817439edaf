"""Natural language inference: does one text entail or contradict another?"""

from __future__ import annotations

from functools import cache
from typing import TYPE_CHECKING, NamedTuple

from harvest_assets.curate.similarity.hub import NLI, fetch

if TYPE_CHECKING:
    from tokenizers import Tokenizer

    from harvest_assets.curate.similarity.deberta import Deberta

MAX_TOKENS = 512


class Logits(NamedTuple):
    contradiction: float
    entailment: float
    neutral: float


def infer(premise: str, hypothesis: str) -> Logits:
    tokenizer, model = _load()
    return Logits(*model.logits(tokenizer.encode(premise, hypothesis).ids).tolist())


@cache
def _load() -> tuple[Tokenizer, Deberta]:
    from tokenizers import Tokenizer

    from harvest_assets.curate.similarity.deberta import Deberta

    files = fetch(NLI)
    tokenizer = Tokenizer.from_file(str(files.tokenizer))
    tokenizer.no_padding()
    tokenizer.enable_truncation(MAX_TOKENS)
    return tokenizer, Deberta(files.weights)
