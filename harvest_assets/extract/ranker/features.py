"""Finds the sentence of a prompt that is most like a lesson, and describes it to the last stage."""

import math
from typing import NamedTuple

from harvest_assets.extract.ranker import cues
from harvest_assets.extract.ranker.sentences import Sentence, typed_sentences
from harvest_assets.extract.ranker.terms import terms
from harvest_assets.extract.ranker.weights import WordModel


class Features(NamedTuple):
    """The last stage's inputs. Each is 0 or 1, or varies on about that scale."""

    bias: float
    wording: float  # The word model's log odds for the best sentence.
    standing: float
    outright: float
    memory: float
    house_way: float
    preference: float
    reproach: float
    prohibition: float
    for_now: float
    question: float
    fragment: float
    length: float
    pasted: float
    opens_session: float
    stopped_agent: float


class Reading(NamedTuple):
    sentences: list[Sentence]
    best: int
    features: Features


def read_prompt(prompt: str, model: WordModel, *, opens_session: bool, stopped_agent: bool = False) -> Reading | None:
    """None when the person typed no sentence of their own."""
    sentences = typed_sentences(prompt)
    if not sentences:
        return None
    odds = [model.log_odds(terms(sentence.text)) for sentence in sentences]
    best = odds.index(max(odds))
    text = sentences[best].text
    features = Features(
        bias=1.0,
        wording=round(odds[best] / 2, 4),
        standing=float(bool(cues.STANDING.search(text))),
        outright=float(bool(cues.OUTRIGHT_RULE.match(text) and cues.STANDING.search(text))),
        memory=float(bool(cues.MEMORY.search(text))),
        house_way=float(bool(cues.HOUSE_WAY.search(text))),
        preference=float(bool(cues.PREFERENCE.search(text))),
        reproach=float(bool(cues.REPROACH.search(text) or cues.REPETITION.search(text))),
        prohibition=float(bool(cues.PROHIBITION.search(text))),
        for_now=float(bool(cues.FOR_NOW.search(text))),
        question=float(bool(cues.QUESTION.search(text))),
        fragment=float(len(text.encode()) < 18),
        length=round(math.log10(len(sentences)), 4),
        pasted=round(1 - sum(len(sentence.text) for sentence in sentences) / len(prompt.strip()), 4),
        opens_session=float(opens_session),
        stopped_agent=float(stopped_agent),
    )
    return Reading(sentences, best, features)
