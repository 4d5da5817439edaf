"""Where Codex keeps its rollouts, and which session each holds."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from harvest_assets.sources.codex.reader import CodexReader, is_bare_header
from harvest_assets.sources.events import Record
from harvest_assets.sources.protocol import Identity, Reader, Source
from harvest_assets.sources.values import inside_tag, mapping_of, parse_time, string_of, texts_of

_UUID = r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"
_IDS_IN_NAME = re.compile(rf"(?P<thread>{_UUID})(?:_(?P<rollout>[\w-]+))?\.jsonl")
_OLDEST_CWD = re.compile(r"^Current working directory: (.+)", re.MULTILINE)


class CodexSource(Source):
    name = "codex"
    version = 2

    def roots(self, home: Path, env: Mapping[str, str]) -> list[Path]:
        base = Path(env.get("CODEX_HOME") or home / ".codex")
        return [base / "sessions", base / "archived_sessions"]

    def discover(self, root: Path) -> Iterable[Path]:
        for folder, _, files in os.walk(root):
            plain = {name for name in files if name.endswith(".jsonl")}
            packed = {name for name in files if name.endswith(".jsonl.zst") and name.removesuffix(".zst") not in plain}
            yield from (Path(folder, name) for name in sorted(plain | packed) if name.startswith("rollout-"))

    def identify(self, path: Path, head: Iterator[Record]) -> Identity | None:
        named = _IDS_IN_NAME.search(path.name)
        # A reverted thread goes on in a further file, under the same id.
        part = (named and named["rollout"]) or ""
        identity = None
        for _, data in head:
            payload = mapping_of(data.get("payload", data))
            if identity is None:
                if (data.get("type") == "session_meta" or is_bare_header(data)) and string_of(payload.get("id")):
                    identity = _from_header(payload, part)
                elif named:  # The header is torn, and the name is all that is left of it.
                    identity = Identity(named["thread"], part)
                else:
                    continue
            identity.started_at = identity.started_at or parse_time(data.get("timestamp"))
            identity.cwd = identity.cwd or _working_folder(payload)
            if identity.cwd or payload.get("role") == "assistant":
                return identity
        return None

    def reader(self, identity: Identity) -> Reader:
        return CodexReader(identity)


def _from_header(header: dict[str, Any], part: str) -> Identity:
    git, source = mapping_of(header.get("git")), mapping_of(header.get("source"))
    spawn = mapping_of(mapping_of(source.get("subagent")).get("thread_spawn"))
    parent = spawn.get("parent_thread_id") or header.get("parent_thread_id") or header.get("forked_from_id")
    return Identity(
        header["id"],
        part,
        started_at=parse_time(header.get("timestamp")),
        in_repository=bool(git.get("branch") or git.get("commit_hash")),
        repository_url=string_of(git.get("repository_url")),
        subagent="subagent" in source or header.get("thread_source") == "subagent",
        parent_session_id=string_of(parent),
    )


def _working_folder(payload: dict[str, Any]) -> str | None:
    for text in texts_of(payload.get("content")):
        if text.startswith("<environment_context>"):
            oldest = _OLDEST_CWD.search(text)
            return inside_tag(text, "cwd") or (oldest[1].strip() if oldest else None)
    return string_of(payload.get("cwd"))
