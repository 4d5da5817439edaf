"""Edits to an instruction file, as functions from its text to its new text."""

import re
from collections.abc import Mapping, Sequence

from harvest_assets.curate.rule_files import RuleFile
from harvest_assets.curate.statements import Statement, statements_in
from harvest_assets.store.errors import HarvestError

HEADING = "## Rules from earlier sessions"
_LINE = re.compile(r"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+")


def with_replacements(text: str, replacements: Mapping[Statement, str]) -> str:
    """Each statement keeps its bullet and gets the new words, or goes if they are empty. No other byte changes."""
    lines = _LINE.findall(text)
    for statement in sorted(replacements, key=lambda statement: -statement.line):
        span = slice(statement.line - 1, statement.line - 1 + len(statement.lines))
        if list(map(_comparable, lines[span])) != list(map(_comparable, statement.lines)):
            raise HarvestError(f"{statement.place} has changed since the audit read it, so nothing was written.")
        words, last = " ".join(replacements[statement].split()), lines[span][-1]
        lines[span] = [statement.marker + words + last[len(last.rstrip("\r\n")) :]] if words else []
    return "".join(lines)


def end_of_own_section(file: RuleFile) -> int | None:
    """The last line of the section that earlier audits added to, if the file has it."""
    end = None
    for statement in statements_in(file):
        if end and (statement.form != "prose" or statement.exported):
            break
        if end or (statement.form == "heading" and statement.lines[0].strip() == HEADING):
            end = statement.line + len(statement.lines) - 1
    return end


def with_lines_after(text: str, line: int, added: Sequence[str], newline: str) -> str:
    lines = _LINE.findall(text)
    last = lines[line - 1].rstrip("\r\n")
    lines[line - 1] = newline.join([last, *added]) + lines[line - 1][len(last) :]
    return "".join(lines)


def _comparable(line: str) -> str:
    """The audit reads a byte of a legacy encoding as a replacement character, and an edit passes it through."""
    return line.rstrip("\r\n").encode("utf-8", "surrogateescape").decode("utf-8", "replace")
