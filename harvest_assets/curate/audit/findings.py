"""What an audit finds, with the counts and the dated quotes that show it."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, field
from datetime import datetime
from typing import Literal

from harvest_assets.curate.known import Written
from harvest_assets.curate.statements import Statement
from harvest_assets.extract.clauses import ROUTINE_WORDS, terms_of
from harvest_assets.store.lake_views import Database
from harvest_assets.store.lineage import Row, fetch

Kind = Literal["missing", "ignored", "outdated"]
RECURS = 2  # Sessions. One loose match with a line is too often chance.
MENDED = "mended"  # The dismissal of a line that was reworded for its failing command.
_QUOTES_SHOWN = 3
# Of a candidate's quotes: the person's words, else the error, else the first. A short prompt is shown whole.
_SIGHTINGS = """
SELECT c.learning_id, c.session_id, e.turn_id, coalesce(c.ts, started_at) AS ts,
    if(speaker = 'human' AND length(t.text) <= 140, t.text, e.quote) AS quote, c.score, c.reverses,
    CASE WHEN speaker != 'human' THEN if(speaker = 'assistant', 'agent', speaker)
        WHEN headless THEN 'script' WHEN imported THEN 'they' ELSE 'you' END AS who
FROM (FROM candidates WHERE list_contains($ids, learning_id)) c
JOIN evidence e USING (candidate_id) JOIN sessions s ON s.session_id = c.session_id
JOIN turns t ON (t.turn_id, t.transcript_id) = (e.turn_id, e.transcript_id)
WHERE coalesce(c.ts, started_at) IS NOT NULL
QUALIFY row_number() OVER (PARTITION BY candidate_id ORDER BY speaker != 'human', speaker != 'tool', seq, e.quote) = 1
ORDER BY c.ts, candidate_id
"""


@dataclass(frozen=True)
class DatedQuote:
    session_id: str
    turn_id: str
    ts: datetime
    who: str  # `you`, `script`, `they`, `agent` or `tool`.
    quote: str
    score: float = 0.0  # The highest is the most telling.
    reverses: bool = False  # It says the opposite of its lesson, and does not count.


@dataclass(frozen=True)
class AuditFinding:
    finding: Kind
    text: str  # The lesson that is missing, or the line that is ignored or outdated.
    why: str  # One sentence for the person.
    sightings: Sequence[DatedQuote] = field(default_factory=list)
    lesson: Row | None = None  # A row of `learnings`.
    statement: Statement | None = None  # The line that is ignored or outdated.
    proposal: str | None = None  # What an outdated line becomes when the finding is accepted. Empty removes it.
    nearby: Written | None = None  # For a missing lesson, a line that opposes or resembles it.

    @property
    def sessions(self) -> int:
        return sessions_of(self.sightings)

    @property
    def quotes(self) -> list[DatedQuote]:
        """A few, oldest first: those nearest to the text, each of another session, and any reversal."""
        chosen: list[DatedQuote] = []
        terms = set(terms_of(self.text)) - ROUTINE_WORDS
        latest_first = [seen for seen in reversed(self.sightings) if not seen.reverses]
        for seen in sorted(latest_first, key=lambda s: (-len(terms.intersection(terms_of(s.quote))), -s.score)):
            if not any(seen.session_id == other.session_id or _says_nothing_new(seen, other) for other in chosen):
                chosen.append(seen)
            if len(chosen) == _QUOTES_SHOWN:
                break
        reversals = [seen for seen in self.sightings if seen.reverses]
        return sorted(chosen + reversals[-_QUOTES_SHOWN:], key=lambda seen: seen.ts)

    def as_row(self) -> Row:
        return {
            "finding": self.finding,
            "text": self.text,
            "sessions": self.sessions,
            "learning_id": self.lesson and self.lesson["learning_id"],
            "file": self.statement and str(self.statement.path),
            "line": self.statement and self.statement.line,
            "why": self.why,
            "proposal": self.proposal,
            "quotes": [asdict(seen) for seen in self.quotes],
        }


def _says_nothing_new(seen: DatedQuote, other: DatedQuote) -> bool:
    return (seen.quote, seen.ts.date()) == (other.quote, other.ts.date())


def sessions_of(sightings: Iterable[DatedQuote]) -> int:
    return len({seen.session_id for seen in sightings if not seen.reverses})


def sightings_of(db: Database, lessons: Iterable[Row]) -> dict[str, list[DatedQuote]]:
    """The lessons' quotes by learning id, oldest first."""
    found: dict[str, list[DatedQuote]] = defaultdict(list)
    ids = [lesson["learning_id"] for lesson in lessons]
    for row in fetch(db, _SIGHTINGS, {"ids": ids}) if ids else ():
        found[row.pop("learning_id")].append(DatedQuote(**row))
    return found
