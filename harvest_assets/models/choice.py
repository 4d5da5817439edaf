"""Which extractor and model the user has chosen, and their API key."""

import os
from functools import cache
from importlib.metadata import entry_points
from typing import NamedTuple

from harvest_assets.extract.protocol import Extractor
from harvest_assets.models.openai_api import LocalOpenAiExtractor, OpenAiExtractor, is_free
from harvest_assets.models.protocol import ModelExtractor, Wait
from harvest_assets.store.errors import HarvestError
from harvest_assets.store.home import Home
from harvest_assets.store.settings.sections import EXTRACTOR_GROUP, LOCAL, ExtractorSettings, ModelSettings

NO_MODEL = Wait("no model extractor is chosen. Choose one: harvest config set extractor anthropic")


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
    """The chosen extractor, or None for the local ranker, which always runs."""
    name = ExtractorSettings.load(home).extractor
    return None if name == LOCAL else extractor_named(name)


def chosen_model(home: Home) -> Choice | None:
    """The chosen model, or None until the user picks a model extractor. A key in the environment is no such choice."""
    extractor = chosen_extractor(home)
    if not isinstance(extractor, ModelExtractor):
        return None
    settings = ModelSettings.load(home)
    if isinstance(extractor, OpenAiExtractor) and is_free(settings):
        extractor = LocalOpenAiExtractor()
    return Choice(extractor, settings.name or extractor.default_model)


def api_key(home: Home) -> str:
    file = ModelSettings.load(home).api_key_file
    if not file:
        return os.environ.get("ANTHROPIC_API_KEY", "").strip()
    try:
        return file.expanduser().read_text("utf-8-sig", "replace").strip()
    except OSError:
        return ""
