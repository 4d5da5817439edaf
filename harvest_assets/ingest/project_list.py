"""Lists the projects that the agents have worked in, and assigns one to sessions that have none."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from harvest_assets.ingest.file_identity import Consent
from harvest_assets.ingest.joining import find_joins
from harvest_assets.ingest.session_ids import session_meant
from harvest_assets.ingest.survey import survey
from harvest_assets.store.errors import HarvestError
from harvest_assets.store.file_paths import is_within
from harvest_assets.store.home import Home
from harvest_assets.store.ledger import Ledger, transaction
from harvest_assets.store.projects import Projects
from harvest_assets.store.tracking import INTAKE_DUE, Tracking

_SESSIONS = """
SELECT agent, session_id, max(identity ->> 'workspace') AS workspace, max(cwd) AS cwd, max(archived) AS archived,
       max(path) AS path
FROM (
    SELECT agent, cwd, identity, identity ->> 'session_id' AS session_id, 0 AS archived, path
    FROM files WHERE identity NOT NULL AND identity ->> 'stand_in' IS NOT 'day'
    UNION ALL SELECT agent, cwd, identity, session_id, 1, NULL FROM transcripts
)
WHERE session_id NOT IN (SELECT session_id FROM forgotten_sessions)
GROUP BY agent, session_id ORDER BY agent, session_id
"""


@dataclass(frozen=True)
class KnownSession:
    agent: str
    session_id: str
    workspace: str | None
    path: str | None  # None once the agent has deleted the file.
    project: str | None
    tracked: bool
    archived: bool


@dataclass
class ProjectSummary:
    project: str | None  # None for the sessions whose project is unresolved.
    tracked: bool = False
    agents: list[str] = field(default_factory=list)
    sessions: int = 0
    archived_sessions: int = 0
    joined_to: str | None = None  # The project whose lessons it shares.
    joined_because: str | None = None


def known_sessions(home: Home, ledger: Ledger) -> list[KnownSession]:
    """Every session. Of an untracked transcript, only the start that names its folder is read."""
    survey(ledger, untracked_agents=True)
    consent, projects, sessions = Consent(home, ledger), Projects(ledger), []
    for agent, session_id, workspace, cwd, archived, path in ledger.execute(_SESSIONS):
        folder = projects.assigned_folder(agent, session_id, workspace) or cwd
        if not consent.is_own_call(folder):
            state = (projects.place(folder).project, consent.rule_for(agent, folder) is not None, bool(archived))
            sessions.append(KnownSession(agent, session_id, workspace, path, *state))
    return sessions


def list_projects(home: Home, ledger: Ledger) -> list[ProjectSummary]:
    found: dict[str | None, ProjectSummary] = {}
    for session in known_sessions(home, ledger):
        summary = found.setdefault(session.project, ProjectSummary(session.project))
        summary.tracked |= session.tracked
        summary.agents += [] if session.agent in summary.agents else [session.agent]
        summary.sessions += 1
        summary.archived_sessions += session.archived
    for rule in (tracking := Tracking(ledger)).rules:
        if rule.included and rule.path and not any(project and is_within(project, rule.path) for project in found):
            found[rule.path] = ProjectSummary(rule.path, tracked=True)
    for folder, (project, reason) in find_joins(ledger).items():
        summary = found.setdefault(folder, ProjectSummary(folder, tracking.rule_for(None, folder) is not None))
        summary.joined_to, summary.joined_because = (project, reason) if project != folder else (None, None)
    return sorted(found.values(), key=lambda summary: (not summary.tracked, -summary.sessions, summary.project or ""))


# Gives a project to sessions whose agent recorded no working folder.


def find_session(sessions: Sequence[KnownSession], wanted: str) -> KnownSession:
    """Finds a session by its id, or the start of it."""
    by_id = {session.session_id: session for session in sessions}
    return by_id[session_meant(wanted, by_id, "To list those with no project: harvest assign")]


def assign(ledger: Ledger, session: KnownSession, folder: str, whole_workspace: bool) -> None:
    """The ledger keeps it apart from the placements, which every run works out again."""
    if whole_workspace and not session.workspace:
        raise HarvestError(f"{session.agent} names no workspace for this session. Leave out --workspace.")
    key = session.workspace if whole_workspace else session.session_id
    with transaction(ledger):
        ledger.execute(
            "DELETE FROM assignments WHERE agent = ? AND session_or_workspace = ?", (session.agent, session.session_id)
        )
        ledger.execute("INSERT OR REPLACE INTO assignments VALUES (?, ?, ?)", (session.agent, key, folder))
        INTAKE_DUE.set(ledger, "a session was assigned to a project")
