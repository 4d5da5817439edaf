"""Ranks the sentences of a prompt by how much each is like a lesson."""

from functools import lru_cache
from typing import NamedTuple

from harvest_assets.extract.ranker.features import Features, Prompt, describe
from harvest_assets.extract.ranker.last_stage import rescore
from harvest_assets.extract.ranker.sentences import Sentence, typed_sentences
from harvest_assets.extract.ranker.terms import WORD
from harvest_assets.extract.ranker.weights import shipped_weights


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
