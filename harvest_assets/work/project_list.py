"""The projects that the agents have worked in, tracked or not."""

from dataclasses import dataclass, field

from harvest_assets.store.file_paths import is_within, normalize
from harvest_assets.store.home import Home
from harvest_assets.store.ledger import Ledger
from harvest_assets.store.projects import Projects
from harvest_assets.store.tracking import Tracking
from harvest_assets.work.survey import survey

_SESSIONS = """
SELECT agent, cwd, session_id, max(archived) FROM (
    SELECT agent, cwd, identity ->> 'session_id' AS session_id, 0 AS archived FROM files WHERE identity NOT NULL
    UNION ALL SELECT agent, cwd, session_id, 1 FROM transcripts
)
WHERE session_id NOT IN (SELECT session_id FROM forgotten_sessions) GROUP BY agent, session_id ORDER BY agent
"""


@dataclass
class ProjectSummary:
    project: str | None  # None for the sessions whose project is unresolved.
    tracked: bool = False
    agents: list[str] = field(default_factory=list)
    sessions: int = 0
    archived_sessions: int = 0


def list_projects(home: Home, ledger: Ledger) -> list[ProjectSummary]:
    """Of an untracked transcript, only the head that names its folder is read."""
    survey(ledger, untracked_agents=True)
    tracking, projects = Tracking(ledger), Projects(ledger)
    found: dict[str | None, ProjectSummary] = {}
    for agent, cwd, _, archived in ledger.execute(_SESSIONS):
        if cwd and is_within(cwd, normalize(str(home.model_calls))):
            continue
        project = projects.place(cwd).project
        summary = found.setdefault(project, ProjectSummary(project))
        summary.tracked |= tracking.rule_for(agent, cwd, project) is not None
        summary.agents += [] if agent in summary.agents else [agent]
        summary.sessions += 1
        summary.archived_sessions += archived
    for rule in tracking.rules:
        if rule.included and rule.path and not any(project and is_within(project, rule.path) for project in found):
            found[rule.path] = ProjectSummary(rule.path, tracked=True)
    return sorted(found.values(), key=lambda summary: (not summary.tracked, -summary.sessions, summary.project or ""))
