"""A digest as data. Every text is plain and untrusted; backticks in it mark code."""

import shlex
from dataclasses import dataclass, field
from datetime import UTC, date, datetime
from typing import Literal

from harvest_assets.digest.days import Day


@dataclass(frozen=True)
class Period:
    """What a digest covers: one day or several, of one project or of all."""

    first: Day
    last: Day
    project: str | None = None

    @property
    def is_one_day(self) -> bool:
        return self.first == self.last

    @property
    def start(self) -> datetime:
        return self.first.start

    @property
    def end(self) -> datetime:
        return self.last.end

    @property
    def bounds(self) -> dict[str, datetime | str | None]:
        """The bounds, as the parameters `$start`, `$end` and `$project` of a query."""
        return {"start": self.start.astimezone(UTC), "end": self.end.astimezone(UTC), "project": self.project}


Category = Literal[
    "tool-failure", "latency", "context-pressure", "daemon-lifecycle", "auth-env",
    "observability-gap", "doc-gap", "missing-skill", "bug-candidate", "process-improvement",
]  # fmt: skip
Destination = Literal[
    "knowledge", "skill", "issue-draft", "code-investigation", "observability-improvement", "no-action"
]
Level = Literal["low", "medium", "high"]
LEVELS: tuple[Level, ...] = ("low", "medium", "high")
Section = Literal[
    "High-signal findings", "Quick wins", "Issue candidates", "Observability gaps", "No-action observations"
]


def opening_command(session_id: str, turn_id: str) -> str:
    """Prints the session around that turn. The local page makes a link of it."""
    return f"harvest sessions {shlex.quote(session_id)} --turn {turn_id}"


@dataclass(frozen=True)
class Evidence:
    session_id: str
    source_path: str
    line: int
    quote: str
    turn_id: str | None = None  # None for a record that gave no turn.


@dataclass(frozen=True)
class DigestFinding:
    slug: str  # The same on every day and in every store.
    title: str
    category: Category
    severity: Level
    confidence: Level
    occurrences: int
    sessions: int
    agents: list[str]
    projects: list[str]
    pattern: str
    impact: str
    destination: Destination
    next_step: str
    needs_approval: bool  # The next step changes credentials, permissions or what is installed, or is seen by others.
    evidence: list[Evidence]
    section: Section
    session_ids: list[str]  # Every session that it counts, those of earlier days too.
    fix: str | None = None  # What worked next, where history shows it.
    lesson: str | None = None  # What an agent should be told, where that is known.
    is_news: bool = True  # False for a finding of the day before that has not grown.
    cause: str | None = None  # Only a model words this.
    worded_by: str | None = None  # The model that worded `cause` and `next_step`.


@dataclass(frozen=True)
class Lesson:
    learning_id: str
    text: str


@dataclass(frozen=True)
class Scanned:
    start: datetime
    end: datetime
    sessions: dict[str, int]  # By agent.
    turns: int
    prompts: int
    tool_calls: int
    failed_calls: int
    models: list[str]  # The agents'.
    extractor: str
    spend_usd: float  # Harvest's own model calls on that day.
    skipped: list[str]
    drift: list[str]  # Signs that an agent has just changed its format, so that the day may only seem quiet.
    model_waits: str | None  # Why model calls wait, and what the user can do.


@dataclass(frozen=True)
class Extra:
    """A further section. See `extras`."""

    title: str
    lines: list[str]
    learning_ids: list[str] = field(default_factory=list)
    session_ids: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Digest:
    day: date  # The last that it covers.
    scanned: Scanned
    new_lessons: list[Lesson]
    to_review: list[Lesson]
    review_total: int
    findings: list[DigestFinding]  # The weightiest first.
    ordinary_failures: int  # Failed calls that are part of no finding.
    extras: list[Extra]
    since: date | None = None  # The first, if it covers several.
    project: str | None = None

    @property
    def dates(self) -> str:
        return f"{self.since} to {self.day}" if self.since else str(self.day)

    @property
    def options(self) -> str:
        """The options that ask for this digest on the command line."""
        since = f"--since {self.since} " if self.since else ""
        return f"{since}--date {self.day}" + (f" --project {shlex.quote(self.project)}" if self.project else "")

    @property
    def news(self) -> list[DigestFinding]:
        return [finding for finding in self.findings if finding.section != "No-action observations"]

    @property
    def is_quiet(self) -> bool:
        return not (self.findings or self.new_lessons or self.to_review or self.extras)
