"""The `codex-cli` extractor: `codex exec` on the user's subscription, and the limits that Codex last logged.

Nothing but those limits is kept of a rollout, so it need not be tracked.
"""

import heapq
import io
import json
import os
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import msgspec

from harvest_assets.models.agent_process import agent_fault, missing_program, run_agent
from harvest_assets.models.protocol import Billing, Reply, Request, Usage, Window, strict_schema
from harvest_assets.sources.codex import CodexSource
from harvest_assets.sources.events import Record
from harvest_assets.sources.jsonl import read_records
from harvest_assets.sources.values import mapping_of
from harvest_assets.store.home import Home

# The user's configuration could bring MCP servers, hooks, or a provider that bills.
_FLAGS = ("exec", "--json", "--ephemeral", "--ignore-user-config", "--skip-git-repo-check", "--sandbox", "read-only")
# Codex has no one switch for its tools. Some go with a feature, and the rest with the model's entry in its catalogue.
_FEATURES_OFF = ("shell_tool", "unified_exec", "view_image", "apps", "plugins", "multi_agent", "goals", "sleep_tool")
_NO_TOOLS: dict[str, object] = {
    "tool_mode": None,
    "multi_agent_version": None,
    "apply_patch_tool_type": None,
    "experimental_supported_tools": [],
    "supports_search_tool": False,
}
_OVERRIDES = (
    'web_search="disabled"',
    'model_reasoning_effort="low"',
    "agents.enabled=false",
    "tools.experimental_request_user_input.enabled=false",
    "project_doc_max_bytes=0",
    "include_permissions_instructions=false",
    # Both would tell the model paths in the home folder.
    "include_environment_context=false",
    "skills.include_instructions=false",
    *(f"features.{name}=false" for name in _FEATURES_OFF),
)
_ROLE = "Answer the request in the format that it gives."  # In place of 18 kB on how to work as a coding agent.
_NEWEST_FILES = 5
_TAIL_BYTES = 2**20
_Seconds = Annotated[float, msgspec.Meta(ge=0, le=1e10)]


class _Catalogue(msgspec.Struct):
    models: list[dict[str, Any]]


class CodexCliExtractor:
    name = "codex-cli"
    billing: Billing = "calls"
    default_model = "gpt-6-luna"  # Codex's own default is its dearest.

    def lacks(self, home: Home) -> str | None:
        return missing_program("codex")

    def gauge(self, home: Home) -> Sequence[Window]:
        return logged_windows()

    def send(self, home: Home, request: Request) -> Reply:
        home.model_calls.mkdir(exist_ok=True)
        with home.scratch() as scratch:
            # A home of its own, since nothing turns off the AGENTS.md in the user's. A renewed login is written
            # through the link.
            Path(scratch, "auth.json").symlink_to(codex_home() / "auth.json")
            codex = partial(run_agent, home, "codex", folder=home.model_calls, switches={"CODEX_HOME": scratch})
            files = {"model_instructions_file": _ROLE}
            if entry := _entry(codex(["debug", "models"], "").stdout, request.model):
                files["model_catalog_json"] = json.dumps({"models": [entry | _NO_TOOLS]})
            for name, content in (files | {"schema": json.dumps(strict_schema(request.schema))}).items():
                Path(scratch, name).write_text(content, "utf-8")
            overrides = [
                *_OVERRIDES,
                *(f"{name}={json.dumps(str(Path(scratch, name)), ensure_ascii=False)}" for name in files),
            ]
            arguments = [*_FLAGS, *(part for override in overrides for part in ("-c", override))]
            arguments += ["--model", request.model, "--output-schema", str(Path(scratch, "schema")), "-"]
            process = codex(arguments, f"{request.system}\n\n{request.user}")
        records = read_records(io.BytesIO(process.stdout.encode()))
        return _reply([record.data for record in records if isinstance(record, Record)], process.stderr)


def _entry(catalogue: str, model: str) -> dict[str, Any] | None:
    """The model's entry, or None for a model that Codex does not list, and from a Codex that prints no catalogue."""
    try:
        models = msgspec.json.decode(catalogue, type=_Catalogue).models
    except msgspec.DecodeError:
        return None
    return next((entry for entry in models if entry.get("slug") == model), None)


def _reply(events: list[dict[str, Any]], stderr: str) -> Reply:
    completed = next((event for event in events if event.get("type") == "turn.completed"), None)
    if not completed:
        failures = [event for event in events if event.get("type") in ("error", "turn.failed")]
        raise agent_fault("codex", json.dumps(failures[-1]) if failures else stderr)
    items = [mapping_of(event.get("item")) for event in events if event.get("type") == "item.completed"]
    messages = [str(item.get("text")) for item in items if item.get("type") == "agent_message"]
    counts = {name: count for name, count in mapping_of(completed.get("usage")).items() if isinstance(count, int)}
    return Reply(messages[-1] if messages else "", Usage(counts.get("input_tokens", 0), counts.get("output_tokens", 0)))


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
