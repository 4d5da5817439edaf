"""Describes each sentence of a prompt to the last stage."""

import math
import re
from collections.abc import Mapping, Sequence
from functools import cache, lru_cache
from itertools import pairwise, repeat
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
        return self.bias + sum(map(self.weights.get, terms, repeat(0.0))) * term_value(len(terms))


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


@lru_cache(256)
def terms(sentence: str) -> Sequence[str]:
    """Distinct terms in a fixed order, so that sums over them are the same in every process."""
    stems = [token[:STEM_LENGTH] for token in _tokens(sentence)]
    pairs = [f"{first} {second}" for first, second in pairwise(["^", *stems, "$"])]
    return tuple(dict.fromkeys(stems + pairs))


# In bytes, since a character of Chinese says about as much as three letters.
SHORTEST_FULL_SENTENCE = 18
_DIRECTIVES = ("standing", "house_way", "preference", "reproach", "prohibition", "obligation")
_CUES = {
    "standing": cues.STANDING,
    "instructions_file": cues.INSTRUCTIONS_FILE,
    "remember": cues.REMEMBER,
    "house_way": cues.HOUSE_WAY,
    "preference": cues.PREFERENCE,
    "decision": cues.DECISION,
    "reproach": cues.REPROACH,
    "prohibition": cues.PROHIBITION,
    "obligation": cues.OBLIGATION,
    "reason": cues.REASON,
    "every_case": cues.EVERY_CASE,
    "choice": cues.CHOICE,
    "surroundings": cues.SURROUNDINGS,
    "past_event": cues.PAST_EVENT,
    "thinking_aloud": cues.THINKING_ALOUD,
    "for_now": cues.FOR_NOW,
    "question": cues.QUESTION,
}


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
        (own := _of_sentence(text))._replace(
            wording=round(model.log_odds(terms(text)) / 2, 4),
            scripted=float(dictated and not own.outright),
            negation=negation,
            length=round(math.log10(len(sentences)), 4),
            pasted=pasted,
            opens_session=float(prompt.opens_session),
            stopped_agent=float(prompt.stopped_agent),
            headless=float(prompt.headless),
        )
        for _, text in sentences
    ]


@lru_cache(4096)  # People repeat themselves, which is the point of it all.
def _of_sentence(text: str) -> Features:
    """Those that the cues give. The rest are zero."""
    has = {name: _has(cue, text) for name, cue in _CUES.items()}
    is_directive = any(has[name] for name in _DIRECTIVES)
    # A standing rule about colours or fonts is a house style, but "always show the icon" asks for a feature.
    is_about_looks = cues.ON_SCREEN.search(text) or (not has["standing"] and cues.LOOKS.search(text))
    has |= {
        "bias": 1.0,
        "outright": has["standing"] and (1 - has["question"]) * _has(cues.OUTRIGHT_RULE, text),
        "reproach": has["reproach"] or _has(cues.REPETITION, text),
        "way_of_working": _has(cues.WAY_OF_WORKING, text) if is_directive else 0.0,
        "looks": float(bool(is_about_looks)),
        "points_back": _has(cues.POINTS_BACK, text) * (1 - has["instructions_file"]),
        "fragment": _is_fragment(text),
        "specifics": min(len(cues.SPECIFIC.findall(text)), 3) / 3,
        "report_prose": _is_report_prose(text),
    }
    return Features._make(has.get(name, 0.0) for name in Features._fields)


def _has(cue: re.Pattern[str], text: str) -> float:
    return float(bool(cue.search(text)))


def _is_fragment(text: str) -> float:
    """Too short to teach anything. In a correction, a path only says where to look this time."""
    said = cues.PATH.sub("", text) if cues.CORRECTION.search(text) else text
    return float(len(said.encode()) < SHORTEST_FULL_SENTENCE)


def _is_report_prose(text: str) -> float:
    """Long, polished and impersonal, as a pasted review or manual is and typing seldom is."""
    return float(len(text) > 90 and text[0].isupper() and text.endswith(".") and not cues.PERSONAL.search(text))
