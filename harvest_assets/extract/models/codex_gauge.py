"""The limits that Codex last logged. Nothing else of a rollout is kept, so it need not be tracked."""

import heapq
import os
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Annotated

import msgspec

from harvest_assets.extract.models.protocol import Window
from harvest_assets.sources.codex import CodexSource

_NEWEST_FILES = 5
_TAIL_BYTES = 2**20
_Seconds = Annotated[float, msgspec.Meta(ge=0, le=1e10)]


class _Limit(msgspec.Struct):
    used_percent: float
    window_minutes: Annotated[int, msgspec.Meta(gt=0, le=10**6)]
    resets_at: _Seconds | None = None
    resets_in_seconds: _Seconds | None = None  # In older rollouts.


class _Limits(msgspec.Struct):
    limit_id: str | None = None
    primary: _Limit | None = None
    secondary: _Limit | None = None


class _Payload(msgspec.Struct):
    rate_limits: _Limits | None = None


class _Event(msgspec.Struct):
    timestamp: Annotated[datetime, msgspec.Meta(tz=True)]
    payload: _Payload


def codex_home() -> Path:
    return CodexSource().roots(Path.home(), os.environ)[0].parent.absolute()


def logged_windows() -> list[Window]:
    """Empty when recent rollouts log no limits, as on plans that have none. Raises ValueError if they are garbled."""
    source = CodexSource()
    rollouts = (path for root in source.roots(Path.home(), os.environ) for path in source.discover(root))
    try:
        newest = heapq.nlargest(_NEWEST_FILES, (p for p in rollouts if p.suffix == ".jsonl"), os.path.getmtime)
        return next(filter(None, map(_last_windows, newest)), [])
    except OSError as error:
        raise ValueError(f"{error.filename}: {error.strerror}") from error


def _last_windows(path: Path) -> list[Window]:
    with path.open("rb") as file:
        if start := max(0, path.stat().st_size - _TAIL_BYTES):
            file.seek(start)
            file.readline()
        whole_lines = file.read().split(b"\n")[:-1]
    for line in reversed(whole_lines):
        if b'"rate_limits"' in line and b'"token_count"' in line:
            try:
                event = msgspec.json.decode(line, type=_Event)
            except msgspec.DecodeError as error:
                raise ValueError(f"{path} logs its limits in an unknown form") from error
            limits = event.payload.rate_limits
            # Some models have an allowance of their own, under another id.
            if limits and limits.limit_id in (None, "codex") and (limits.primary or limits.secondary):
                return [_window(limit, event.timestamp) for limit in (limits.primary, limits.secondary) if limit]
    return []


def _window(limit: _Limit, logged_at: datetime) -> Window:
    if limit.resets_at is not None:
        return Window(limit.used_percent, limit.window_minutes, datetime.fromtimestamp(limit.resets_at, UTC))
    seconds = limit.window_minutes * 60 if limit.resets_in_seconds is None else limit.resets_in_seconds
    return Window(limit.used_percent, limit.window_minutes, logged_at + timedelta(seconds=seconds))
