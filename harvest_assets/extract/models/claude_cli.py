"""The `claude-cli` extractor: `claude -p` on the user's subscription, and the gauge that its status line feeds."""

import json
from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated, Any

import msgspec

from harvest_assets.extract.budget.quota import FIVE_HOURS, WEEK
from harvest_assets.extract.models.agent_process import agent_fault, missing_program, run_agent
from harvest_assets.extract.models.protocol import AnswerFault, Billing, Reply, Request, Usage, Window
from harvest_assets.store.atomic import write_if_changed
from harvest_assets.store.home import Home

# No tools, MCP servers, skills or saved session; and no settings, which could hold hooks or an `apiKeyHelper`.
_FLAGS = (
    *("-p", "--output-format", "json", "--tools", "", "--setting-sources", ""),
    *("--strict-mcp-config", "--disable-slash-commands", "--no-session-persistence"),
)
_ANSWER_FAULTS: dict[str | None, AnswerFault] = {
    "error_max_structured_output_retries": "malformed",
    "error_max_turns": "malformed",
    "refusal": "refusal",
    "max_tokens": "truncation",
}


class _Tokens(msgspec.Struct):
    input_tokens: int = 0
    output_tokens: int = 0
    cache_read_input_tokens: int = 0
    cache_creation_input_tokens: int = 0


class _Result(msgspec.Struct):
    subtype: str
    is_error: bool = False
    result: str = ""
    errors: list[str] = []
    stop_reason: str | None = None
    structured_output: Any = None
    usage: _Tokens = msgspec.field(default_factory=_Tokens)


class _Limit(msgspec.Struct):
    used_percentage: float
    resets_at: Annotated[float, msgspec.Meta(ge=0, le=1e10)]


class _Limits(msgspec.Struct):
    five_hour: _Limit | None = None
    seven_day: _Limit | None = None


class _StatusLine(msgspec.Struct):
    rate_limits: _Limits | None = None


class ClaudeCliExtractor:
    name = "claude-cli"
    billing: Billing = "calls"
    default_model = "haiku"

    def lacks(self, home: Home) -> str | None:
        return missing_program("claude")

    def gauge(self, home: Home) -> Sequence[Window]:
        try:
            windows = _windows(gauge_file(home).read_bytes())
        except FileNotFoundError:
            return ()
        except OSError as error:
            raise ValueError(error.strerror) from error
        if not windows:
            raise ValueError("the status line has passed no limits; `harvest statusline --off` drops the gauge")
        return windows

    def send(self, home: Home, request: Request) -> Reply:
        schema = json.dumps(request.schema.model_json_schema())
        arguments = [*_FLAGS, "--model", request.model, "--system-prompt", request.system, "--json-schema", schema]
        process = run_agent(home, "claude", arguments, request.user)
        try:
            result = msgspec.json.decode(process.stdout, type=_Result)
        except msgspec.DecodeError as error:
            raise agent_fault("claude", process.stderr + process.stdout) from error
        fault = _ANSWER_FAULTS.get(result.subtype) or _ANSWER_FAULTS.get(result.stop_reason)
        if result.is_error and not fault:
            raise agent_fault("claude", " ".join([result.result, *result.errors]))
        tokens = result.usage
        read = tokens.input_tokens + tokens.cache_read_input_tokens + tokens.cache_creation_input_tokens
        text = result.result if result.structured_output is None else json.dumps(result.structured_output)
        return Reply(text, Usage(read, tokens.output_tokens), fault)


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
