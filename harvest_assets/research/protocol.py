"""What a research provider does: it finds sources for a term, and distils each into cited statements."""

from dataclasses import dataclass, field
from datetime import datetime
from functools import cache
from importlib.metadata import entry_points
from typing import Protocol

from harvest_assets.models.protocol import Wait
from harvest_assets.store.errors import HarvestError
from harvest_assets.store.home import Home
from harvest_assets.store.settings.sections import PROVIDER_GROUP

PURPOSE = "research"  # Labels model calls, so that their tokens are put down to the target.


@dataclass(frozen=True)
class Inquiry:
    term: str
    domain: str | None
    project: str | None
    marks: frozenset[str]  # All the `Findings.marks` of earlier passes on this target.
    unattended: bool


@dataclass(frozen=True)
class Source:
    kind: str  # `session`, `document`, `web`, or a plug-in's own.
    locator: str  # The session's id, a path or a URL.
    title: str | None = None
    project: str | None = None


@dataclass(frozen=True)
class Statement:
    text: str
    source: Source
    citation: str  # A URL, or a file and line.
    credibility: float  # From 0 to 10.
    weight: float = 0.5  # From 0 to 1: how well it explains the term.
    author: str | None = None
    date: datetime | None = None
    turn_id: str | None = None
    explains: bool = True  # A brief with no statement that does waits in quarantine, whatever its score.


@dataclass(frozen=True)
class Findings:
    statements: list[Statement]  # Best first. Those of one source become one brief.
    marks: frozenset[str] = frozenset()  # Hashes of what was weighed, by which to skip it next time.
    left_out: dict[str, int] = field(default_factory=dict)  # Counts, by a phrase such as "documents too large".


class Provider(Protocol):
    """Registered under `harvest.research_providers`, and switched on in `research.providers`."""

    remote: bool  # It sends the term away or spends money, so it gets no private term and no dry run.

    def research(self, home: Home, inquiry: Inquiry) -> Findings | Wait:
        """A `Wait` keeps the target in the queue."""


@cache
def provider_named(name: str) -> Provider:
    try:
        provider: Provider = entry_points(group=PROVIDER_GROUP)[name].load()()
    except Exception as error:
        raise HarvestError(f"The research provider {name} does not load ({error!r}). Mend or remove it.") from error
    return provider
