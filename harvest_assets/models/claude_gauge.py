"""The limits that Claude Code passes to its status line. That runs at every redraw, so this loads little."""

from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated

import msgspec

from harvest_assets.models.protocol import Window
from harvest_assets.store.atomic import write_if_changed
from harvest_assets.store.home import Home

FIVE_HOURS = 5 * 60
WEEK = 7 * 24 * 60


class _Limit(msgspec.Struct):
    used_percentage: float
    resets_at: Annotated[float, msgspec.Meta(ge=0, le=1e10)]


class _Limits(msgspec.Struct):
    five_hour: _Limit | None = None
    seven_day: _Limit | None = None


class _StatusLine(msgspec.Struct):
    rate_limits: _Limits | None = None


def recorded_windows(home: Home) -> list[Window]:
    """Empty when the status line has never run. Raises ValueError when it has, and left no reading."""
    try:
        windows = _windows(gauge_file(home).read_bytes())
    except FileNotFoundError:
        return []
    except OSError as error:
        raise ValueError(error.strerror) from error
    if not windows:
        raise ValueError("the status line has passed no limits; `harvest statusline --off` drops the gauge")
    return windows


def gauge_file(home: Home) -> Path:
    return home.root / "claude-quota.json"


def record_status_line(home: Home, status: bytes) -> list[Window]:
    """Keeps the limits and nothing else. A new session has none before its first reply: the last ones stay."""
    home.create()
    windows = _windows(status)
    if windows:
        write_if_changed(gauge_file(home), msgspec.json.encode(msgspec.json.decode(status, type=_StatusLine)))
    else:
        gauge_file(home).touch()
    return windows


def _windows(status: bytes) -> list[Window]:
    try:
        limits = msgspec.json.decode(status, type=_StatusLine).rate_limits or _Limits()
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        return []
    return [
        Window(limit.used_percentage, minutes, datetime.fromtimestamp(limit.resets_at, UTC))
        for limit, minutes in ((limits.five_hour, FIVE_HOURS), (limits.seven_day, WEEK))
        if limit
    ]
