"""The category and the kind of a lesson, from its text alone."""

from typing import cast

from harvest_assets.extract.protocol import Category, Kind
from harvest_assets.extract.ranker.terms import terms
from harvest_assets.extract.ranker.weights import likeliest, shipped_weights


def categorize(text: str) -> Category:
    return cast(Category, likeliest(shipped_weights().categories, terms(text)))


def guess_kind(text: str) -> Kind:
    """One of `rule`, `fix`, `decision` and `insight`: the text is taken to be a lesson."""
    return cast(Kind, likeliest(shipped_weights().kinds, terms(text)))
