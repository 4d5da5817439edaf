"""The agents' hook formats. All follow Claude Code's, and each departs from it somewhere."""

import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from harvest_assets.store.ids import stable_id
from harvest_assets.store.own_output import without_own_output

PLUG_IN = "plugin"  # In place of an agent's name: the plug-in's hooks are the same in every agent.
_PATCH = "*** Begin Patch"
_PATCHED_FILE = re.compile(r"^\*\*\* (?:(?:Add|Update|Delete) File|Move to): (.+)$", re.MULTILINE)
_COPILOT_STATUS = re.compile(r"\n?<[^<>\n]* exit code (-?\d+)>\s*\Z")
_GEMINI_STATUS = re.compile(r"^Exit Code: (-?\d+)$", re.MULTILINE)
_GEMINI_WRAPPER = re.compile(r"</?untrusted_context>\n?|^Output: |^(?:Exit Code|Process Group PGID): .*", re.MULTILINE)
_GEMINI_SUMMARY = b"<state_snapshot>"


@dataclass(frozen=True)
class Event:
    agent: str
    fields: dict[str, Any]

    @classmethod
    def read(cls, caller: str, fields: dict[str, Any]) -> "Event":
        return cls(_host_of_plug_in() if caller == PLUG_IN else caller, fields)

    @property
    def session_id(self) -> str:
        """The id of the person's session, also in a subagent."""
        keys = ("sessionId", "parent_agent_id", "session_id") if self.agent == "copilot" else ("session_id",)
        return next(value for value in map(self.fields.get, keys) if isinstance(value, str))

    @property
    def subagent_id(self) -> str:
        return str(self.fields.get("agent_id") or "")

    @property
    def cwd(self) -> Path:
        return Path(self.fields["cwd"])

    @property
    def started_in(self) -> Path:
        """Instruction files were loaded from there, wherever the agent has moved since."""
        is_told = self.agent in ("claude", "copilot", "gemini")  # The others may have inherited the variable.
        return Path((is_told and os.environ.get("CLAUDE_PROJECT_DIR")) or self.cwd)

    @property
    def starts_afresh(self) -> bool:
        """The session goes on without what hooks gave it."""
        source = self.fields.get("source")
        return source in ("compact", "clear") or (source == "resume" and self.agent in ("gemini", "copilot"))

    @property
    def can_be_refused(self) -> bool:
        """Whether the `action` hook can stop the action. The other agents run it only afterwards."""
        return self.agent in ("claude", "codex", "copilot")

    @property
    def prompt(self) -> str:
        """Gemini CLI and Copilot put what an earlier hook said in front of it."""
        return without_own_output(self.fields["prompt"].rpartition("</hook_context>")[2])

    @property
    def command(self) -> str:
        command = self._tool_input.get("command")
        return command if isinstance(command, str) and not self._patch else ""

    @property
    def edited_files(self) -> list[str]:
        named = (self._tool_input.get(key) for key in ("file_path", "filePath", "notebook_path", "path"))
        return [path for path in named if isinstance(path, str)] + _PATCHED_FILE.findall(self._patch)

    @property
    def outcome(self) -> tuple[str, bool | None]:
        """A command's output, and whether it failed."""
        match self.fields:
            case {"error": str(output)}:
                return output, True
            case {"tool_result": {"text_result_for_llm": str(output)}}:
                status = _COPILOT_STATUS.search(output)
                return _COPILOT_STATUS.sub("", output), bool(status and int(status[1]))
            case {"tool_response": {"llmContent": str(output)}}:
                return _GEMINI_WRAPPER.sub("", output), any(map(int, _GEMINI_STATUS.findall(output)))
            case {"tool_response": {"stdout": str(output)} as response}:
                return f"{output}\n{response.get('stderr', '')}", False
            case {"tool_response": str(output)}:
                return output, None  # Codex gives no status.
        return "", False

    def latest_summary(self) -> str:
        """Changes when Gemini CLI compacts. It has no hook for that: `PreCompress` fires on every turn."""
        path = Path(self.fields.get("transcript_path") or "")
        if self.agent != "gemini" or not path.is_file() or not path.stat().st_size:
            return ""
        import mmap

        with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as transcript:
            start = transcript.rfind(_GEMINI_SUMMARY)
            return "" if start < 0 else stable_id(transcript[start : start + 4000].partition(b"</state_snapshot>")[0])

    def adding(self, text: str, usual_event: str) -> dict[str, Any]:
        name = self.fields.get("hook_event_name", usual_event)
        if self.agent == "copilot" and name != "PreToolUse":
            return {"additionalContext": text}
        return {"hookSpecificOutput": {"hookEventName": name, "additionalContext": text}}

    def denying(self, reason: str) -> dict[str, Any]:
        if self.agent == "gemini":
            return {"decision": "deny", "reason": reason}
        denial = {"permissionDecision": "deny", "permissionDecisionReason": reason}
        return {"hookSpecificOutput": {"hookEventName": "PreToolUse", **denial}}

    @property
    def _tool_input(self) -> dict[str, Any]:
        given = self.fields.get("tool_input")
        return given if isinstance(given, dict) else {"input": given}

    @property
    def _patch(self) -> str:
        texts = (self._tool_input.get(key) for key in ("command", "input", "patchText"))
        return next((text for text in texts if isinstance(text, str) and text.startswith(_PATCH)), "")


def _host_of_plug_in() -> str:
    """Each sets CLAUDE_PLUGIN_ROOT for a plug-in's hooks, and the other two a variable of their own beside it."""
    if "COPILOT_PLUGIN_ROOT" in os.environ:
        return "copilot"
    return "codex" if "PLUGIN_ROOT" in os.environ else "claude"
