"""Adds a block to the end of a Markdown or TOML text, and takes it out again."""

import re
import tomllib
from collections.abc import Mapping
from typing import Any

import tomlkit

from harvest_assets.deliver.editing.change import EditError, newline_of
from harvest_assets.store.own_output import BEGIN, END, marked

# Adds a last paragraph to a text, and takes one out with the blank line that came with it.


def appended(text: str, paragraph: str) -> str:
    """The text's own ending moves behind the paragraph, so a file without a last newline stays without one."""
    newline = newline_of(text)
    lines = paragraph.replace("\n", newline)
    if not text:
        return lines + newline
    end = len(text) - (2 if text.endswith("\r\n") else text.endswith("\n"))
    return text[:end] + 2 * newline + lines + text[end:]


def without_span(text: str, start: int, end: int) -> str:
    if not start:
        return re.sub(r"\A\r?\n", "", text[end:])
    gap = re.search(r"(?:\r?\n){0,2}\Z", text[max(start - 4, 0) : start])
    return text[: start - len(gap[0] if gap else "")] + text[end:]


# Harvest's marked block in a Markdown file.

_LANDMARK = re.compile(
    r"^(?: {0,3}(?P<fence>`{3,}(?=[^`\n]*$)|~{3,})(?P<info>.*)|[ \t]*(?P<marker><!--[ \t]*harvest:[^\r\n]*))",
    re.MULTILINE,
)


def has_block(text: str) -> bool:
    return _span(text) is not None


def with_block(text: str, body: str) -> str:
    if span := _span(text):
        return text[: span[0]] + marked(body).replace("\n", newline_of(text)) + text[span[1] :]
    if not has_block(edited := appended(text, marked(body))):
        raise EditError("ends inside a code fence that is never closed")
    return edited


def without_block(text: str) -> str:
    span = _span(text)
    return without_span(text, *span) if span else text


def _span(text: str) -> tuple[int, int] | None:
    markers = _markers(text)
    if not markers:
        return None
    if [marker["marker"].rstrip() for marker in markers] != [BEGIN, END]:
        line = text.count("\n", 0, markers[0].start()) + 1
        raise EditError(f"has damaged markers from line {line}: it needs one {BEGIN}, then one {END}")
    if re.search(r"^<{7} ", text, re.MULTILINE) and re.search(r"^>{7} ", text, re.MULTILINE):
        raise EditError("holds an unresolved merge conflict")
    return markers[0].start("marker"), markers[1].start("marker") + len(END)


def _markers(text: str) -> list[re.Match[str]]:
    """The block's markers. Those inside a code fence are somebody's example."""
    markers, open_fence = [], ""
    for found in _LANDMARK.finditer(text):
        if open_fence:
            closes = (found["fence"] or "").startswith(open_fence) and not found["info"].strip()
            open_fence = "" if closes else open_fence
        elif found["fence"]:
            open_fence = found["fence"]
        else:
            markers.append(found)
    return markers


# Appends a table to TOML text and takes it out again.
#
# It works on lines, because tomlkit drops the comments between a deleted table and the next one.


def parse(text: str) -> dict[str, Any]:
    try:
        return tomllib.loads(text, parse_float=str)  # As a float, `nan` would differ from itself.
    except tomllib.TOMLDecodeError as error:
        raise EditError(f"is not valid TOML ({error})") from error
    except RecursionError as error:
        raise EditError("is nested too deeply to read") from error


def add_table(text: str, parent: str, name: str, values: Mapping[str, object]) -> str:
    lines = [f"{key} = {_spelt(value)}" for key, value in values.items()]
    edited = appended(text, "\n".join([f"[{parent}.{name}]", *lines]))
    try:
        parse(edited)
    except EditError as error:
        raise EditError(f"sets `{parent}` inline, so no table can be added. Write it as [{parent}.NAME]") from error
    return edited


def remove_table(text: str, parent: str, name: str) -> str:
    """Removes a table with its subtables. Comments after its last value belong to what follows, and stay."""
    key = r"""[ \t]*["']?{}["']?[ \t]*"""
    header = rf"^[ \t]*\[{key.format(parent)}\.{key.format(name)}[\].][^\r\n]*"
    values = r"(?:(?:\r?\n[ \t]*(?:#[^\r\n]*)?)*\r?\n[ \t]*[^\s#\[][^\r\n]*)*"
    edited = text
    for table in reversed(list(re.finditer(header + values, text, re.MULTILINE))):
        edited = without_span(edited, *table.span())
    expected = parse(text)
    del expected[parent][name]
    if {parent: {}} | parse(edited) != expected:
        raise EditError(f"has `{parent}.{name}` in a form that Harvest did not write. Remove it by hand")
    return edited


def _spelt(value: object) -> str:
    if not isinstance(value, dict):
        return tomlkit.item(value).as_string()
    table = tomlkit.inline_table()
    table.update(value)
    return table.as_string()
