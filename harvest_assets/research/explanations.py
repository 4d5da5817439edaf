"""Finds the sentences that explain a term, in an agent's reply or a document, and weighs them."""

import re
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from markdown_it import MarkdownIt
from markdown_it.token import Token
from markdown_it.tree import SyntaxTreeNode

from harvest_assets.curate.similarity.wording import read_wording
from harvest_assets.extract.ranker.sentences import INLINE_CODE, typed_sentences
from harvest_assets.search.index import telling_words

# The sentences of a Markdown text, without its code blocks, tables, headings and markup.

MARKDOWN = MarkdownIt("commonmark").enable("table")
_FRONT_MATTER = re.compile(r"\A---\n.*?\n---(?=\n)", re.DOTALL)


class ProseSentence(NamedTuple):
    text: str
    line: int  # Where its paragraph starts, from 0.


def prose_sentences(markdown: str) -> Iterator[ProseSentence]:
    text = _FRONT_MATTER.sub(lambda match: "\n" * match[0].count("\n"), markdown.replace("\r\n", "\n"))
    for opening, inline in pairwise(MARKDOWN.parse(text)):
        if opening.type == "paragraph_open" and opening.map:
            for sentence in sentences_of(plain_text(inline)):
                yield ProseSentence(sentence, opening.map[0])


def sentences_of(paragraph: str) -> list[str]:
    return [" ".join(sentence.text.split()) for sentence in typed_sentences(paragraph)]


def plain_text(inline: Token) -> str:
    return "".join(map(_plain, inline.children or ()))


def _plain(token: Token) -> str:
    match token.type:
        case "text" | "html_inline":  # What looks like a tag is mostly a placeholder, as in entire/<hash>.
            return token.content
        case "code_inline":
            return f"`{token.content}`"
        case "softbreak" | "hardbreak":  # Text pasted from a terminal is padded, which reads as a hard break.
            return " "
        case _:
            return ""


# How well a sentence explains a term to a newcomer, judged by its grammar. The cues are English.

_LONGEST_NAME = 4  # In words. A longer term is a question or a description, which no answer repeats whole.
_SHARE_OF_WORDS = 0.6
_SENTENCE_BYTES = range(40, 451)  # In bytes, since a sentence in Chinese has few characters.
PLAIN_MENTION = 0.35
EXPLAINING = 0.78  # About a definition. That the term is the subject is not enough: "The endpoint works".

_CHATTER = re.compile(
    r"""(?-i:\bI\b) | \b(?:let\ me|let's|we'll|you're\ right|want\ me|please|can\ you|could\ you|can\ we)\b
      | [?？]\W*$ | \blines?\ \d | \.\w{1,4}:\d | \b(?=[a-f]*\d)[0-9a-f]{7,40}\b(?![`)]) | \[Harvest's
      | \b(?:step|round|phase|option|attempt|item|tweet)\ \#?\d | \d:\d\d\b | (?-i:\b[A-Z]\d\b)
      | ^(?:wait|got\ it|ok|okay|great|perfect|found\ it|at\ this\ point|summary|takeaway|bottom\ line)\b""",
    re.VERBOSE | re.IGNORECASE,
)
_DEBRIS = re.compile(r"[{}|\\→←✅❌]|:=|==|->|=>|\":|\w\(.{0,80}\);")
_CUES = [
    (re.compile(pattern, re.IGNORECASE), weight)
    for pattern, weight in (
        # What a thing is for, and what becomes of it.
        (r"\b(?:stores?|holds?|contains?|keeps?|tracks?|records?|provides?|represents?|consists?|allows?)\b", 0.12),
        (r"\b(?:used (?:to|for|by|as)|so that|in order to|because|responsible for)\b", 0.08),
        (r"\b(?:is|are) (?:\w+ly )?\w{3,}ed\b", 0.08),
        (r"\b(?:when|whenever|after|once|each|every|per|automatically)\b", 0.06),
        # It leans on the sentence before.
        (r"^(?:this|that|these|those|it|they|so|but|and|also|however|then|now|yes|no|both|instead|here)\b", -0.2),
        # It tells of one task, or of what may be.
        (r"\b(?:we|our|us|my|currently|already|just|actually)\b", -0.15),
        (r"\b(?:now|still|again|yet|no longer|so far|the new)\b", -0.25),
        (r"\bthe (?:next|second|third|last|goal|plan|alternative|failure|reviewer)\b", -0.2),
        (r"\b(?:confirms|properly|correctly)\b", -0.2),
        (r", (?:this|that) \w+s (?:the|an?)\b", -0.15),
        (r"^the X is (?!an?\b|the\b|how\b|what\b|where\b)", -0.15),
        (r"(?-i:\bX) #?\d\b(?!\.\d)", -0.15),  # One of several, as in "worker 2".
        # It passes judgement.
        (r"\b(?:good|bad|wrong|best|worse|worst|useful|interesting|consistent|the right|is right|well|hard)\b", -0.15),
        (r"\b(?:is|are) (?:clean|done|green|ready|fine|gone)\b|\b(?:added|updated|confirmed|verified)\b", -0.2),
        (r"(?:^| - )(?:add|verify|check|update|assert|implement|remove|ensure|make|try)s? ", -0.2),
        (r"\w\.(?:go|py|tsx?|jsx?|rs|java|rb|swift|cpp)\b", -0.1),
        (r"\b(?:was|were|did|didn't|had|wasn't|weren't)\b|^\w{3,}ed\b", -0.15),
        (r"\b(?:wrote|ran|took|gave|got|went|came|saw|broke|became)\b|(?:\beach|,) \w{3,}ed (?:an?|the)\b", -0.2),
        (r"\b(?:would|could|might|maybe|probably|likely|perhaps|seems?|if)\b|n't\b", -0.12),
        (r"\b(?:tests?|(?:un)?tested|fix|fixes|bugs?|issues?|problems?|PR|todo|proposed)\b", -0.12),
        # A fragment, or the lead-in to a list.
        (r"(?<![.!。])$", -0.08),
        (r":$", -0.2),
        (r"(?-i:^[a-z]+\W?\ )", -0.15),
        # An item of a list, under a label that is not the term.
        (r"^(?!(?:an? |the )?X ?[-–—:])(?:[^\s,]+ ){0,5}?[^\s,]+(?:: | [-–—] )", -0.15),
        # Too much at once for a newcomer.
        (r"^.{260}", -0.15),
    )
]


class Subject:
    """A term, as it may be written in a sentence."""

    def __init__(self, term: str) -> None:
        words = re.split(r"[\s_-]+", term.strip("`_- "))
        self.is_name = len(words) <= _LONGEST_NAME and not term.endswith("?")
        self._stems = set() if self.is_name else set(read_wording(term).terms)
        self.needles = sorted(self._stems) or [max((*words[:-1], _singular(words[-1])), key=len).lower()]
        """A text that mentions it holds one of these, in lower case."""
        phrase = r"[\s_-]?".join(map(re.escape, (*words[:-1], _singular(words[-1]))))
        name = rf"`?(?<![a-z0-9_]){phrase}(?:y|ies|e|es|s)?(?![a-z0-9_])(?:\(\))?`?"
        aside = r"(?:\ \([^()]{1,60}\))?"
        self._name = re.compile(name, re.IGNORECASE)
        self._labelled = re.compile(
            rf"(?:(?:finds|lists|shows) )?(?P<name>{name})(?::| [-–—]) (?:these|they|this|it) (?P<rest>(?:is|are) .+)",
            re.IGNORECASE,
        )
        # "The worktree is dirty" tells of one instance, and in "the worktree scope" the term is no subject.
        self._as_subject = re.compile(
            rf"""^(?:(?:a|an|each|every)\ )?{name}{aside}\ (?:is|are|can)\b
              | ^(?:(?:a|an|the|each|every)\ )?{name}{aside}(?:\ (?!is\b)\w+s\b | (?<=s)\ (?!are\b)\w)""",
            re.VERBOSE | re.IGNORECASE,
        )
        self._defined = re.compile(
            rf"""^(?:(?:a|an|the)\ )?{name}{aside}(?:\ (?:is|are)\ (?:an?|the|how|what|where)\b
                   |\ are\ \w+[^\Wsu]s\ (?:that|which|\w+ed)\b
                   |\ (?:means|refers?\ to|stands\ for)\b | (?::|\ [-–—])\ (?:an?|the)\b)
              | {name}\ ?[-–—:,]\ (?:these|they|this|it|which)\ (?:is|are)\b
              | \b(?:called|known\ as)\ (?:an?\ |the\ )?{name}""",
            re.VERBOSE | re.IGNORECASE,
        )

    def is_in(self, sentence: str) -> bool:
        if self._stems:
            return len(self._stems.intersection(read_wording(sentence).terms)) >= _SHARE_OF_WORDS * len(self._stems)
        return bool(self._name.search(sentence))

    def trimmed(self, sentence: str) -> str:
        """The list item "Finds gates - These are checks" says that "Gates are checks". Words are only taken out."""
        item = self._labelled.fullmatch(sentence)
        return f"{item['name'][0].upper()}{item['name'][1:]} {item['rest']}" if item else sentence

    def explained_by(self, sentence: str) -> float:
        """How well the sentence explains the term: from 0, for chatter and code, to 1, for a definition."""
        if len(sentence.encode()) not in _SENTENCE_BYTES or _CHATTER.search(sentence) or _is_debris(sentence):
            return 0
        rest = self._name.sub("X", sentence)  # The term itself may be a cue, as "test runner" is.
        weight = PLAIN_MENTION + sum(weight for cue, weight in _CUES if cue.search(rest))
        weight += 0.45 if self._defined.search(sentence) else 0.22 if self._as_subject.match(sentence) else 0
        prose = INLINE_CODE.sub(lambda code: code[0] if self._name.fullmatch(code[0]) else "", sentence)
        weight -= 0 if self.is_in(prose) else 0.1  # It is only part of some other name.
        return round(max(0, min(weight, 1)), 2)


def _singular(word: str) -> str:
    """The word without any ending that the plural changes."""
    return re.sub(r"(?<=[a-z]{3})(?:ies|es|y|(?<!s)s)$", "", word, flags=re.IGNORECASE)


def _is_debris(sentence: str) -> bool:
    words = INLINE_CODE.sub("", sentence)
    return 2 * len(words) < len(sentence) or "`" in words or bool(_DEBRIS.search(words))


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
_REPLY_CHATTER = re.compile(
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
    """The explanation in a reply.

    It lasts if it is on the question, long enough, and says how things are, not what was or might be done.
    """
    said, dropped = list[str](), 0
    for statement in _statements(reply):
        text = _ASIDE.sub("", statement)
        if _REPLY_CHATTER.search(_own_words(text)):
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
    """The node's text on one line. Empty for what is too long for that."""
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
