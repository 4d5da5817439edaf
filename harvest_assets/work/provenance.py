"""The edges that follow from the lake alone. Those that involve learnings are added at every publication."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from harvest_assets.store import lake
from harvest_assets.store.file_paths import FileIndex, absolute, is_within, mentioned_paths
from harvest_assets.store.home import Home
from harvest_assets.store.lake_views import Database, open_lake
from harvest_assets.store.lake_writer import ShelfWriter
from harvest_assets.store.settle import settle
from harvest_assets.store.tables.findings import EDGES

Edge = tuple[str, str, str, str, str]

_DERIVED = """
SELECT 'candidate', candidate_id, 'derived_from', 'session', session_id FROM lake.candidates
UNION SELECT 'candidate', candidate_id, 'derived_from', 'turn', turn_id FROM lake.evidence
"""
_TOUCHED = "SELECT DISTINCT session_id, unnest(reads || writes) FROM lake.tool_calls"
_PROMPTS = r"SELECT session_id, text FROM lake.turns WHERE speaker = 'human' AND regexp_matches(text, '\w[./\\]\w')"
_CONCERNED = "SELECT session_id, unnest(files), candidate_id FROM lake.candidates"


def write_edges(home: Home) -> int:
    settle(home)
    with open_lake(home) as db:
        edges = {*db.execute(_DERIVED).fetchall(), *_file_edges(db)}
    out = ShelfWriter(home, EDGES.name, [EDGES])
    for edge in sorted(edges):
        out[EDGES].add(edge)
    lake.write_listing(home, lake.shelf_listing(EDGES.name), out.close())
    return len(edges)


def _file_edges(db: Database) -> Iterator[Edge]:
    files = _ProjectFiles(db.execute("SELECT session_id, project, checkout, cwd FROM lake.sessions").fetchall())
    for session_id, path in db.execute(_TOUCHED).fetchall():
        if file := files.add(session_id, path):
            yield "file", file, "discussed_in", "session", session_id
    for session_id, text in db.execute(_PROMPTS).fetchall():
        for mention in mentioned_paths(text):
            if file := files.find(session_id, mention):
                yield "file", file, "discussed_in", "session", session_id
    for session_id, mention, candidate_id in db.execute(_CONCERNED).fetchall():
        if file := files.find(session_id, mention):
            yield "candidate", candidate_id, "references", "file", file


class _ProjectFiles:
    """The files that tools touched, per project, each under its path in the main checkout."""

    def __init__(self, sessions: Iterable[tuple[str, str | None, str | None, str | None]]) -> None:
        self._sessions = {session_id: place for session_id, *place in sessions}
        self._known: dict[str, set[str]] = defaultdict(set)
        self._indexes: dict[str, FileIndex] = {}

    def add(self, session_id: str, path: str) -> str | None:
        if file := self._canonical(session_id, path):
            self._known[self._scope(session_id)].add(file)
        return file

    def find(self, session_id: str, mention: str) -> str | None:
        scope = self._scope(session_id)
        is_bare_name = "/" not in mention and "\\" not in mention
        if not is_bare_name and (file := self._canonical(session_id, mention)) in self._known[scope]:
            return file
        if scope not in self._indexes:
            self._indexes[scope] = FileIndex(self._known[scope])
        return self._indexes[scope].resolve(mention)

    def _scope(self, session_id: str) -> str:
        return self._sessions.get(session_id, [None])[0] or session_id

    def _canonical(self, session_id: str, path: str) -> str | None:
        project, checkout, cwd = self._sessions.get(session_id, (None, None, None))
        file = absolute(path, cwd)
        return project + file[len(checkout) :] if file and project and checkout and is_within(file, checkout) else file
