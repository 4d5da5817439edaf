"""The sentences of a Markdown text, without its code blocks, tables, headings and markup."""

import re
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from markdown_it import MarkdownIt
from markdown_it.token import Token

from harvest_assets.extract.ranker.sentences import typed_sentences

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
