"""The `codex-cli` extractor: `codex exec` on the user's subscription."""

import io
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from harvest_assets.extract.models.agent_process import agent_fault, missing_program, run_agent
from harvest_assets.extract.models.codex_gauge import logged_windows
from harvest_assets.extract.models.protocol import Billing, Reply, Request, Usage, Window
from harvest_assets.sources.events import Record
from harvest_assets.sources.jsonl import read_records
from harvest_assets.sources.values import mapping_of
from harvest_assets.store.home import Home

# The user's configuration could bring MCP servers, hooks, or a provider that bills.
_FLAGS = ("exec", "--json", "--ephemeral", "--ignore-user-config", "--skip-git-repo-check", "--sandbox", "read-only")
# Codex has no one switch for its tools.
_FEATURES_OFF = ("shell_tool", "unified_exec", "view_image", "apps", "plugins", "multi_agent")
# Both would tell the model paths in the home folder.
_NO_PATHS = ("include_environment_context=false", "skills.include_instructions=false")
_OVERRIDES = (
    'web_search="disabled"',
    "project_doc_max_bytes=0",
    *_NO_PATHS,
    *(f"features.{name}=false" for name in _FEATURES_OFF),
)


class CodexCliExtractor:
    name = "codex-cli"
    billing: Billing = "calls"
    default_model = ""

    def lacks(self, home: Home) -> str | None:
        return missing_program("codex")

    def gauge(self, home: Home) -> Sequence[Window]:
        return logged_windows()

    def send(self, home: Home, request: Request) -> Reply:
        arguments = [*_FLAGS, *(part for override in _OVERRIDES for part in ("-c", override))]
        arguments += ["--model", request.model] if request.model else []
        with home.scratch() as scratch:
            schema = Path(scratch, "schema.json")
            schema.write_text(json.dumps(_strict(request.schema.model_json_schema())), "utf-8")
            prompt = f"{request.system}\n\n{request.user}"
            process = run_agent(home, "codex", [*arguments, "--output-schema", str(schema), "-"], prompt)
        records = read_records(io.BytesIO(process.stdout.encode()))
        return _reply([record.data for record in records if isinstance(record, Record)], process.stderr)


def _reply(events: list[dict[str, Any]], stderr: str) -> Reply:
    completed = next((event for event in events if event.get("type") == "turn.completed"), None)
    if not completed:
        failures = [event for event in events if event.get("type") in ("error", "turn.failed")]
        raise agent_fault("codex", json.dumps(failures[-1]) if failures else stderr)
    items = [mapping_of(event.get("item")) for event in events if event.get("type") == "item.completed"]
    messages = [str(item.get("text")) for item in items if item.get("type") == "agent_message"]
    counts = {name: count for name, count in mapping_of(completed.get("usage")).items() if isinstance(count, int)}
    return Reply(messages[-1] if messages else "", Usage(counts.get("input_tokens", 0), counts.get("output_tokens", 0)))


def _strict(schema: dict[str, Any]) -> dict[str, Any]:
    """OpenAI's structured output wants every object closed, with all its properties required."""
    for part in (schema, *schema.get("$defs", {}).values()):
        if "properties" in part:
            part |= {"additionalProperties": False, "required": list(part["properties"])}
    return schema
