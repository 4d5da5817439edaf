"""Finds the sentence of a prompt that is most like a lesson."""

from typing import NamedTuple

from harvest_assets.extract.ranker.features import Features, Prompt, describe
from harvest_assets.extract.ranker.last_stage import rescore
from harvest_assets.extract.ranker.sentences import Sentence, typed_sentences
from harvest_assets.extract.ranker.weights import shipped_weights


class Reading(NamedTuple):
    sentences: list[Sentence]
    best: int
    features: Features  # Those of the best sentence.
    score: float  # Before any tuning.


def read_prompt(prompt: Prompt) -> Reading | None:
    """None when the person typed no sentence of their own."""
    sentences = typed_sentences(prompt.text)
    if not sentences:
        return None
    described = describe(prompt, sentences, shipped_weights().lesson)
    scores = [rescore(features) for features in described]
    best = scores.index(max(scores))
    return Reading(sentences, best, described[best], scores[best])
