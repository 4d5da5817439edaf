"""Keeps unattended calls from eating the subscription that the user works with."""

from collections.abc import Iterable
from datetime import datetime, timedelta

from harvest_assets.extract.models.protocol import ModelExtractor, Wait, Window
from harvest_assets.store.clock import now
from harvest_assets.store.home import Home

_SHORT_PERCENT = 40
_WEEK_PERCENT = 70


def quota_wait(home: Home, extractor: ModelExtractor) -> Wait | None:
    try:
        reason = too_full(extractor.gauge(home), now())
    except ValueError as error:
        reason = f"the quota gauge cannot be read ({error})"
    return Wait(f"{reason}, so unattended calls wait. To go ahead now: harvest run") if reason else None


def too_full(windows: Iterable[Window], moment: datetime) -> str | None:
    for window in windows:
        used, minutes, resets_at = window
        if resets_at <= moment:
            continue
        name, limit = ("five-hour", _SHORT_PERCENT) if window.is_short else ("weekly", _WEEK_PERCENT)
        if used >= limit:
            return f"{used:.0f}% of the {name} quota is used, and the limit for Harvest is {limit}%"
        elapsed = max(0.0, 100 * (1 - (resets_at - moment) / timedelta(minutes=minutes)))
        if not window.is_short and used > elapsed:
            return f"{used:.0f}% of the weekly quota is used, with only {elapsed:.0f}% of the week gone"
    return None
