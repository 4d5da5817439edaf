"""The `claude-cli` extractor: `claude -p` on the user's subscription."""

import json
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import msgspec

from harvest_assets.models.agent_process import agent_fault, missing_program, run_agent
from harvest_assets.models.claude_gauge import recorded_windows
from harvest_assets.models.protocol import AnswerFault, Billing, Reply, Request, Usage, Window, schema_text
from harvest_assets.store.home import Home

# No tools, MCP servers, skills or saved session; and no settings, which could hold hooks or an `apiKeyHelper`.
_FLAGS = (
    *("-p", "--output-format", "json", "--tools", "", "--setting-sources", ""),
    *("--strict-mcp-config", "--disable-slash-commands", "--no-session-persistence", "--effort", "low"),
)
# Even without tools, it would send the unredacted file behind each `@path` in a transcript, and the user's memories.
_SWITCHES = {f"CLAUDE_CODE_DISABLE_{name}": "1" for name in ("ATTACHMENTS", "CLAUDE_MDS", "AUTO_MEMORY")}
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


class ClaudeCliExtractor:
    name = "claude-cli"
    billing: Billing = "calls"
    default_model = "haiku"

    def lacks(self, home: Home) -> str | None:
        return missing_program("claude")

    def gauge(self, home: Home) -> Sequence[Window]:
        return recorded_windows(home)

    def send(self, home: Home, request: Request) -> Reply:
        schema = schema_text(request.schema)
        arguments = [*_FLAGS, "--model", request.model, "--system-prompt", request.system, "--json-schema", schema]
        # It tells the model its working folder, and the store's path would name the account.
        with tempfile.TemporaryDirectory(prefix="harvest-") as folder:
            process = run_agent(home, "claude", arguments, request.user, Path(folder), _SWITCHES)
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
