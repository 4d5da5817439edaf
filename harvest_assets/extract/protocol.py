"""The protocol that every extractor meets, and what it is given and returns."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal, NamedTuple, Protocol

from harvest_assets.sources.events import Outcome, Speaker, TurnKind

Kind = Literal["rule", "fix", "decision", "insight", "takeaway", "question", "todo", "hypothesis"]
Category = Literal["architecture", "testing", "performance", "security", "debugging", "tooling", "patterns"]
Origin = Literal["human", "verified", "assistant"]
Confidence = Literal["high", "medium", "low"]
Signal = Literal["repetition", "correction", "decision", "frustration", "standing_rule"]

# Findings to look up, not lessons: they never join a learning.
LOOKUP_KINDS: tuple[Kind, ...] = ("question", "todo", "hypothesis")


@dataclass(slots=True)
class SeenTurn:
    """A redacted turn. The last four fields are set on `tool_call` turns, and `outcome` also on their results."""

    turn_id: str
    speaker: Speaker
    kind: TurnKind
    text: str
    ts: datetime | None = None
    tool: str | None = None
    command: str | None = None
    outcome: Outcome | None = None
    result_turn_id: str | None = None


@dataclass(slots=True)
class Passage:
    """The turns of one chunk in order, with their stored text. The first `overlap` end the chunk before."""

    session_id: str
    turns: Sequence[SeenTurn]
    overlap: int = 0
    earlier_prompts: int = 0  # Human turns of this session before `turns[overlap]`.
    earlier: Sequence[SeenTurn] = ()  # Up to 60 turns before `turns[0]`, as context only.
    headless: bool = False


class Quote(NamedTuple):
    turn_id: str
    text: str  # A substring of that turn's text.


@dataclass(slots=True)
class Finding:
    """What an extractor found. The first quote anchors it: the candidate's id comes from that turn."""

    kind: Kind
    text: str
    category: Category
    origin: Origin
    confidence: Confidence
    score: float
    quotes: list[Quote]
    signals: list[Signal] = field(default_factory=list)
    standalone: bool = True  # False when the text needs `context` to be understood. It then never promotes itself.
    context: str = ""  # What the agent had just said or done.
    files: list[str] = field(default_factory=list)
    features: list[float] = field(default_factory=list)  # The ranker's inputs, kept so that decisions can tune it.
    group_key: str | None = None  # Findings of one project that share it are one lesson, and never promote themselves.
    joins: str | None = None  # The lesson that a finding with a `group_key` adds to.


class Extractor(Protocol):
    name: str
    version: str

    def extract(self, passage: Passage) -> Iterable[Finding]:
        """Findings whose last quoted turn is past the overlap."""
