"""Describes each sentence of a prompt to the last stage."""

import math
import re
from collections.abc import Mapping, Sequence
from functools import cache
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import msgspec

from harvest_assets.extract.ranker import cues
from harvest_assets.extract.ranker.sentences import Sentence

# The ranker's learned numbers, read on first use. `data/ranker/rebuild.py` writes them.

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


# The terms that the word models weigh: a sentence's words and word pairs.

# Each project has its own paths and names. Only the fact that one was mentioned carries over to the next.
PLACEHOLDERS = (
    (re.compile(r"\b(?:claude|agents?|gemini)[. ]md\b|\.cursorrules|\bcopilot-instructions(?:\.md)?"), " _memory "),
    (re.compile(r"https?://\S+"), " _url "),
    (re.compile(r"`[^`]+`"), " _code "),
    (re.compile(r"(?<!\S)(?=\S*\w[/_.(]\w)\S*\w"), " _code "),
    (re.compile(r"\b\d+\b"), " _number "),
)
APOSTROPHES = str.maketrans("", "", "'’´")
# Chinese and Japanese have no spaces, so each character counts as a word.
WORD = re.compile(r"[\u3040-\u30ff\u4e00-\u9fff]|[^\W\u3040-\u30ff\u4e00-\u9fff]+")
WORD_OR_MARK = re.compile(WORD.pattern + r"|[?!,:]")
STEM_LENGTH = 6


def _tokens(sentence: str) -> list[str]:
    text = sentence.lower().translate(APOSTROPHES)
    for pattern, placeholder in PLACEHOLDERS:
        text = pattern.sub(placeholder, text)
    return WORD_OR_MARK.findall(text)


def terms(sentence: str) -> list[str]:
    """Distinct terms in a fixed order, so that sums over them are the same in every process."""
    stems = [token[:STEM_LENGTH] for token in _tokens(sentence)]
    pairs = [f"{first} {second}" for first, second in pairwise(["^", *stems, "$"])]
    return list(dict.fromkeys(stems + pairs))


# In bytes, since a character of Chinese says about as much as three letters.
SHORTEST_FULL_SENTENCE = 18
DIRECTIVES = (cues.STANDING, cues.HOUSE_WAY, cues.PREFERENCE, cues.REPROACH, cues.PROHIBITION, cues.OBLIGATION)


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
    way_of_working: float
    every_case: float
    choice: float
    surroundings: float
    looks: float
    past_event: float
    thinking_aloud: float
    points_back: float
    for_now: float
    question: float
    fragment: float
    specifics: float
    report_prose: float
    scripted: float
    negation: float
    length: float
    pasted: float
    opens_session: float
    stopped_agent: float
    headless: float


class Prompt(NamedTuple):
    text: str
    before: str = ""  # The agent's last message.
    opens_session: bool = False
    stopped_agent: bool = False  # The agent was in the middle of its work.
    headless: bool = False  # A script ran the agent.


def describe(prompt: Prompt, sentences: list[Sentence], model: WordModel) -> list[Features]:
    """The features of each typed sentence. The last six are the whole prompt's, and the same for all."""
    typed = " ".join(sentence.text for sentence in sentences)
    dictated = bool(cues.DICTATED.search(typed))
    negation = _has(cues.NEGATION, typed)
    pasted = round(max(0.0, 1 - len(typed) / max(len(prompt.text.strip()), 1)), 4)
    return [
        Features(
            bias=1.0,
            wording=round(model.log_odds(terms(text)) / 2, 4),
            standing=_has(cues.STANDING, text),
            outright=_is_outright(text),
            instructions_file=_has(cues.INSTRUCTIONS_FILE, text),
            remember=_has(cues.REMEMBER, text),
            house_way=_has(cues.HOUSE_WAY, text),
            preference=_has(cues.PREFERENCE, text),
            decision=_has(cues.DECISION, text),
            reproach=_has(cues.REPROACH, text) or _has(cues.REPETITION, text),
            prohibition=_has(cues.PROHIBITION, text),
            obligation=_has(cues.OBLIGATION, text),
            reason=_has(cues.REASON, text),
            way_of_working=_has(cues.WAY_OF_WORKING, text) * _is_directive(text),
            every_case=_has(cues.EVERY_CASE, text),
            choice=_has(cues.CHOICE, text),
            surroundings=_has(cues.SURROUNDINGS, text),
            looks=_is_about_looks(text),
            past_event=_has(cues.PAST_EVENT, text),
            thinking_aloud=_has(cues.THINKING_ALOUD, text),
            points_back=_has(cues.POINTS_BACK, text) * (1 - _has(cues.INSTRUCTIONS_FILE, text)),
            for_now=_has(cues.FOR_NOW, text),
            question=_has(cues.QUESTION, text),
            fragment=_is_fragment(text),
            specifics=min(len(cues.SPECIFIC.findall(text)), 3) / 3,
            report_prose=_is_report_prose(text),
            scripted=float(dictated and not _is_outright(text)),
            negation=negation,
            length=round(math.log10(len(sentences)), 4),
            pasted=pasted,
            opens_session=float(prompt.opens_session),
            stopped_agent=float(prompt.stopped_agent),
            headless=float(prompt.headless),
        )
        for _, text in sentences
    ]


def _has(cue: re.Pattern[str], text: str) -> float:
    return float(bool(cue.search(text)))


def _is_outright(text: str) -> float:
    return _has(cues.OUTRIGHT_RULE, text) * _has(cues.STANDING, text) * (1 - _has(cues.QUESTION, text))


def _is_directive(text: str) -> float:
    return float(any(cue.search(text) for cue in DIRECTIVES))


def _is_about_looks(text: str) -> float:
    """A standing rule about colours or fonts is a house style, but "always show the icon" asks for a feature."""
    return float(bool(cues.ON_SCREEN.search(text) or (cues.LOOKS.search(text) and not cues.STANDING.search(text))))


def _is_fragment(text: str) -> float:
    """Too short to teach anything. In a correction, a path only says where to look this time."""
    said = cues.PATH.sub("", text) if cues.CORRECTION.search(text) else text
    return float(len(said.encode()) < SHORTEST_FULL_SENTENCE)


def _is_report_prose(text: str) -> float:
    """Long, polished and impersonal, as a pasted review or manual is and typing seldom is."""
    return float(len(text) > 90 and text[0].isupper() and text.endswith(".") and not cues.PERSONAL.search(text))
