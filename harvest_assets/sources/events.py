"""What every source turns its agent's records into."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Literal, NamedTuple

Speaker = Literal["human", "assistant", "tool", "harness"]
TurnKind = Literal[
    # human
    "prompt",
    "rejection",  # words typed while refusing a tool call
    "approval",  # words typed while allowing one
    "queued",  # typed mid-turn
    "answer",  # typed in reply to the agent's question
    "replayed",  # a prompt of another agent's session, which this agent imported
    # assistant
    "message",
    "tool_call",
    # tool
    "tool_result",
    # harness
    "interruption",  # the person stopped the agent, or refused a call without a word
    "compaction",  # one per compaction
    "delegation",  # another agent's words in the user role
    "shell",  # a command that the person ran, or its output
    "scheduled",  # a prompt that a timer or an automation sent
    "error",  # the agent's runtime or its model service failed
    "notice",  # anything else
]
# What the person did without typing a prompt: picked an option, ran a `!` command, or gave a slash command.
Action = Literal["choice", "shell", "command"]
Outcome = Literal["ok", "failed", "rejected", "prevented", "cancelled", "unknown"]


class Place(NamedTuple):
    """Where a record stands in the agent's file. Lines count from 1; bytes are those of the uncompressed file."""

    line: int
    start: int
    end: int


class Record(NamedTuple):
    place: Place
    data: dict[str, Any]


@dataclass(slots=True)
class Turn:
    """One block of speech, with its whole text: the pipeline trims and redacts.

    `key` identifies the block among all of this agent's transcripts. It holds no path, does not change as the
    file grows, and is the same in every fork that copied the block: that is how copies come to count once.
    """

    key: str
    place: Place
    speaker: Speaker
    kind: TurnKind
    text: str
    ts: datetime | None = None
    action: Action | None = None


@dataclass(slots=True)
class ToolCall:
    """A call with its outcome. `turn_key` names its `tool_call` turn, and `result_key` its `tool_result` turn."""

    turn_key: str
    tool: str
    outcome: Outcome = "unknown"
    result_key: str | None = None
    command: str | None = None  # The shell command line, when the tool is a shell.
    exit_code: int | None = None
    cwd: str | None = None
    ts: datetime | None = None
    seconds: float | None = None
    output_chars: int = 0
    reads: list[str] = field(default_factory=list)  # Paths as recorded; the pipeline resolves them.
    writes: list[str] = field(default_factory=list)


@dataclass(slots=True)
class Usage:
    """Tokens of one model reply. Events with one `key` count once, at their maximum.

    `input_tokens` excludes both kinds of cached tokens.
    """

    key: str
    model: str | None = None
    ts: datetime | None = None
    input_tokens: int = 0
    output_tokens: int = 0
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0


@dataclass(slots=True)
class SessionFacts:
    """What a record tells of its session. Later values replace earlier ones; None changes nothing."""

    agent_version: str | None = None
    branch: str | None = None
    model: str | None = None
    title: str | None = None
    headless: bool | None = None


@dataclass(slots=True)
class Skipped:
    """A line or record that gave nothing. Neither field may quote content, which could hold a secret."""

    place: Place
    problem: Literal["unreadable", "unknown", "ignored"]  # What is `ignored` is new, and shows no words or calls.
    reason: str
    shape: str = ""


Event = Turn | ToolCall | Usage | SessionFacts | Skipped
