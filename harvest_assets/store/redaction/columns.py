"""Tables, where a column's heading is the telling name: CSV, Markdown, and what database shells print."""

import re
from collections.abc import Iterator

from harvest_assets.store.redaction.rule import Rule, Span, compiled
from harvest_assets.store.redaction.values import is_key, is_password

_NAME = r'(?i:pass(?:word|wd)?|pwd|secret|token|(?:api|access)[ _]?key)[ "*]*'
_HEADING = rf'[ "*]*(?:\w+[ _])?{_NAME}'
_HEADER = rf"[|,;\t]{_HEADING}(?:[|,;\t]|\r?\n)|(?:^|\n){_HEADING}[|,;\t]"
_RULING = re.compile(rb"[-+|=: \r]+")


def _find(data: bytes) -> Iterator[Span]:
    position = 0
    while found := compiled(_HEADER).search(data, position):
        middle = (found.start() + found.end()) // 2
        start, position = data.rfind(b"\n", 0, middle) + 1, data.find(b"\n", middle) + 1
        if not position:
            return
        delimiter = re.findall(rb"[|,;\t]", data[found.start() : found.end()])[0]
        headings = data[start:position].rstrip(b"\r\n").split(delimiter)
        columns = [index for index, cell in enumerate(headings) if compiled(_HEADING).fullmatch(cell)]
        while columns and position < len(data):
            end = data.find(b"\n", position) + 1 or len(data)
            cells = data[position:end].split(delimiter)
            if len(cells) == len(headings):
                yield from _in_row(cells, columns, position)
            elif not _RULING.fullmatch(data[position:end].rstrip(b"\n")):
                break
            position = end


def _in_row(cells: list[bytes], columns: list[int], position: int) -> Iterator[Span]:
    for index, cell in enumerate(cells):
        value = cell.strip(b' "`\r\n') if index in columns else b""
        if b" " not in value and (is_password(value.decode(), strong=False) or is_key(value.decode(), hashes=True)):
            yield Span(0, len(value), "secret").shifted(position + cell.index(value))
        position += len(cell) + 1


RULES = (Rule(rf"{_NAME}[|,;\t\r\n]", _find),)
