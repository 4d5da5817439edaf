"""Harvest's marked block in a Markdown file."""

import re

from harvest_assets.deliver.editing.change import EditError, newline_of
from harvest_assets.deliver.editing.paragraphs import appended, without_span
from harvest_assets.store.own_output import BEGIN, END, marked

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
    """Those inside a code fence are somebody's example."""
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
