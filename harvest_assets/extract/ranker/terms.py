"""The terms that the word models weigh: a sentence's words, word pairs and grammatical outline."""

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
WORD = re.compile(r"[\u3040-\u30ff\u4e00-\u9fff]|[^\W\u3040-\u30ff\u4e00-\u9fff]+|[?!,:]")
STEM_LENGTH = 6
GRAMMAR_WORDS = frozenset(
    """a about after again all also always am an and any anything are arent as at be because been before being but by
    can cant could did didnt do does doesnt dont each ever every everything everywhere for from had has have here how i
    id if im in instead into is isnt it its just keep let lets like make me more must my need needs never no not now of
    on only or our over please prefer rather should shouldnt since so still stop sure than that thats the them then
    there these they this those to too unless until us use want was we were what when whenever where which why will with
    without wont would yet you your youre ? ! , : _memory _number""".split()  # noqa: SIM905
)


def words(sentence: str) -> list[str]:
    text = sentence.lower().translate(APOSTROPHES)
    for pattern, placeholder in PLACEHOLDERS:
        text = pattern.sub(placeholder, text)
    return WORD.findall(text)


def terms(sentence: str) -> list[str]:
    """Distinct terms in a fixed order, so that sums over them are the same in every process."""
    tokens = words(sentence)
    stems = ["^", *(token[:STEM_LENGTH] for token in tokens), "$"]
    outline = _outline(tokens)
    found = [
        *stems[1:-1],
        *(f"{first} {second}" for first, second in pairwise(stems)),
        *("~" + " ".join(outline[at : at + size]) for size in (2, 3) for at in range(len(outline) - size + 1)),
    ]
    return list(dict.fromkeys(found))


def _outline(tokens: list[str]) -> list[str]:
    """Grammar words with one `*` for each run of others: "we never * the *" reads the same on any subject."""
    outline = ["^"]
    for token in tokens:
        mark = token if token in GRAMMAR_WORDS else "*"
        if mark != outline[-1]:
            outline.append(mark)
    return [*outline, "$"]
