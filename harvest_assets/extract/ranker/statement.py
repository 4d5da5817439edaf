"""Words a lesson for review, and judges whether those words are enough on their own."""

from typing import NamedTuple

from harvest_assets.extract.ranker import cues
from harvest_assets.extract.ranker.reading import Reading

LONGEST_STATEMENT = 300
LONGEST_OUTRIGHT_RULE = 200


class Statement(NamedTuple):
    text: str
    quote: str  # A substring of the prompt.
    standalone: bool


def state_lesson(prompt: str, reading: Reading) -> Statement:
    """The best sentence, after the one before it when it points back there."""
    sentence = reading.sentences[reading.best]
    start = sentence.start
    if reading.best and _points_back(sentence.text):
        previous = reading.sentences[reading.best - 1]
        if sentence.end - previous.start <= LONGEST_STATEMENT and not prompt[previous.end : start].strip():
            start = previous.start
    quote = prompt[start : sentence.end]
    text = _without_filler(" ".join(quote.split()))
    return Statement(text, quote, standalone=not (_points_back(sentence.text) or reading.features.question))


def is_outright_rule(statement: Statement, reading: Reading) -> bool:
    """A short message that lays down a rule in so many words, with nothing that ties it to the work in hand."""
    return (
        statement.standalone
        and len(statement.text) <= LONGEST_OUTRIGHT_RULE
        and len(reading.sentences) <= 3
        and reading.features.pasted < 0.2
        and bool(reading.features.outright)
        and not any(cues.FOR_NOW.search(sentence.text) for sentence in reading.sentences)
    )


def _points_back(sentence: str) -> bool:
    return bool(cues.POINTS_BACK.search(_without_filler(sentence)))


def _without_filler(text: str) -> str:
    filler = cues.FILLER.match(text)
    return text[filler.end() :] if filler else text
