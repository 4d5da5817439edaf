"""Reads an instruction file into what it states: its paragraphs, list items, table rows and lines of shell."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from markdown_it import MarkdownIt
from markdown_it.token import Token

from harvest_assets.curate.rule_files import FRONTMATTER, RuleFile
from harvest_assets.store.own_output import BEGIN, END

Form = Literal["prose", "heading", "row", "shell"]
_SHELLS = ("", "bash", "sh", "shell", "zsh", "console", "powershell")
_MARKER = re.compile(r"(?:\s*(?:>|(?:[-*+]|\d+[.)]|#{1,6})(?=\s)|\[[ xX]\](?=\s)))*\s*")
_SENTENCE_END = re.compile(r"(?:(?<=[.!?])|(?<=[.!?]\*\*))(?<!e\.g\.)(?<!i\.e\.)\s+(?=[A-Z`*])|(?<=[。！？])")
_COMMENT = re.compile(r"<!--.*?(?:-->|\Z)", re.DOTALL)
_TAG = re.compile(r"</?[A-Za-z][^<>]*>")
_DECORATION = re.compile(r"\*\*|\\(?=[^\w\s])")


@dataclass(frozen=True)
class Statement:
    path: Path
    line: int  # Its first, from 1.
    lines: tuple[str, ...]  # As they stand in the file.
    form: Form
    lead_in: str = ""  # The heading above it, and the sentence that opens its list or code block.
    exported: bool = False  # It stands in Harvest's own block, so no person wrote it.

    @property
    def place(self) -> str:
        return f"{self.path}:{self.line}"

    @property
    def marker(self) -> str:
        """The statement's indent and bullet."""
        return self._marker_of(self.lines[0])

    @property
    def source(self) -> str:
        """The statement's Markdown on one line, without the marker."""
        return " ".join(line.removeprefix(self._marker_of(line)).strip() for line in self.lines)

    @property
    def text(self) -> str:
        return as_read(self.source)

    @property
    def wordings(self) -> list[str]:
        """The whole statement, and each of its sentences."""
        return list(dict.fromkeys([self.text, *map(as_read, sentences(self.source))]))

    def _marker_of(self, line: str) -> str:
        if self.form == "shell":
            return line[: len(line) - len(line.lstrip())]
        return found[0] if (found := _MARKER.match(line)) else ""


def sentences(text: str) -> list[str]:
    return [sentence for sentence in _SENTENCE_END.split(text) if sentence]


def as_read(markdown: str) -> str:
    return " ".join(_DECORATION.sub("", markdown).split())


def statements_in(file: RuleFile) -> list[Statement]:
    text = FRONTMATTER.sub(_blanked, file.text)
    lines, found = text.split("\n"), list[Statement]()
    heading, opening, exported = "", "", False
    for token in MarkdownIt().enable("table").disable("inline").parse(text):
        if token.type == "html_block" and token.content.lstrip().startswith((BEGIN, END)):
            exported = token.content.lstrip().startswith(BEGIN)
        for form, start, end in _spans(token):
            statement = Statement(file.path, start + 1, tuple(lines[start:end]), form, f"{heading} {opening}", exported)
            found += [statement] if statement.text else []
            if form == "heading":
                heading, opening = statement.text, ""
            elif form == "prose" and not statement.marker.strip():
                opening = statement.text if statement.text.endswith(":") else ""
    return found


def _spans(token: Token) -> Iterator[tuple[Form, int, int]]:
    start, end = token.map or (0, 0)
    match token.type:
        case "paragraph_open":
            yield "prose", start, end
        case "heading_open":
            yield "heading", start, start + 1
        case "tr_open":
            yield "row", start, end
        case "fence" if token.info.strip().lower() in _SHELLS:
            yield from (("shell", line, line + 1) for line in range(start + 1, start + 1 + token.content.count("\n")))
        case "html_block":  # People wrap rules in tags such as <important>.
            for line, words in enumerate(_COMMENT.sub(_blanked, token.content).split("\n"), start):
                if _TAG.sub("", words).strip():
                    yield "prose", line, line + 1


def _blanked(found: re.Match[str]) -> str:
    return "\n" * found[0].count("\n")
