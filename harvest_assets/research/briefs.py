"""Briefs in the ledger."""

import json
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass

from harvest_assets.research.notes import Notes
from harvest_assets.research.novelty import Novel
from harvest_assets.research.scoring import Criteria, status_of
from harvest_assets.research.targets import Target
from harvest_assets.store.clock import stamp
from harvest_assets.store.ids import stable_id
from harvest_assets.store.ledger import Ledger

_KNOWN = "SELECT text FROM brief_statements ORDER BY brief_id, position"


@dataclass(frozen=True)
class Brief:
    provider: str
    private: bool  # It came out of the user's own material.
    novel: Sequence[Novel]  # Of one source.
    criteria: Criteria
    notes: Notes

    @property
    def status(self) -> str:
        return status_of(self.criteria, self.novel)

    @property
    def project(self) -> str | None:
        return self.novel[0].statement.source.project


def known_statements(ledger: Ledger) -> list[str]:
    """Of every term, and of discarded briefs too."""
    return [text for (text,) in ledger.execute(_KNOWN)]


def store_brief(ledger: Ledger, target: Target, brief: Brief, redact: Callable[[str], str]) -> str:
    """Inside the caller's transaction. The statements are redacted already."""
    first = brief.novel[0].statement
    brief_id = stable_id("brief", target.target_id, first.source.locator, first.text, length=10)
    lists = brief.notes.model_dump(exclude={"executive_summary"})
    row = {
        "brief_id": brief_id,
        "target_id": target.target_id,
        "status": brief.status,
        "provider": brief.provider,
        "private": brief.private,
        "source_kind": first.source.kind,
        "source": redact(first.source.locator),
        "title": first.source.title and redact(first.source.title),
        "source_project": first.source.project,
        "source_date": first.date and stamp(first.date),
        "author": first.author and redact(first.author),
        "executive_summary": redact(brief.notes.executive_summary),
        **{name: json.dumps(list(map(redact, texts))) for name, texts in lists.items()},
        "score": brief.criteria.score,
        **asdict(brief.criteria),
        "created_at": stamp(),
    }
    ledger.execute(f"INSERT INTO briefs ({', '.join(row)}) VALUES ({', '.join(f':{name}' for name in row)})", row)
    ledger.executemany(
        "INSERT INTO brief_statements VALUES (?, ?, ?, ?, ?, ?, ?)",
        [
            (brief_id, position, said.text, change, said.weight, redact(said.citation), said.turn_id)
            for position, (said, change, _) in enumerate(brief.novel, 1)
        ],
    )
    return brief_id
