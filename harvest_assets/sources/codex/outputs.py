"""Codex records no error flag: each tool words its outcome in its own way."""

import re
from typing import Any, NamedTuple

from harvest_assets.sources.events import Outcome
from harvest_assets.sources.jsonl import json_value
from harvest_assets.sources.values import mapping_of, text_of

_HEADER_STARTS = ("Exit code: ", "Chunk ID: ", "Command: ", "Wall time", "Process ", "Script ")
_EXIT_CODE = re.compile(r"^(?:Exit code: |Process exited with code )(-?\d{1,10})$", re.MULTILINE)
_RUNNING = re.compile(r"^Process running with session ID (\d+)$", re.MULTILINE)
_SANDBOX_EXIT_CODE = re.compile(r"failed in sandbox [^\n]{0,200}?exit code: (-?\d{1,10})")
_REJECTED = re.compile(r"(?:exec command |patch )?rejected by user|user rejected MCP tool call")
_CANCELLED = re.compile(r"(?:Wall time: [^\n]*\n)?aborted(?: by user|$)|user cancelled MCP tool call")
_FAILURES = (
    "failed in sandbox", "error:", "execution error:", "apply_patch verification failed", "patch rejected",
    "failed to parse function arguments", "unsupported call",
)  # fmt: skip


class Result(NamedTuple):
    outcome: Outcome
    text: str
    exit_code: int | None = None
    process: str | None = None  # Set while the command still runs.


def json_object(text: object) -> dict[str, Any]:
    """The object that a string encodes, or an empty one."""
    if not isinstance(text, str) or not text.startswith("{"):
        return mapping_of(text)
    return mapping_of(json_value(text))


def exited(exit_code: int, text: str) -> Result:
    return Result("failed" if exit_code else "ok", text, exit_code)


def read_output(tool: str, output: object) -> Result:
    text = text_of(output.get("content", output) if isinstance(output, dict) else output)
    if text.startswith(_HEADER_STARTS) and (result := _with_header(text)):
        return result
    wrapped = json_object(text)
    if isinstance(exit_code := mapping_of(wrapped.get("metadata")).get("exit_code"), int):
        return exited(exit_code, text_of(wrapped.get("output")))
    return _in_prose(tool, text)


def _with_header(text: str) -> Result | None:
    # Only the header is searched: what a command prints may speak of exit codes too.
    header, _, body = text.partition("\nOutput:\n")
    if status := _EXIT_CODE.search(header):
        return exited(int(status[1]), body)
    if running := _RUNNING.search(header):
        return Result("unknown", body, process=running[1])
    if header.startswith("Script failed"):
        return Result("failed", text)
    if header.startswith("Script "):
        return Result("ok" if header.startswith("Script completed") else "unknown", body)
    return None


def _in_prose(tool: str, text: str) -> Result:
    tool_failed = text.startswith(f"{tool} failed")
    if _REJECTED.match(text) or (tool_failed and "Rejected(" in text and "rejected by user" in text):
        return Result("rejected", text)
    if _CANCELLED.match(text):
        return Result("cancelled", text)
    if tool_failed or text.startswith(_FAILURES):
        status = _SANDBOX_EXIT_CODE.match(text)
        return Result("failed", text, int(status[1]) if status else None)
    return Result("ok", text)
