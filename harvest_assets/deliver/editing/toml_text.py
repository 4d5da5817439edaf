"""Appends a table to TOML text and takes it out again.

It works on lines, because tomlkit drops the comments between a deleted table and the next one.
"""

import re
import tomllib
from collections.abc import Mapping
from typing import Any

import tomlkit

from harvest_assets.deliver.editing.change import EditError
from harvest_assets.deliver.editing.paragraphs import appended, without_span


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
    """With its subtables. Comments after its last value belong to what follows, and stay."""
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
