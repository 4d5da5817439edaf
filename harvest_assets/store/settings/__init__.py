"""Settings: one `Section` per table of `config.toml`, declared in this package.

msgspec checks them. Importing pydantic would take a third of a run that has nothing to do.
"""

import os
import tomllib
from dataclasses import Field, dataclass, fields
from typing import Any, ClassVar, Self, dataclass_transform

from harvest_assets.store.errors import HarvestError
from harvest_assets.store.home import Home
from harvest_assets.store.settings.values import checked, from_text


@dataclass_transform(frozen_default=True)
@dataclass(frozen=True)
class Section:
    """`budget.daily_usd` is read from `[budget]` in the file, and `HARVEST_BUDGET_DAILY_USD` overrides it."""

    table: ClassVar[str]  # Empty for keys at the top of the file.

    def __init_subclass__(cls) -> None:
        dataclass(frozen=True)(cls)

    @classmethod
    def by_key(cls) -> dict[str, Field[Any]]:
        return {f"{cls.table}.{field.name}".lstrip("."): field for field in fields(cls)}

    @classmethod
    def load(cls, home: Home) -> Self:
        document = read_config(home)
        written = document.get(cls.table, {}) if cls.table else document
        if not isinstance(written, dict):
            raise HarvestError(f"`{cls.table}` in {home.config} must be a table: write [{cls.table}].")
        values = {}
        for key, field in cls.by_key().items():
            variable = variable_of(key)
            text = os.environ.get(variable)
            try:
                if text is not None:
                    values[field.name] = checked(key, field, from_text(field, text))
                elif field.name in written:
                    values[field.name] = checked(key, field, written[field.name])
            except HarvestError as error:
                raise HarvestError(f"{error} Correct it in {home.config if text is None else variable}.") from error
        return cls(**values)


def variable_of(key: str) -> str:
    return f"HARVEST_{key.replace('.', '_').upper()}"


def config_text(home: Home) -> str:
    try:
        return home.config.read_text("utf-8-sig")
    except FileNotFoundError:
        return ""
    except UnicodeDecodeError as error:
        raise HarvestError(f"{home.config} is not UTF-8 text. Save it again as UTF-8.") from error


def read_config(home: Home) -> dict[str, Any]:
    try:
        return tomllib.loads(config_text(home))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise HarvestError(f"{home.config} is not valid TOML: {error}.") from error
