"""The promoted lessons that hold in a project, and how many of them fit."""

import json
import re
import sqlite3
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from harvest_assets.deliver.lesson_text import bullet
from harvest_assets.extract.chunking import estimate_tokens
from harvest_assets.store.file_paths import mentioned_paths
from harvest_assets.store.ledger import Ledger
from harvest_assets.store.projects import project_of
from harvest_assets.store.tracking import Tracking, typed_path

COLUMNS = "l.learning_id, l.project, l.text, l.kind, l.sessions, l.files"
# From 1 to 2: sessions that said it, up to five, and whether a person or a tool result stands behind it.
STRENGTH = "(1 + 0.15 * min(l.sessions, 5) + 0.15 * l.decided + 0.1 * (l.origin IS NOT 'assistant'))"
# A project's own lesson overrides one of the user's that says otherwise.
IN_SCOPE = """(l.project = :project OR l.project IS NULL AND NOT EXISTS (
    SELECT 1 FROM relations r
    CROSS JOIN learnings own ON own.learning_id = iif(r.src_id = l.learning_id, dst_id, src_id)
    WHERE (r.dst_id = l.learning_id AND relation IN ('supersedes', 'conflicts_with')
        OR r.src_id = l.learning_id AND relation = 'conflicts_with')
        AND own.status = 'promoted' AND own.project = :project
))"""
_PLAIN_PATH = re.compile(r"[\w.][\w./+-]{0,200}", re.ASCII)  # Other characters might act in a glob or in frontmatter.
_STRONGEST = f"""
SELECT {COLUMNS}, {STRENGTH} AS score FROM learnings l WHERE status = 'promoted' AND {IN_SCOPE}
ORDER BY score DESC, kind = 'rule' DESC, project IS NULL, last_seen DESC, learning_id LIMIT :limit
"""


@dataclass(frozen=True)
class Lesson:
    learning_id: str
    project: str | None
    text: str
    kind: str
    sessions: int
    files: list[str]  # Those of its evidence, and those that its text names.
    score: float

    @classmethod
    def from_row(cls, row: sqlite3.Row) -> "Lesson":
        files = list(dict.fromkeys([*json.loads(row["files"]), *mentioned_paths(row["text"])]))
        return cls(row["learning_id"], row["project"], row["text"], row["kind"], row["sessions"], files, row["score"])

    def project_files(self) -> tuple[str, ...]:
        """Its files that exist in its project, as relative paths. "Next.js" only looks like one."""
        if not self.project:
            return ()
        names = {file.removeprefix(f"{self.project}/").removeprefix("./") for file in self.files}
        plain = (name for name in names if _PLAIN_PATH.fullmatch(name) and ".." not in name)
        return tuple(sorted(name for name in plain if Path(self.project, name).is_file()))


def served_project(ledger: Ledger, folder: str | Path) -> str | None:
    """The project of an agent that works in this folder. One that is not tracked gets the user's lessons only."""
    project = project_of(ledger, folder)
    return project if Tracking(ledger).rule_for(None, typed_path(folder), project) else None


def strongest(ledger: Ledger, project: str | None, limit: int = -1) -> Iterator[Lesson]:
    """The project's and the user's, by strength of evidence."""
    return map(Lesson.from_row, ledger.execute(_STRONGEST, {"project": project, "limit": limit}).fetchall())


def within_budget(lessons: Iterable[Lesson], max_tokens: int, limit: int) -> list[Lesson]:
    """In order. A lesson is never cut: one that does not fit gives way to the next."""
    chosen = []
    for lesson in lessons:
        if (cost := estimate_tokens(f"{bullet(lesson.text)}\n")) <= max_tokens:
            chosen.append(lesson)
            max_tokens -= cost
        if len(chosen) == limit:
            break
    return chosen
