"""Finds settings meant for Harvest that it does not read. One may be a protection, so nothing is sent meanwhile."""

import difflib
import os
import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from functools import cache
from importlib.metadata import EntryPoint, entry_points

from harvest_assets.store.discovery import modules_in
from harvest_assets.store.home import Home
from harvest_assets.store.settings import Section, read_config, variable_of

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
        if name.startswith("HARVEST_") and not _is_a_plug_ins(name[8:]) and _is_like_a_setting(name, variables):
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
