"""Lists and edits the keys of `config.toml`, leaving the user's comments as they are."""

import difflib
import tomllib
from typing import Any, get_origin

import tomlkit
from pydantic import ValidationError

from harvest_assets.store.atomic import write_if_changed
from harvest_assets.store.discovery import modules_in
from harvest_assets.store.errors import HarvestError
from harvest_assets.store.home import Home
from harvest_assets.store.ledger import open_ledger
from harvest_assets.store.settings import Section, config_text, read_config


def known_keys() -> dict[str, tuple[type[Section], str]]:
    """Each key, with its section and its field there."""
    list(modules_in("harvest_assets.store.settings"))
    keys = {section.key(name): (section, name) for section in Section.__subclasses__() for name in section.model_fields}
    return dict(sorted(keys.items()))


def unknown_keys(home: Home) -> list[str]:
    """Keys in the file that nothing reads. A misspelt cap must not pass unnoticed."""
    written = []
    for name, value in read_config(home).items():
        written += [f"{name}.{inner}" for inner in value] if isinstance(value, dict) else [name]
    return [key for key in written if key not in known_keys()]


def get_value(home: Home, key: str) -> Any:
    section, field = _find(key)
    return section.load(home).model_dump(mode="json")[field]


def set_value(home: Home, key: str, text: str) -> None:
    section, field = _find(key)
    value: Any = text
    if (container := get_origin(section.model_fields[field].annotation)) in (list, dict):
        try:
            value = tomllib.loads(f"value = {text}")["value"]
        except tomllib.TOMLDecodeError:
            value = text
        if container is list and not isinstance(value, list):
            value = [text]
    try:
        checked = section.model_construct()
        section.__pydantic_validator__.validate_assignment(checked, field, value)
    except ValidationError as error:
        raise HarvestError(section.explain(error)) from error
    _edit(home, section, field, checked.model_dump(mode="json")[field])


def unset_value(home: Home, key: str) -> None:
    _edit(home, *_find(key), None)


def _edit(home: Home, section: type[Section], field: str, value: Any) -> None:
    with open_ledger(home):  # Refuses the store of a newer version.
        read_config(home)  # Explains a syntax error better than the editor would.
    document = tomlkit.parse(config_text(home))
    table = document.setdefault(section.table, tomlkit.table()) if section.table else document
    if value is None:
        table.pop(field, None)
    else:
        table[field] = value
    write_if_changed(home.config, tomlkit.dumps(document).encode())


def _find(key: str) -> tuple[type[Section], str]:
    keys = known_keys()
    if key in keys:
        return keys[key]
    close = difflib.get_close_matches(key, keys, n=1)
    advice = f"Did you mean {close[0]}?" if close else "See: harvest config list"
    raise HarvestError(f"There is no setting {key}. {advice}")
