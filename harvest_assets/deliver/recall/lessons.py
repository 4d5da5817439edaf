"""The promoted lessons that hold in a project, and how many of them fit."""

import json
import os
import sqlite3
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path

from harvest_assets.deliver.lesson_text import bullet
from harvest_assets.deliver.pins import pinned_ids
from harvest_assets.deliver.recall.query import apart
from harvest_assets.extract.chunking import estimate_tokens
from harvest_assets.store.file_paths import mentioned_paths
from harvest_assets.store.ledger import Ledger
from harvest_assets.store.projects import lessons_project, own_project
from harvest_assets.store.tracking import Tracking, typed_path

COLUMNS = "l.learning_id, l.project, l.text, l.kind, l.sessions, l.files"
# From 1 to 2: sessions that said it, up to five, and whether a person or a tool result stands behind it.
STRENGTH = "(1 + 0.15 * min(l.sessions, 5) + 0.15 * l.decided + 0.1 * (l.origin IS NOT 'assistant'))"
# Of two promoted lessons in one scope that contradict each other, the newer waits until the person has chosen.
_DECIDED = """(
    SELECT coalesce(max(decision_id), 0) FROM decisions d
    WHERE d.learning_id = {} AND NOT undone AND action IN ('promote', 'edit', 'keep_both')
)"""
_HELD_BACK = f"""
SELECT iif({_DECIDED.format("src_id")} > {_DECIDED.format("dst_id")}, src_id, dst_id)
FROM relations CROSS JOIN learnings a ON a.learning_id = src_id CROSS JOIN learnings b ON b.learning_id = dst_id
WHERE relation = 'conflicts_with' AND a.status = 'promoted' AND b.status = 'promoted' AND a.project IS b.project
"""
# A project's own lesson overrides one of the user's that says otherwise.
IN_SCOPE = f"""l.learning_id NOT IN ({_HELD_BACK}) AND (l.project = :project OR l.project IS NULL AND NOT EXISTS (
    SELECT 1 FROM relations r
    CROSS JOIN learnings own ON own.learning_id = iif(r.src_id = l.learning_id, dst_id, src_id)
    WHERE (r.dst_id = l.learning_id AND relation IN ('supersedes', 'conflicts_with')
        OR r.src_id = l.learning_id AND relation = 'conflicts_with')
        AND own.status = 'promoted' AND own.project = :project
))"""
_STRONGEST = f"""
SELECT {COLUMNS}, {STRENGTH} AS score FROM learnings l WHERE status = 'promoted' AND {IN_SCOPE}
ORDER BY learning_id IN (SELECT value FROM json_each(:pinned)) DESC,
    score DESC, kind = 'rule' DESC, project IS NULL, last_seen DESC, learning_id LIMIT :limit
"""
_WITH_SIGNATURE = f"""
SELECT {COLUMNS}, {STRENGTH} AS score FROM learnings l WHERE status = 'promoted' AND {IN_SCOPE}
    AND EXISTS (SELECT 1 FROM members m WHERE m.learning_id = l.learning_id AND anchor = :signature AND NOT retired)
ORDER BY score DESC, learning_id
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
        files = list(dict.fromkeys([*json.loads(row["files"]), *mentioned_paths(apart(row["text"]))]))
        return cls(row["learning_id"], row["project"], row["text"], row["kind"], row["sessions"], files, row["score"])

    def scope(self) -> tuple[str, ...]:
        """Globs of what it governs in its project. Empty unless all exists: "Next.js" only looks like a file."""
        if not self.project:
            return ()
        globs = set()
        for name in self._governed():
            place = Path(self.project, name)
            if "*" in name:
                globs.add(name if "/" in name else f"**/{name}")
            elif os.path.exists(place):  # noqa: PTH110 (`Path.exists` raises on a name that is too long.)
                globs.add(f"{name.rstrip('/')}/**" if place.is_dir() else name)
            else:
                return ()
        return tuple(sorted(globs))

    def governs(self, path: str) -> bool:
        """`path` is relative to the project."""
        names = (name.rstrip("/").replace("**/", "*") for name in self._governed())
        return any(fnmatchcase(f"/{path}/", f"*/{name}/*") for name in names)

    def _governed(self) -> list[str]:
        from harvest_assets.deliver.recall.governed import governed_paths  # Its patterns take a while to compile.

        return governed_paths(self.text.replace(f"{self.project}/", "") if self.project else self.text)


def served_project(ledger: Ledger, folder: str | Path) -> str | None:
    """The project of an agent that works in this folder. One that is not tracked gets the user's lessons only."""
    project = own_project(ledger, folder)
    return lessons_project(ledger, project) if Tracking(ledger).rule_for(None, typed_path(folder), project) else None


def strongest(ledger: Ledger, project: str | None, limit: int = -1) -> Iterator[Lesson]:
    """The project's and the user's: the pinned ones, then by strength of evidence."""
    values = {"project": project, "limit": limit, "pinned": json.dumps(pinned_ids(ledger))}
    return map(Lesson.from_row, ledger.execute(_STRONGEST, values).fetchall())


def with_signature(ledger: Ledger, project: str | None, signature: str) -> list[Lesson]:
    """Those that were learned from this error."""
    if not ledger.execute("SELECT 1 FROM pragma_table_info('members') WHERE name = 'anchor'").fetchall():
        return []  # A hook may meet a ledger that no command has upgraded yet.
    return list(map(Lesson.from_row, ledger.execute(_WITH_SIGNATURE, {"project": project, "signature": signature})))


def count_in_scope(ledger: Ledger, project: str | None) -> int:
    query = f"SELECT count(*) FROM learnings l WHERE status = 'promoted' AND {IN_SCOPE}"
    return int(ledger.execute(query, {"project": project}).fetchone()[0])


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
