"""Lists and edits the keys of `config.toml`, leaving the user's comments as they are."""

import difflib
import os
import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import Field
from functools import cache
from importlib.metadata import EntryPoint, entry_points
from itertools import product
from typing import Any, get_origin

import msgspec

from harvest_assets.store.atomic import write_if_changed
from harvest_assets.store.discovery import modules_in
from harvest_assets.store.errors import HarvestError
from harvest_assets.store.home import Home
from harvest_assets.store.ledger import open_ledger
from harvest_assets.store.settings import Section, config_text, read_config, variable_of
from harvest_assets.store.settings.values import checked, from_text

# With its quotes, or as a shell leaves it without them. As one item, it would protect nothing. `[0-9]+` is one.
_MEANT_AS_A_LIST = re.compile(r"""\s*\[(\s*["']|[^\]]*\]\s*$)""")


def known_keys() -> dict[str, tuple[type[Section], Field[Any]]]:
    """Each key, with its section and its field there."""
    list(modules_in("harvest_assets.store.settings"))
    keys = {key: (section, field) for section in Section.__subclasses__() for key, field in section.by_key().items()}
    return dict(sorted(keys.items()))


def unknown_keys(home: Home) -> list[str]:
    """Keys in the file that nothing reads. A misspelt cap must not pass unnoticed."""
    return [key for key in _written(home) if key not in known_keys()]


def check_values(home: Home) -> None:
    """Raises the error that names the first bad one."""
    for section in dict.fromkeys(section for section, _ in known_keys().values()):
        section.load(home)


def get_value(home: Home, key: str) -> Any:
    section, field = _find(key)
    return _as_builtins(getattr(section.load(home), field.name))


def set_value(home: Home, key: str, text: str) -> None:
    section, field = _find(key)
    value = from_text(field, text)
    if isinstance(value, str) and get_origin(field.type) is list:
        if _MEANT_AS_A_LIST.match(text):
            raise HarvestError(
                f"Bad value for {key}: not a list in TOML. Each item needs quotes that the shell leaves in place, "
                "and one with a backslash needs 'single quotes'."
            )
        value = [text]
    _edit(home, section, field, _as_builtins(checked(key, field, value)))


def unset_value(home: Home, key: str) -> None:
    _edit(home, *_find(key), None)


def merge_settings(home: Home, backup: Home, united: Collection[str], fill_in: bool) -> list[str]:
    """Gives the backup the store's file, if it has one. Returns the keys whose value in the backup is dropped.

    The lists under `united` keep the items of both. With `fill_in`, so do keys that only the backup sets.
    """
    if not home.config.exists():
        return []
    ours, theirs = _written(home), _written(backup)
    for store, key in product((home, backup), united):
        get_value(store, key)  # Refuses what is not a list.
    write_if_changed(backup.config, home.config.read_bytes())
    dropped = []
    for key in filter(theirs.__contains__, known_keys()):
        if key in united:
            _edit(backup, *_find(key), list(dict.fromkeys([*ours.get(key, []), *theirs[key]])))
        elif fill_in and key not in ours:
            _edit(backup, *_find(key), theirs[key])
        elif ours.get(key) != theirs[key]:
            dropped.append(key)
    return dropped


def _written(home: Home) -> dict[str, Any]:
    written: dict[str, Any] = {}
    for name, value in read_config(home).items():
        written |= {f"{name}.{key}": item for key, item in value.items()} if isinstance(value, dict) else {name: value}
    return written


def _as_builtins(value: object) -> Any:
    return msgspec.to_builtins(value, enc_hook=str)


def _edit(home: Home, section: type[Section], field: Field[Any], value: Any) -> None:
    import tomlkit  # Every run imports this module, and few change a setting.

    home.create()
    if home.ledger.exists() and home.ledger.stat().st_size:  # A cluster's worker has none.
        with open_ledger(home):  # Refuses the store of a newer version.
            pass
    read_config(home)  # Explains a syntax error better than the editor would.
    document = tomlkit.parse(config_text(home))
    table = document.setdefault(section.table, tomlkit.table()) if section.table else document
    if value is None:
        table.pop(field.name, None)
    else:
        table[field.name] = value
    write_if_changed(home.config, tomlkit.dumps(document).encode())


def _find(key: str) -> tuple[type[Section], Field[Any]]:
    keys = known_keys()
    if key in keys:
        return keys[key]
    close = difflib.get_close_matches(key, keys, n=1)
    advice = f"Did you mean {close[0]}?" if close else "See: harvest config list"
    raise HarvestError(f"There is no setting {key}. {advice}")


# Finds settings meant for Harvest that it does not read. One may be a protection, so nothing is sent meanwhile.

_PROTECTIONS = ("patterns", "skip_projects", "skip_sessions", "daily_usd", "monthly_usd")


def misspelt(home: Home) -> str | None:
    """A sentence that names them, or None if all is well."""
    if not any(_mistakes(home)):
        return None
    for entry in _plug_ins():  # Their settings are declared as they load.
        with suppress(Exception):  # One that does not load is reported where it is used.
            entry.load()
    if mistakes := list(_mistakes(home)):
        return f"{'; '.join(mistakes)}. Nothing is sent to a model until that is corrected or removed."
    return None


def _mistakes(home: Home) -> Iterator[str]:
    list(modules_in("harvest_assets.store.settings"))
    sections = Section.__subclasses__()
    keys, tables = {key for section in sections for key in section.by_key()}, {section.table for section in sections}
    for name, value in read_config(home).items():
        written = [f"{name}.{key}" for key in value] if isinstance(value, dict) else [name]
        for key in written:
            if "." in name and key in keys:
                yield f'"{name}" in {home.config} is not read: write it without the quotes'
            elif key not in keys and (name in tables or _is_meant_for_harvest(key, tables)):
                yield f"{key} in {home.config} is not a setting{_hint(key, keys)}"
    variables = set(map(variable_of, keys))
    for name in sorted(os.environ.keys() - variables):
        if name.startswith("HARVEST_") and _is_like_a_setting(name, variables) and not _is_a_plug_ins(name[8:]):
            yield f"The variable {name} is not a setting{_hint(name, variables)}"


def _is_meant_for_harvest(key: str, tables: Collection[str]) -> bool:
    """A table that is unlike any of Harvest's may be one that a plug-in reads without declaring it."""
    table, _, rest = key.lower().partition(".")
    if _is_a_plug_ins(table):
        return False
    return not rest or rest in tables or bool(_closest(table, tables, 0.75) or _closest(rest, _PROTECTIONS, 0.85))


def _is_like_a_setting(variable: str, known: Collection[str]) -> bool:
    """Other programs also use the prefix, so only one that looks like a protection may be far from its right name."""
    rest = variable.removeprefix("HARVEST_").lower()
    protects = rest.startswith(("redact", "budget_", "skip_proj", "skip_sess", "models_skip", "model_skip"))
    return protects or bool(_closest(rest, _PROTECTIONS, 0.85) or _closest(variable, known, 0.93))


def _is_a_plug_ins(name: str) -> bool:
    names = (name for entry in _plug_ins() for name in (entry.name, entry.module.partition(".")[0]))
    return f"{_slug(name)}_".startswith(tuple(f"{_slug(own).removeprefix('harvest_')}_" for own in names))


@cache
def _plug_ins() -> list[EntryPoint]:
    installed = entry_points()
    ours = (
        entry for group in installed.groups if group.startswith("harvest.") for entry in installed.select(group=group)
    )
    return [entry for entry in ours if not entry.module.startswith("harvest_assets.")]


def _slug(name: str) -> str:
    return re.sub(r"\W", "_", name.lower())


def _closest(name: str, known: Collection[str], cutoff: float) -> str | None:
    return next(iter(difflib.get_close_matches(name, sorted(known), n=1, cutoff=cutoff)), None)


def _hint(name: str, known: Collection[str]) -> str:
    return f" (did you mean {close}?)" if (close := _closest(name, known, 0.6)) else ""
