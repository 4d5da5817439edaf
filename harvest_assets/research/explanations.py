"""Takes the explanation out of an agent's reply, and weighs whether it lasts. The cues are English."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from markdown_it.tree import SyntaxTreeNode

from harvest_assets.extract.ranker.sentences import INLINE_CODE
from harvest_assets.research.prose import MARKDOWN, plain_text, sentences_of
from harvest_assets.search.words import telling_words

LASTING = 0.6  # The weight from which an explanation is ingested without a verdict.
_LEAST_WORDS = 4
_OPENING = 4  # An answer takes up the question's words within this many statements.
_ENOUGH_CHARS = 450
_LONGEST_CODE = 240
_SHELLS = ("bash", "sh", "shell", "zsh", "console")
_LONGEST_LIST = 900
_LISTS = ("bullet_list", "ordered_list")
# Here the reply turns from how things are to what to do about them.
_TURN = re.compile(
    r"""^(?:(?:do\ you\ )?want\ me|would\ you\ like|shall\ i|should\ (?:i|we)|which\ (?:approach|one|option|do|would)
         |(?-i:A\))|(?:\w+\ )?plan:|if\ you\ want|let\ me\ know|next\ steps?|current\ state|(?:my\ )?recommendation
         |(?:the\ |two\ |three\ |possible\ |fix\ )*(?:options?|fix(?:es)?|ways\ to)\b.{0,40}(?::|$))""",
    re.IGNORECASE | re.VERBOSE,
)
_ASIDE = re.compile(
    r"""^(?:(?:good|great|fair|excellent)\ (?:question|point|catch|call|instinct)[^.!,:—–]*
         |you(?:['’]re|r\ \w+\ is)\ (?:\w+\ )?right|found\ it|got\ it|ha|ah
         |sure|right|exactly|so|ok(?:ay)?|done|perfect)\b(?:\s*[.!,:—–-]+\s*|$)""",
    re.IGNORECASE | re.VERBOSE,
)
_CHATTER = re.compile(
    r"(?-i:\bI\b)|\blet(?: me|['’]s)\b|[?？]\W*$|\[Harvest's|^here['’]s\b[^:]*$|^(?:good|great|excellent|agreed?)\b",
    re.IGNORECASE,
)
_PASSING = re.compile(
    r"""\b(?:currently|right\ now|today|now|yet|so\ far|here|this\ (?:PR|branch|change|session|run|commit)|PRs?
          |your|our|we|would|could|should|might|probably|likely|was|were|did|had|added|fixed|updated|changed|removed
          |bug|gap)\b
      | \b(?=[a-f]*\d)(?=\d*[a-f])[0-9a-f]{7,}\b | \blines?\ \d""",
    re.IGNORECASE | re.VERBOSE,
)
_QUOTED = re.compile(r'"[^"]*"|“[^”]*”')


class Explanation(NamedTuple):
    statements: list[str]  # In the reply's order. Each is a sentence, with the list or command that it leads into.
    weight: float  # From 0 to 1.
    left_out: int = 0  # Statements past the limit.


def read_explanation(question: str, reply: str, most: int) -> Explanation:
    """It lasts if it is on the question, long enough, and says how things are, not what was or might be done."""
    said, dropped = list[str](), 0
    for statement in _statements(reply):
        text = _ASIDE.sub("", statement)
        if _CHATTER.search(_own_words(text)):
            dropped += len(text) if len(said) < most else 0
        elif len(text.split()) >= _LEAST_WORDS or "`" in text:
            said.append(text if text == statement else text[:1].upper() + text[1:])
    said, left_out = said[:most], len(said[most:])
    size = sum(map(len, said))
    if not size:
        return Explanation([], 0)
    lasting = sum(len(text) * max(0, 1 - 60 * len(_PASSING.findall(_own_words(text))) / len(text)) for text in said)
    asked = {word[:5] for word in telling_words(question)}
    answered = len(asked & {word[:5] for word in telling_words(" ".join(said[:_OPENING]))}) / max(len(asked), 1)
    weight = lasting / (size + dropped) * min(size / _ENOUGH_CHARS, 1) * min(0.3 + 2 * answered, 1)
    return Explanation(said, round(weight, 2), left_out)


def _own_words(statement: str) -> str:
    return _QUOTED.sub("X", INLINE_CODE.sub("X", statement))


def _statements(reply: str) -> Iterator[str]:
    lead = ""  # A heading or a sentence that ends in a colon. It goes with what follows, or goes.
    for block in _blocks(reply):
        if block.type in ("heading", "paragraph"):
            text = _text_of(block)
            is_heading = block.type == "heading" or (len(text.split()) <= 10 and text[-1:].isalnum())
            sentences = [f"{text.rstrip(':')}:"] if is_heading else sentences_of(text)
            lead = ""
            for sentence in sentences:
                if _TURN.match(sentence):
                    return
                if sentence.endswith(":") and sentence is sentences[-1]:
                    lead = sentence
                else:
                    yield sentence
            continue
        body = _text_of(block)
        if body and (lead or block.type in _LISTS or (block.type == "fence" and block.info in _SHELLS)):
            yield f"{lead} {body}".strip()
        elif len(lead.split()) > 10:  # It says something, though its code or table is too long to keep.
            yield f"{lead[:-1]}."
        lead = ""


def _blocks(reply: str) -> list[SyntaxTreeNode]:
    """Inline markup is flattened first: emphasis may nest without limit, and the tree is built by recursion."""
    tokens = MARKDOWN.parse(_without_frames(reply))
    flat = [token.copy(content=plain_text(token), children=None) if token.children else token for token in tokens]
    return SyntaxTreeNode(flat).children


def _text_of(node: SyntaxTreeNode) -> str:
    """On one line. Empty for what is too long for that."""
    if node.type == "inline":
        return " ".join(node.content.split())
    if node.type in ("fence", "code_block"):
        lines = [line.strip() for line in node.content.splitlines() if line.strip() and not line.startswith("#")]
        is_short = len(lines) <= (4 if node.info in _SHELLS else 1) and sum(map(len, lines)) <= _LONGEST_CODE
        return "; ".join(f"`{line}`" for line in lines) if is_short else ""
    parts = [text for child in node.children if (text := _text_of(child))]
    if node.type == "ordered_list":
        text = " ".join(f"({number}) {part}" for number, part in enumerate(parts, 1))
    elif node.type in ("bullet_list", "tbody"):
        text = "; ".join(part.rstrip(".;") for part in parts)
    else:
        text = {"tr": " – ", "table": ": "}.get(node.type, " ").join(parts)
    return "" if node.type in (*_LISTS, "table") and len(text) > _LONGEST_LIST else text


def _without_frames(reply: str) -> str:
    """Claude Code's explanatory style draws a line above and below an insight."""
    return re.sub(r"(?m)^`?(?:★ Insight )?─{5,}`?$", "", reply)
