"""The terms that the word models weigh: a sentence's words and word pairs."""

import re
from itertools import pairwise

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
