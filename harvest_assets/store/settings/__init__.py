"""Settings: one `Section` per table of `config.toml`, each in a module of this package."""

import tomllib
from typing import Any, ClassVar, Self

from pydantic import ValidationError
from pydantic_settings import BaseSettings, PydanticBaseSettingsSource, SettingsConfigDict

from harvest_assets.store.errors import HarvestError
from harvest_assets.store.home import Home


class Section(BaseSettings):
    """`budget.daily_usd` is read from `[budget]` in the file, and `HARVEST_BUDGET_DAILY_USD` overrides it."""

    model_config = SettingsConfigDict(extra="ignore", allow_inf_nan=False, defer_build=True)
    table: ClassVar[str]  # Empty for keys at the top of the file.

    @classmethod
    def load(cls, home: Home) -> Self:
        document = read_config(home)
        values = document.get(cls.table, {}) if cls.table else document
        if not isinstance(values, dict):
            raise HarvestError(f"`{cls.table}` in {home.config} must be a table: write [{cls.table}].")
        known = {name: value for name, value in values.items() if name in cls.model_fields}
        prefix: dict[str, Any] = {"_env_prefix": f"HARVEST_{cls.key('')}".replace(".", "_").upper()}
        try:
            return cls(**known, **prefix)
        except ValidationError as error:
            raise HarvestError(f"{cls.explain(error)} Correct it in {home.config}.") from error

    @classmethod
    def key(cls, field: str) -> str:
        return f"{cls.table}.{field}" if cls.table else field

    @classmethod
    def explain(cls, error: ValidationError) -> str:
        first = error.errors()[0]
        return f"Bad value for {cls.key(str(first['loc'][0])) if first['loc'] else cls.table}: {first['msg']}."

    @classmethod
    def settings_customise_sources(
        cls,
        settings_cls: type[BaseSettings],
        init_settings: PydanticBaseSettingsSource,
        env_settings: PydanticBaseSettingsSource,
        dotenv_settings: PydanticBaseSettingsSource,
        file_secret_settings: PydanticBaseSettingsSource,
    ) -> tuple[PydanticBaseSettingsSource, ...]:
        return env_settings, init_settings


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
