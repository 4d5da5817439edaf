"""Turns a question into the phrases to look for. Whatever is typed stays text, and is never query syntax."""

import re
from collections.abc import Iterator

from harvest_assets.store.errors import HarvestError

LONGEST_QUERY = 2000
_MOST_IN_PHRASE = 8
# Chinese, Japanese and Thai have no spaces, so the index takes each character as a word, with a GAP on either side.
UNSPACED = "\u0e01-\u0e5b\u3041-\u30ff\u3400-\u9fff"
GAP = "\x1f"
_WORD = re.compile(rf"(?:[^\W_{UNSPACED}]|[\u0300-\u036f])+")
_UNSPACED_RUN = re.compile(f"[{UNSPACED}]+")
_CONTRACTION = re.compile(r"(?<=\w)['’](?:s|t|d|m|re|ve|ll)\b")
_FILLER = """
a about after again all also am an and any are aren as at be because been before being but by can could couldn did
didn do does doesn doing don for from get got had has have he her here his how i if in into is isn it its just let me
my no not of ok okay on or our out please she should so some than that the their them then there these they this those
to up us was wasn we were what when where which who why will with would yeah yes you your
ago earlier last previously remember solve solved stuff thing things time
"""
FILLER = frozenset(_FILLER.split())  # Grammar, and the words in which one asks about the past.


def phrases_in(query: str) -> list[str]:
    """Each word that tells something, and each compound such as `--no-verify` whole. Filler only if it is all."""
    if len(query) > LONGEST_QUERY:
        raise HarvestError(f"A search may have {LONGEST_QUERY:,} characters, and this one has {len(query):,}.")
    phrases = list(dict.fromkeys(_phrases(_CONTRACTION.sub("", query.lower()))))
    return [phrase for phrase in phrases if phrase not in FILLER] or phrases


def telling_words(text: str) -> list[str]:
    """The words to search for, without filler and numbers.

    In a script without spaces, two characters count as a word.
    """
    words = _WORD.findall(_CONTRACTION.sub("", text.lower()))
    pairs = [run[at : at + 2] for run in _UNSPACED_RUN.findall(text) for at in range(0, len(run), 2)]
    return [word for word in words if len(word) > 1 and word not in FILLER and not word.isdigit()] + pairs


def quoted(phrase: str) -> str:
    """Quotes a phrase for FTS5. A phrase has only letters, digits and spaces, so it cannot leave its quotes."""
    return f'"{phrase}"'


def with_gaps(text: str) -> str:
    if text.isascii():
        return text
    return _UNSPACED_RUN.sub(lambda run: GAP + GAP.join(run[0]) + GAP, text)


def _phrases(query: str) -> Iterator[str]:
    for typed in query.split():
        words = _WORD.findall(typed)
        if len(words) > 1:
            yield " ".join(words[-_MOST_IN_PHRASE:])
            words = [word for word in words if not word.isdigit()]  # The 168 of an address means nothing alone.
        yield from words
    for run in _UNSPACED_RUN.findall(query):
        yield from (" ".join(run[at : at + 2]) for at in range(max(len(run) - 1, 1)))
