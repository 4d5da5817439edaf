"""Declares one setting, and reads and checks its value."""

import re
import sys
import tomllib
from collections.abc import Callable
from contextlib import suppress
from copy import copy
from dataclasses import Field, field
from pathlib import Path
from typing import Annotated, Any, TypeVar, get_origin

import msgspec

from harvest_assets.store.errors import HarvestError

T = TypeVar("T")
Amount = Annotated[float, msgspec.Meta(ge=0, le=10**9)]  # The upper bound keeps out `inf`.
Count = Annotated[int, msgspec.Meta(ge=0, le=sys.maxsize)]

_SWITCHES = {"yes": True, "on": True, "no": False, "off": False}
_TYPE_WORDS = {
    "float": "a number",
    "int": "a whole number",
    "bool": "true or false",
    "str": "text",
    "array": "a list",
    "object": "a table",
}


def setting(default: T, doc: str, check: Callable[[Any], Any] | None = None, **limits: Any) -> T:
    """`limits` are those of `msgspec.Meta`. `check` returns the value to use, or raises `ValueError`."""
    return field(default_factory=lambda: copy(default), metadata={"doc": doc, "check": check, "limits": limits})


def from_text(setting: Field[Any], text: str) -> object:
    """A value as it is typed in a command or a variable. What does not fit is left for `checked` to refuse."""
    if setting.type in (str, Path | None):
        return text
    if setting.type is bool:
        return _SWITCHES.get(text.lower(), text)
    if (container := get_origin(setting.type)) in (list, dict):
        with suppress(tomllib.TOMLDecodeError, RecursionError):
            if isinstance(value := tomllib.loads(f"value = {text}")["value"], container):
                return value
        return text
    with suppress(ValueError):
        return float(text)
    return text


def checked(key: str, setting: Field[Any], value: object) -> Any:
    limits, check = setting.metadata["limits"], setting.metadata["check"]
    kind = Annotated[setting.type, msgspec.Meta(**limits)] if limits else setting.type
    try:
        value = msgspec.convert(value, kind, strict=False, dec_hook=lambda _, path: Path(path))
        if value is None:  # msgspec reads the word `null` so, which would lift a cap.
            raise ValueError("to have none, unset it")
        return check(value) if check else value
    except msgspec.ValidationError as error:
        reason = re.sub(r"`(\w+)(?: \| null)?`", lambda kind: _TYPE_WORDS.get(kind[1], kind[1]), str(error))
        raise HarvestError(f"Bad value for {key}: {reason.replace('Expected', 'expected', 1)}.") from error
    except ValueError as error:
        raise HarvestError(f"Bad value for {key}: {error}.") from error
