"""Words a lesson for review, and judges whether those words are enough on their own."""

import re
from typing import NamedTuple

from harvest_assets.extract.ranker import cues
from harvest_assets.extract.ranker.cues import TOOL_NAMES
from harvest_assets.extract.ranker.scoring import Reading
from harvest_assets.extract.ranker.sentences import Sentence

LONGEST_JOINED_STATEMENT = 300
LONGEST_OUTRIGHT_RULE = 200
MOST_PASTED_BESIDE_A_RULE = 0.2
# A command, path or identifier is another one once it has a capital.
PLAIN_WORD = re.compile(rf"(?!(?:git|{TOOL_NAMES})\b)[a-z'’]+[,:]? ")


class Statement(NamedTuple):
    text: str
    quote: str  # A substring of the prompt.
    positions: range  # The sentences that it holds.
    standalone: bool


def state_lesson(prompt: str, reading: Reading) -> Statement:
    """The sentence, with the one before if it points back there, and the one after if that follows on."""
    sentences = reading.sentences
    first = last = reading.position
    points_back = bool(cues.POINTS_BACK.search(_without_preamble(sentences[first].text)))
    can_open = first > 0 and not cues.AFTERTHOUGHT.search(sentences[first - 1].text)
    if points_back and can_open and _can_join(prompt, sentences[first - 1], sentences[first]):
        first -= 1
    elif (
        last + 1 < len(sentences)
        and cues.FOLLOWS_ON.search(sentences[last + 1].text)
        and _can_join(prompt, sentences[last], sentences[last + 1])
    ):
        last += 1
    quote = prompt[sentences[first].start : sentences[last].end]
    text = _without_preamble(" ".join(quote.split()))
    return Statement(text, quote, range(first, last + 1), standalone=not (points_back or reading.features.question))


def is_outright_rule(statement: Statement, reading: Reading) -> bool:
    """A short message that lays down a rule in so many words, with nothing that ties it to the work in hand."""
    opening = cues.OUTRIGHT_RULE.match(statement.text)
    if not (opening and reading.features.outright):
        return False
    # Beside a task, "never touch the tests" may hold for that task only. "From now on" leaves no such doubt.
    is_whole_message = all(
        at in statement.positions or cues.PREAMBLE.fullmatch(f"{sentence.text} ")
        for at, sentence in enumerate(reading.sentences)
    )
    is_dated_aside = bool(opening["dated"]) and len(reading.sentences) <= 3
    return (
        (is_whole_message or is_dated_aside)
        and reading.features.pasted < MOST_PASTED_BESIDE_A_RULE
        and statement.standalone
        and len(statement.text) <= LONGEST_OUTRIGHT_RULE
        and not any(cues.FOR_NOW.search(sentence.text) for sentence in reading.sentences)
    )


def _can_join(prompt: str, first: Sentence, second: Sentence) -> bool:
    """Whether two sentences are neighbours on one line, and short enough to read at a glance."""
    return second.end - first.start <= LONGEST_JOINED_STATEMENT and not prompt[first.end : second.start].strip(" ")


def _without_preamble(text: str) -> str:
    preamble = cues.PREAMBLE.match(text)
    if not preamble:
        return text
    rest = text[preamble.end() :]
    return rest[0].upper() + rest[1:] if PLAIN_WORD.match(rest) else rest
