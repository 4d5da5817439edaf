"""Inserts and removes values in JSON text, comments allowed, and touches no other character."""

import json
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

from harvest_assets.deliver.editing.change import EditError, newline_of

Keys = Sequence[str | int]

_STRING = r'"(?:[^"\\]++|\\.)*+"'
# Each first skips all that it can in one match, and last gives up on a string or comment that is never closed.
_COMMENT = re.compile(rf'(?:{_STRING}|[^"/]++)++|(//[^\r\n]*|/\*.*?\*/)|(?:/\*|").*', re.DOTALL)
_TRAILING_COMMA = re.compile(rf'(?:{_STRING}|[^",{{\[]++|[{{\[]\s*+,?|,(?!\s*+[}}\]]))++|(,)|".*', re.DOTALL)
_SPACE = re.compile(r"[ \t\r\n]*")
_DECODER = json.JSONDecoder()


class _Item(NamedTuple):
    key: str | int
    start: int  # Of its key, in an object.
    value: int
    end: int


def parse(text: str) -> Any:
    try:
        return json.loads(_blanked(_TRAILING_COMMA, _blanked(_COMMENT, text)))
    except ValueError as error:
        raise EditError(f"is not valid JSON ({error})") from error
    except RecursionError as error:
        raise EditError("is nested too deeply to read") from error


def insert(text: str, container: Keys, key: str | None, value: object) -> str:
    """Adds a last member to the object at `container`, or with no key, a last item to the array there."""
    bare = _blanked(_COMMENT, text)
    start, items, close = _container(bare, container)
    newline, step = newline_of(text), _indent_step(bare)
    place = len(text[:close].rstrip())  # After any comment, which so stays with what it describes.
    label = "" if key is None else f"{json.dumps(key)}: "
    if items and "\n" not in text[start:close]:
        addition = f" {label}{json.dumps(value)}"
    else:
        outer = _indent_at(bare, start)
        indent = _indent_at(bare, items[-1].start) if items else outer + step
        addition = f"\n{label}{json.dumps(value, indent=step)}".replace("\n", newline + indent)
        addition += "" if items else newline + outer
    if not items:
        return text[:place] + addition + text[place:]
    last = items[-1].end
    if "," in bare[last:close]:
        return f"{text[:place]}{addition},{text[place:]}"
    return f"{text[:last]},{text[last:place]}{addition}{text[place:]}"


def remove(text: str, keys: Keys) -> str:
    bare = _blanked(_COMMENT, text)
    start, items, close = _container(bare, keys[:-1])
    index = _index_of(items, keys[-1])
    first, end = len(text[: items[index].start].rstrip()), items[index].end
    comma = _skip(bare, end)
    rest = text[end:] if comma == close else text[end:comma].rstrip(" \t") + text[comma + 1 :]
    ends_a_comment = _ends_in_line_comment(text[start:first])
    closing = newline_of(text) + _indent_at(bare, start)
    if len(items) == 1 and rest.startswith(closing):
        rest = rest[len(closing) :]
    if ends_a_comment and not rest.lstrip(" \t").startswith(("\r", "\n")):
        rest = closing + rest
    if index and comma == close:
        earlier = _skip(bare, items[index - 1].end)
        return text[:earlier] + text[earlier + 1 : first] + rest
    return text[:first] + rest


def replace(text: str, keys: Keys, value: str) -> str:
    _, items, _ = _container(_blanked(_COMMENT, text), keys[:-1])
    item = items[_index_of(items, keys[-1])]
    return text[: item.value] + json.dumps(value, ensure_ascii=False) + text[item.end :]


def _blanked(pattern: re.Pattern[str], text: str) -> str:
    """Spaces in place of the pattern's group, so that offsets and line numbers hold."""
    return pattern.sub(lambda match: re.sub(r"[^\r\n]", " ", match[1]) if match[1] else match[0], text)


def _ends_in_line_comment(text: str) -> bool:
    return any(match.end() == len(text) and match[0].startswith("//") for match in _COMMENT.finditer(text))


def _container(bare: str, keys: Keys) -> tuple[int, list[_Item], int]:
    """Where it opens, what it holds and where it closes."""
    strict = _blanked(_TRAILING_COMMA, bare)
    start = _skip(strict, 0)
    for key in keys:
        items, _ = _items(strict, start)
        start = items[_index_of(items, key)].value
    return start, *_items(strict, start)


def _items(strict: str, start: int) -> tuple[list[_Item], int]:
    items: list[_Item] = []
    position = _skip(strict, start + 1)
    while strict[position] not in "}]":
        key, value = len(items), position
        if strict[start] == "{":
            key, colon = _DECODER.raw_decode(strict, position)
            value = _skip(strict, _skip(strict, colon) + 1)
        end = _DECODER.raw_decode(strict, value)[1]
        items.append(_Item(key, position, value, end))
        position = _skip(strict, end)
        position = _skip(strict, position + (strict[position] == ","))
    return items, position


def _index_of(items: list[_Item], key: str | int) -> int:
    """The position of a key. Of a repeated key, the last one counts."""
    return max(index for index, item in enumerate(items) if item.key == key)


def _skip(text: str, position: int) -> int:
    space = _SPACE.match(text, position)
    return space.end() if space else position


def _indent_at(text: str, position: int) -> str:
    line = text[text.rfind("\n", 0, position) + 1 : position]
    return line[: len(line) - len(line.lstrip(" \t"))]


def _indent_step(bare: str) -> str:
    first = re.search(r'^([ \t]+)"', bare, re.MULTILINE)
    return first[1] if first else "  "
