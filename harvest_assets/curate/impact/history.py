"""The sessions in which a lesson could have been needed, and those in which it was."""

from collections import defaultdict
from dataclasses import dataclass
from datetime import datetime

from harvest_assets.curate.impact.commands import commands_in, program_names, runs_either, runs_wrong
from harvest_assets.extract.fixes import Commands
from harvest_assets.store.file_paths import FileIndex, mentioned_paths
from harvest_assets.store.lake_views import Database
from harvest_assets.store.lineage import Row, fetch

_SESSIONS = """
SELECT session_id, agent, project, started_at, ended_at, human_turns > 0 AND NOT headless AS attended
FROM sessions WHERE NOT subagent AND NOT imported ORDER BY started_at, session_id
"""
_SAID = """
SELECT learning_id, session_id, ts FROM candidates
WHERE (origin IN ('human', 'tool') OR group_key IS NOT NULL) AND session_id IS NOT NULL AND NOT reverses
"""
_TAUGHT = (
    "SELECT learning_id, arg_min(session_id, (ts, session_id)) FROM candidates WHERE session_id NOT NULL GROUP BY ALL"
)
_CALLS = """
SELECT session_id, ts, command, failed FROM tool_calls
WHERE contains(command, $first) OR contains(command, $second)
"""
_STOPPED = """
SELECT command, project FROM tool_calls JOIN (SELECT session_id, project FROM sessions) USING (session_id)
WHERE outcome = 'prevented' AND command IS NOT NULL
"""
_DISCUSSED = "SELECT src_id, dst_id FROM edges WHERE relation = 'discussed_in' AND src_type = 'file'"


@dataclass
class Chance:
    """One session, for one lesson."""

    session_id: str
    agent: str
    project: str | None
    started_at: datetime
    ended_at: datetime
    attended: bool
    repeats: list[datetime]  # The person said it, or the same failure came.


class History:
    """Reads what all lessons share once."""

    def __init__(self, db: Database) -> None:
        self._db = db
        self._sessions = fetch(db, _SESSIONS)
        self._said: dict[str, dict[str, list[datetime]]] = defaultdict(lambda: defaultdict(list))
        for learning_id, session_id, moment in db.execute(_SAID).fetchall():
            self._said[learning_id][session_id].append(moment)
        self._taught_in = dict(db.execute(_TAUGHT).fetchall())
        self._stopped = db.execute(_STOPPED).fetchall()
        self._guarded = {key: Commands(*commands) for key, *commands in db.execute("FROM guards").fetchall()}

    def chances(self, lesson: Row) -> list[Chance]:
        """For a fix, the sessions that ran its command. For any other lesson, those in which a person spoke."""
        repeats = self._said.get(lesson["learning_id"], {})
        if lesson["kind"] == "fix" and (commands := commands_in(lesson["text"])):
            failures = self._failures(commands)
            repeats = {key: [*failures.get(key, ()), *repeats.get(key, ())] for key in {*failures, *repeats}}
            sessions = [row for row in self._in_scope(lesson) if row["session_id"] in repeats]
        else:
            sessions = [row for row in self._in_scope(lesson) if row["attended"]]
        return [Chance(**row, repeats=sorted(repeats.get(row["session_id"], ()))) for row in sessions]

    def prevented(self, lesson: Row) -> int:
        """How often a guard stopped its wrong command, in subagents too."""
        commands = self._guarded.get(lesson["learning_id"]) or commands_in(lesson["text"])
        lines = (line for line, project in self._stopped if lesson["project"] in (None, project))
        return sum(runs_wrong(line, commands) for line in lines) if commands else 0

    def backtest(self, lesson: Row) -> int:
        """Sessions in which it was said again, a command that it names ran, or a file that it concerns came up.

        The session that taught it does not count.
        """
        applied = set(self._said.get(lesson["learning_id"], ()))
        if commands := commands_in(lesson["text"]):
            applied |= self._failures(commands).keys()
        if mentions := [*lesson["files"], *mentioned_paths(lesson["text"])]:
            applied |= self._discussing(lesson, mentions)
        applied.discard(self._taught_in.get(lesson["learning_id"], ""))
        return sum(row["session_id"] in applied for row in self._in_scope(lesson))

    def _in_scope(self, lesson: Row) -> list[Row]:
        return [row for row in self._sessions if lesson["project"] in (None, row["project"])]

    def _failures(self, commands: Commands) -> dict[str, list[datetime]]:
        """Every session that ran either command, with the times at which the wrong one failed."""
        sessions: dict[str, list[datetime]] = {}
        if names := program_names(commands):
            calls = self._db.execute(_CALLS, {"first": names[0], "second": names[-1]}).fetchall()
            for session_id, moment, line, failed in calls:
                if (failed or session_id not in sessions) and runs_either(line, commands):
                    sessions.setdefault(session_id, []).extend(
                        [moment] if failed and runs_wrong(line, commands) else []
                    )
        return sessions

    def _discussing(self, lesson: Row, mentions: list[str]) -> set[str]:
        in_scope = {row["session_id"] for row in self._in_scope(lesson)}
        discussed = [edge for edge in self._db.execute(_DISCUSSED).fetchall() if edge[1] in in_scope]
        files = set(map(FileIndex({file for file, _ in discussed}).resolve, mentions))
        return {session_id for file, session_id in discussed if file in files}
