"""Where Claude Code keeps its transcripts, and which session each holds."""

from collections.abc import Iterable, Iterator, Mapping
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any

from harvest_assets.sources.claude.reader import ClaudeReader
from harvest_assets.sources.documents import read_settings
from harvest_assets.sources.events import Record, Skipped
from harvest_assets.sources.history import HISTORY_FILE, HistoryReader, history_owner
from harvest_assets.sources.protocol import Identity, Reader, Source
from harvest_assets.sources.values import parse_time, string_of

_DEFAULT_KEPT_DAYS = 30


class ClaudeSource(Source):
    name = "claude"
    version = 2

    def roots(self, home: Path, env: Mapping[str, str]) -> list[Path]:
        return [Path(env.get("CLAUDE_CONFIG_DIR") or home / ".claude")]

    def discover(self, root: Path) -> Iterable[Path]:
        yield from root.glob("projects/*/*.jsonl")
        yield from root.glob("projects/*/*/subagents/**/agent-*.jsonl")
        yield from root.glob(HISTORY_FILE)

    def identify(self, path: Path, head: Iterator[Record]) -> Identity | None:
        started_at = None
        for _, data in head:
            started_at = started_at or parse_time(data.get("timestamp"))
            if string_of(data.get("cwd")) or data.get("type") in ("user", "assistant"):
                return _identity(path, data, started_at)
        return None

    def reader(self, identity: Identity) -> Reader:
        return HistoryReader(identity) if identity.stand_in else ClaudeReader(identity)

    def is_shared(self, path: Path) -> bool:
        return path.name == HISTORY_FILE

    def owner(self, path: Path, record: Record | Skipped, previous: Identity | None) -> Identity | None:
        return history_owner(record, "sessionId", "project")

    def retention(self, root: Path) -> timedelta | None:
        days = read_settings(root / "settings.json").get("cleanupPeriodDays")
        return timedelta(days=min(days, timedelta.max.days) if type(days) is int and days >= 0 else _DEFAULT_KEPT_DAYS)


def _identity(path: Path, first: dict[str, Any], started_at: datetime | None) -> Identity:
    # A file can open with another session's id, so names are trusted before records.
    identity = Identity(
        path.stem,
        cwd=string_of(first.get("cwd")),
        started_at=started_at,
        in_repository=string_of(first.get("gitBranch")) not in (None, "HEAD"),  # HEAD is also written outside git.
    )
    if path.stem.startswith("agent-"):
        folder = next((parent.parent.name for parent in path.parents[:3] if parent.name == "subagents"), None)
        identity.session_id = folder or string_of(first.get("sessionId")) or path.stem
        identity.part, identity.subagent = path.stem.removeprefix("agent-"), True
    return identity
