"""The failures that come back in a project, grouped by cause, each as a lesson with its sightings."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime

from harvest_assets.extract.commands import steps_of
from harvest_assets.extract.failure_text import Failure, lesson_text, relative_to, usual_remedy
from harvest_assets.store.ids import stable_id
from harvest_assets.store.lake_views import Database
from harvest_assets.store.lineage import fetch

_FAILURES = """
SELECT f.*, s.project, coalesce(s.checkout, s.project) AS root
FROM {schema}failures f JOIN {schema}sessions s USING (session_id)
WHERE {where} ORDER BY f.ts, f.result_turn_id
"""
_MAY_RECUR = """
error_line != '' AND NOT s.subagent AND s.project NOT NULL AND ($all OR list_contains($projects, s.project))
"""
_SESSIONS = "SELECT project, count(*) FROM {schema}sessions WHERE NOT subagent GROUP BY project"

# How often a recurring error of each kind is a fact about the project. The rest are slips that agents make anywhere.
_PRIORS = {
    "missing-command": 0.8, "ignored-path": 0.75, "wrong-installer": 0.8, "wrong-version": 0.8, "no-ports": 0.8,
    "missing-variable": 0.8, "unknown-option": 0.7, "unformatted": 0.7, "no-service": 0.65, "no-memory": 0.65,
    "no-network": 0.65, "permission": 0.6, "blocked": 0.6, "missing-module": 0.6, "missing-script": 0.6,
    "wrong-folder": 0.55, "authentication": 0.5, "port-in-use": 0.45, "timeout": 0.45, "failure": 0.35,
    "commit-hook": 0.3, "lint-rule": 0.3, "crash": 0.25, "unmatched-glob": 0.25, "missing-path": 0.2,
    "import-error": 0.1,
}  # fmt: skip
_SLIP = 0.03
_PERVASIVE_SHARE = 0.2  # Of a project's sessions. A slip that is this common there has a cause in the project.


@dataclass(frozen=True)
class FailedCall:
    session_id: str
    transcript_id: str
    ts: datetime | None
    turn_id: str  # The result's.
    quote: str  # A substring of that turn's text.
    signature: str
    command: str | None
    worked_next: str | None
    verified: bool


@dataclass(frozen=True)
class RecurringFailure:
    key: str  # Stays the same as history grows.
    project: str
    kind: str
    signatures: list[str]
    text: str  # Whatever it takes from a command or an output stands in a code span.
    score: float  # How likely it is a lesson about the project, whatever its number of sessions.
    sightings: list[FailedCall]  # One per session, the oldest first.
    fixes: list[str]  # The texts of its verified fixes, which are candidates of their own.


def recurring_failures(db: Database, *projects: str) -> list[RecurringFailure]:
    """The failures seen in two sessions or more, the most promising first. By default, those of all projects.

    `db` is the lake or the published database.
    """
    wanted = {"all": not projects, "projects": list(projects)}
    sessions = dict(db.execute(_SESSIONS.format(schema=_schema(db))).fetchall())
    found = [
        _recurring(owner, cause, rows, sessions[owner])
        for (owner, cause), rows in by_cause(read_failures(db, _MAY_RECUR, wanted)).items()
        if len({row.session_id for row in rows}) > 1
    ]
    return sorted(found, key=lambda one: (-one.score * len(one.sightings) ** 0.5, one.key))


def read_failures(db: Database, where: str, parameters: Mapping[str, object]) -> list[Failure]:
    """`where` is SQL over the failure `f` and its session `s`."""
    return [Failure(**row) for row in fetch(db, _FAILURES.format(schema=_schema(db), where=where), parameters)]


def by_cause(failures: Iterable[Failure]) -> dict[tuple[str, tuple[str, str]], list[Failure]]:
    """Groups the failures by project and cause."""
    groups = defaultdict(list)
    for failure in failures:
        groups[failure.project or "", cause_of(failure)].append(failure)
    return groups


def cause_of(failure: Failure) -> tuple[str, str]:
    """A kind and a subject that related signatures share. It rests on the one row, so a group never changes its key."""
    kind, path = failure.kind, relative_to(failure.root, failure.path)
    if failure.remedy == "moved" and kind in ("missing-path", "missing-script", "failure"):
        return "wrong-folder", ""
    if kind == "missing-path":
        return kind, path
    if kind == "missing-module" and path != failure.path:
        # Several modules that one folder cannot import have one cause: that folder.
        folders = path.split("/")[:-1][:2]
        if folders and "node_modules" not in folders:
            return kind, "/".join(folders) + "/"
    return kind, failure.subject


def _schema(db: Database) -> str:
    return "lake." if db.execute("SELECT current_database()").fetchall() == [("memory",)] else ""


def _recurring(project: str, cause: tuple[str, str], rows: Sequence[Failure], sessions: int) -> RecurringFailure:
    # The first of each session, so that a sighting stays where it is while the session goes on.
    firsts = {row.session_id: row for row in reversed(rows)}
    sightings = [
        FailedCall(
            row.session_id, row.transcript_id, row.ts, row.result_turn_id, row.error_line, row.signature, row.command,
            row.worked_next, row.verified,
        )
        for row in rows
        if firsts[row.session_id] is row
    ]  # fmt: skip
    return RecurringFailure(
        stable_id(project, *cause, length=16),
        project,
        cause[0],
        sorted({row.signature for row in rows}),
        lesson_text(*cause, rows),
        lesson_score(cause, rows, len(sightings) / sessions),
        sightings,
        sorted({row.fix for row in rows if row.fix}),
    )


def lesson_score(cause: tuple[str, str], rows: Sequence[Failure], share: float) -> float:
    """`share` is the part of the project's sessions in which it occurs."""
    kind, subject = cause
    sessions = len({row.session_id for row in rows})
    score = _PRIORS.get(kind, _SLIP)
    if kind == "edit-mismatch" and subject and share >= _PERVASIVE_SHARE and sessions > 4:
        score = 0.45
    if kind == "missing-path" and not subject:
        score = _SLIP
    steps = [step for row in rows for step in steps_of(row.command or "")]
    if kind in ("failure", "unmatched-glob") and steps and all(step.only_looks for step in steps):
        score *= 0.4  # Looking in the wrong place is part of finding one's way.
    if kind == "blocked" and not any(row.command for row in rows):
        score *= 0.4  # Such a hook objects to what was written, which the rows do not show.
    if any(row.verified for row in rows):
        score += (1 - score) * 0.6
    elif score > _SLIP and (remedy := usual_remedy(rows)) and remedy.sessions > 1:
        score += (1 - score) * 0.25  # It was solved in the same way twice, so there is something to write down.
    if len({row.ts.date() for row in rows if row.ts}) == 1:
        score *= 0.7  # One bad day may be one passing fault.
    return round(score, 3)
