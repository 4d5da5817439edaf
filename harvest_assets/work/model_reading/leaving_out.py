"""Adds a session or a project to the settings that keep it from models."""

import tomlkit

from harvest_assets.store.config_file import get_value, set_value
from harvest_assets.store.home import Home
from harvest_assets.store.ledger import open_ledger
from harvest_assets.store.tracking import typed_path
from harvest_assets.work.forget import transcripts_of_project, transcripts_of_session


def keep_from_models(home: Home, name: str) -> str:
    """Returns the setting. A name that is no path must match a session: a misspelt one would be sent after all."""
    with open_ledger(home) as ledger:
        if "/" in name or "\\" in name or transcripts_of_project(ledger, typed_path(name)):
            key, values = "models.skip_projects", {typed_path(name)}
        else:
            key, values = "models.skip_sessions", {row["session_id"] for row in transcripts_of_session(ledger, name)}
    set_value(home, key, tomlkit.item(sorted(values.union(get_value(home, key)))).as_string())
    return key
