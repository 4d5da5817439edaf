"""Describes each sentence of a prompt to the last stage."""

import math
import re
from typing import NamedTuple

from harvest_assets.extract.ranker import cues
from harvest_assets.extract.ranker.sentences import Sentence
from harvest_assets.extract.ranker.terms import terms
from harvest_assets.extract.ranker.weights import WordModel

# In bytes, since a character of Chinese says about as much as three letters.
SHORTEST_FULL_SENTENCE = 18


class Features(NamedTuple):
    """The last stage's inputs. Each is 0 or 1, or varies on about that scale."""

    bias: float
    wording: float  # Half the word model's log odds.
    standing: float
    outright: float
    instructions_file: float
    remember: float
    house_way: float
    preference: float
    decision: float
    reproach: float
    prohibition: float
    obligation: float
    reason: float
    for_now: float
    question: float
    fragment: float
    specifics: float
    report_prose: float
    negation: float
    length: float
    pasted: float
    opens_session: float
    stopped_agent: float


class Prompt(NamedTuple):
    text: str
    before: str = ""  # The agent's last message.
    opens_session: bool = False
    stopped_agent: bool = False  # The agent was in the middle of its work.


def describe(prompt: Prompt, sentences: list[Sentence], model: WordModel) -> list[Features]:
    """The features of each typed sentence. The last five are the whole prompt's, and the same for all."""
    typed = " ".join(sentence.text for sentence in sentences)
    negation = _has(cues.NEGATION, typed)
    pasted = round(max(0.0, 1 - len(typed) / max(len(prompt.text.strip()), 1)), 4)
    return [
        Features(
            bias=1.0,
            wording=round(model.log_odds(terms(text)) / 2, 4),
            standing=_has(cues.STANDING, text),
            outright=_has(cues.OUTRIGHT_RULE, text) * _has(cues.STANDING, text) * (1 - _has(cues.QUESTION, text)),
            instructions_file=_has(cues.INSTRUCTIONS_FILE, text),
            remember=_has(cues.REMEMBER, text),
            house_way=_has(cues.HOUSE_WAY, text),
            preference=_has(cues.PREFERENCE, text),
            decision=_has(cues.DECISION, text),
            reproach=_has(cues.REPROACH, text) or _has(cues.REPETITION, text),
            prohibition=_has(cues.PROHIBITION, text),
            obligation=_has(cues.OBLIGATION, text),
            reason=_has(cues.REASON, text),
            for_now=_has(cues.FOR_NOW, text),
            question=_has(cues.QUESTION, text),
            fragment=float(len(text.encode()) < SHORTEST_FULL_SENTENCE),
            specifics=min(len(cues.SPECIFIC.findall(text)), 3) / 3,
            report_prose=_is_report_prose(text),
            negation=negation,
            length=round(math.log10(len(sentences)), 4),
            pasted=pasted,
            opens_session=float(prompt.opens_session),
            stopped_agent=float(prompt.stopped_agent),
        )
        for _, text in sentences
    ]


def _has(cue: re.Pattern[str], text: str) -> float:
    return float(bool(cue.search(text)))


def _is_report_prose(text: str) -> float:
    """Long, polished and impersonal, as a pasted review or manual is and typing seldom is."""
    return float(len(text) > 90 and text[0].isupper() and text.endswith(".") and not cues.PERSONAL.search(text))
