"""The category and the kind of a lesson, from its text alone."""

from collections.abc import Mapping
from typing import cast

from harvest_assets.extract.protocol import Category, Kind
from harvest_assets.extract.ranker.terms import terms
from harvest_assets.extract.ranker.weights import WordModel, shipped_weights


def categorize(text: str) -> Category:
    return cast(Category, _likeliest(shipped_weights().categories, text))


def guess_kind(text: str) -> Kind:
    """One of `rule`, `fix`, `decision` and `insight`: the text is taken to be a lesson."""
    return cast(Kind, _likeliest(shipped_weights().kinds, text))


def _likeliest(models: Mapping[str, WordModel], text: str) -> str:
    found = terms(text)
    return max(models, key=lambda name: models[name].log_odds(found))
