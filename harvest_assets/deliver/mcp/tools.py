"""The tools. Each call opens the store anew, so it sees new data, and keeps to the folder's project."""

import re
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from datetime import date, datetime, time
from pathlib import Path
from typing import Annotated, TypeVar

from pydantic import BaseModel, Field

from harvest_assets.curate import search
from harvest_assets.curate.search import search_briefs
from harvest_assets.deliver import deliveries, recall
from harvest_assets.deliver.mcp import answers
from harvest_assets.extract.protocol import LOOKUP_KINDS, Kind
from harvest_assets.models.withheld import withheld_sessions
from harvest_assets.search.lessons import nearest_lessons
from harvest_assets.search.reading import list_sessions
from harvest_assets.store.errors import HarvestError
from harvest_assets.store.file_paths import normalize
from harvest_assets.store.home import Home
from harvest_assets.store.lake_views import Database
from harvest_assets.store.ledger import open_ledger
from harvest_assets.store.lineage import Row, fetch, read_lineage

# The findings about a file, or those of the sessions that gave a lesson.

_FINDINGS = """
WITH about AS (SELECT src_id AS candidate_id, dst_id AS file FROM edges WHERE relation = 'references'),
direct AS (
    FROM candidates WHERE learning_id = $learning
        OR candidate_id IN (SELECT candidate_id FROM about WHERE ends_with('/' || file, $file))
        -- A bare name has no edge unless a tool has opened the file.
        OR (regexp_matches(text, $name)
            AND candidate_id NOT IN (SELECT candidate_id FROM about WHERE ends_with(file, $end)))
)
SELECT c.*, l.status FROM candidates c JOIN sessions s USING (session_id) LEFT JOIN learnings l USING (learning_id)
WHERE s.project = $project AND (len($kinds::VARCHAR[]) = 0 OR list_contains($kinds::VARCHAR[], c.kind))
    AND (candidate_id IN (SELECT candidate_id FROM direct)
        OR session_id IN (SELECT session_id FROM direct WHERE learning_id = $learning))
-- Several extractors may have seen the same lesson in one turn.
QUALIFY row_number() OVER (
    PARTITION BY c.turn_id, coalesce(c.learning_id, candidate_id) ORDER BY c.score DESC, candidate_id
) = 1
ORDER BY candidate_id IN (SELECT candidate_id FROM direct) DESC, c.confidence = 'low', c.ts DESC, candidate_id
"""


def find_findings(
    db: Database, project: str, file: str | None, learning_id: str | None, kinds: Sequence[str] = ()
) -> list[Row]:
    """The doubtful ones come last. A lesson's own findings come before the others of its sessions."""
    wanted: dict[str, object] = {"project": project, "learning": learning_id, "kinds": list(kinds)}
    wanted |= dict.fromkeys(("file", "end", "name"))
    if file:
        ending = f"/{normalize(file).lstrip('/')}"
        name = ending.rpartition("/")[2]
        as_a_word = rf"(?:^|[^\w/.-]){re.escape(name)}(?:$|[^\w.-]|\.(?:\s|$))" if "." in name else None
        wanted |= {"file": ending, "end": f"/{name}", "name": as_a_word}
    return fetch(db, _FINDINGS, wanted)


M = TypeVar("M", bound=BaseModel)
Limit = Annotated[int, Field(ge=1, le=100)]
Short = Annotated[str, Field(max_length=1000)]

_NO_PROJECT = ""  # To the queries, None would mean every project.
_MOST_FINDINGS = 20


@dataclass(frozen=True)
class Tools:
    home: Home
    folder: str

    def recall(
        self,
        query: Annotated[str, Field(description="The task, in a sentence.")],
        files: Annotated[list[Short], Field(max_length=50, description="Files that the task concerns.")] | None = None,
        limit: Limit = recall.DEFAULT_LIMIT,
        max_tokens: Annotated[int, Field(ge=1, le=10_000)] = recall.DEFAULT_TOKENS,
    ) -> answers.Lessons:
        """The user's approved lessons that fit a task, best first. Follow them. Empty when none fits."""
        with open_ledger(self.home) as ledger:
            project = recall.served_project(ledger, self.folder)
            fitting = recall.relevant(ledger, query, project, files or ())
            chosen = recall.within_budget(fitting, max_tokens, limit)
            deliveries.record(self.home, ledger, [lesson.learning_id for lesson in chosen], "mcp", project, None)
        lessons = _as(answers.Lesson, [asdict(lesson) for lesson in chosen])
        return answers.Lessons(lessons=lessons, left_out=len(fitting) - len(chosen))

    def why(self, id: Annotated[Short, Field(description="A learning_id or a candidate_id.")]) -> answers.Provenance:
        """Where a lesson or finding came from: its latest sessions, with the quotes and their lines."""
        project = self._project()
        with read_lineage(self.home) as db:
            found = search.why(db, id)
        # A lesson added by hand has no session, and so no project but its learning's.
        here = [row for row in found.candidates if row["project"] == project or not row["session_id"]]
        if not (found.learning["project"] in (project, None) if found.learning else here):
            raise HarvestError(f"There is no lesson {id} in this project.")
        shown = self._for_models(here)[-_MOST_FINDINGS:]
        if not (found.learning or shown):
            raise HarvestError(f"{id} is of a session that is kept from models.")
        return answers.Provenance(
            lesson=answers.Lesson.model_validate(found.learning) if found.learning else None,
            findings=_as(answers.QuotedFinding, shown),
            left_out=len(here) - len(shown),
            in_other_projects=len(found.candidates) - len(here),
            related=_as(answers.Related, [row for row in found.related if row["project"] in (project, None)]),
        )

    def search(
        self,
        query: Short,
        limit: Limit = 10,
        nearest: Annotated[bool, Field(description="If no lesson holds every word, give the nearest.")] = False,
    ) -> answers.Found:
        """Lessons that hold every word of the query, promoted ones first, and research briefs that do."""
        project = self._project()
        with read_lineage(self.home) as db:
            found, briefs = search.search(db, query, project), search_briefs(db, query, project)
            current = [row for row in found if row["status"] in ("promoted", "pending")]
            near = nearest_lessons(db, query, project) if nearest and not current else []
        current += near
        return answers.Found(
            lessons=_as(answers.Lesson, current[:limit]),
            nearest=bool(near),
            briefs=_as(answers.Brief, briefs[:limit]),
            left_out=len(current[limit:]) + len(briefs[limit:]),
        )

    def list_sessions(
        self,
        project: Annotated[Short, Field(description="Only this server's own project is allowed.")] | None = None,
        since: datetime | date | None = None,
        limit: Limit = 20,
    ) -> answers.Sessions:
        """This project's earlier sessions, newest first."""
        own = self._project()
        if project and self._project(project) != own:
            raise HarvestError(f"This server keeps to {own or 'user-scope lessons'}, and cannot list {project}.")
        start = since if since is None or isinstance(since, datetime) else datetime.combine(since, time())
        with read_lineage(self.home) as db:
            found = list_sessions(db, own, start.astimezone() if start else None)
        shown = self._for_models(found)[:limit]
        return answers.Sessions(sessions=_as(answers.Session, shown), left_out=len(found) - len(shown))

    def find_session_findings(
        self,
        file: Annotated[Short, Field(description="A path, or the end of one.")] | None = None,
        learning: Annotated[Short, Field(description="A learning_id.")] | None = None,
        kinds: list[Kind] | None = None,
        limit: Limit = 20,
    ) -> answers.Findings:
        """Findings about a file, or of a lesson's sessions. With neither: the open questions, todos and hypotheses."""
        if file and learning:
            raise HarvestError("Give either `file` or `learning`, not both.")
        with read_lineage(self.home) as db:
            learning_id = search.published_id(db, learning) if learning else None
            if file or learning:
                found = find_findings(db, self._project(), file, learning_id, kinds or ())
            else:
                found = search.list_findings(db, self._project(), kinds or LOOKUP_KINDS)
        shown = self._for_models(found)[:limit]
        return answers.Findings(findings=_as(answers.StatusFinding, shown), left_out=len(found) - len(shown))

    def propose_lesson(
        self, text: Annotated[str, Field(description="One sentence that stands on its own.")]
    ) -> answers.Proposal:
        """Suggests a lasting lesson for this project. No agent is given it until the user approves it."""
        from harvest_assets.curate.own_lessons import add_lessons  # Loads the redactor and the local models.

        if not (project := self._project()):
            raise HarvestError(f"{self.folder} is not tracked. The user can opt in with: harvest track {self.folder}")
        [added] = add_lessons(self.home, [text], project, proposed_by="an agent, over MCP")
        waits = added.status == "pending"
        message = "It waits for the user's review." if waits else f"That lesson is known already, and {added.status}."
        return answers.Proposal(learning_id=added.learning_id, status=added.status, message=message)

    def _for_models(self, rows: list[Row]) -> list[Row]:
        """Without those of sessions that the user keeps from models."""
        with open_ledger(self.home) as ledger:
            withheld = withheld_sessions(self.home, ledger)
        return [row for row in rows if row["session_id"] not in withheld]

    def _project(self, other_folder: str = "") -> str:
        with open_ledger(self.home) as ledger:
            return recall.served_project(ledger, Path(self.folder, other_folder)) or _NO_PROJECT


def _as(model: type[M], rows: list[Row]) -> list[M]:
    return [model.model_validate(row) for row in rows]
