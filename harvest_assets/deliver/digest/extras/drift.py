"""Agents whose format seems to have changed, on every day since the first sign of it."""

from harvest_assets.deliver.digest.days import Day
from harvest_assets.deliver.digest.model import Extra
from harvest_assets.sources.drift import silent_drift
from harvest_assets.store.home import Home
from harvest_assets.store.lake_views import Database


def extra(home: Home, db: Database, day: Day) -> Extra | None:
    signs = [drift for drift in silent_drift(db) if drift.since < day.end]
    lines = [f"`{drift.agent}`: {drift.sign}, so lessons may be missed. See `harvest doctor`." for drift in signs]
    return Extra("Formats that may have changed", lines)
