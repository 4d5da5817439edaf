"""Which extractor and model the user has chosen, and what they keep from it."""

from collections.abc import Iterable
from functools import cache
from importlib.metadata import entry_points
from typing import NamedTuple

from harvest_assets.extract.models.protocol import ModelExtractor
from harvest_assets.extract.protocol import Extractor
from harvest_assets.store.errors import HarvestError
from harvest_assets.store.file_paths import is_within
from harvest_assets.store.home import Home
from harvest_assets.store.settings.models import EXTRACTOR_GROUP, LOCAL, ExtractorSettings, ModelSettings
from harvest_assets.store.tracking import typed_path


class Choice(NamedTuple):
    extractor: ModelExtractor
    model: str


@cache
def extractor_named(name: str) -> Extractor | ModelExtractor:
    entry = entry_points(group=EXTRACTOR_GROUP)[name]
    try:
        extractor: Extractor | ModelExtractor = entry.load()()
    except Exception as error:
        raise HarvestError(f"The extractor {entry.value} does not load ({error}). Mend or remove it.") from error
    return extractor


def chosen_extractor(home: Home) -> Extractor | ModelExtractor | None:
    """None for the local ranker, which always runs."""
    name = ExtractorSettings.load(home).extractor
    return None if name == LOCAL else extractor_named(name)


def chosen_model(home: Home) -> Choice | None:
    """None until the user picks a model extractor. A key in the environment is no such choice."""
    extractor = chosen_extractor(home)
    if not isinstance(extractor, ModelExtractor):
        return None
    return Choice(extractor, ModelSettings.load(home).name or extractor.default_model)


class LeftOut:
    """The projects and sessions that no model may see."""

    def __init__(self, home: Home) -> None:
        settings = ModelSettings.load(home)
        self._folders = [typed_path(folder) for folder in settings.skip_projects]
        self._sessions = tuple(filter(None, settings.skip_sessions))

    def covers(self, folders: Iterable[str | None], session_ids: Iterable[str]) -> bool:
        return any(session_id.startswith(self._sessions) for session_id in session_ids) or any(
            is_within(folder, skipped) for folder in folders if folder for skipped in self._folders
        )
