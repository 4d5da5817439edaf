"""The edges that follow from the lake alone. Those that involve learnings are added at every publication."""

from collections import defaultdict
from collections.abc import Iterator

import polars as pl

from harvest_assets.store import lake
from harvest_assets.store.file_paths import FileIndex, absolute, is_within
from harvest_assets.store.home import Home
from harvest_assets.store.lake_views import Database, open_lake
from harvest_assets.store.lake_writer import ShelfWriter, polars_schema
from harvest_assets.store.settle import settle
from harvest_assets.store.tables.findings import EDGES

_DERIVED = """
SELECT 'candidate' AS src_type, candidate_id AS src_id, 'derived_from' AS relation, 'session' AS dst_type,
    session_id AS dst_id FROM lake.candidates
UNION SELECT 'candidate', candidate_id, 'derived_from', 'turn', turn_id FROM lake.evidence
"""
# Files are known per project. A session without one has only its own.
_PLACE = "coalesce(project, session_id) AS scope, project, checkout"
_TOUCHED = f"""
SELECT {_PLACE}, path, list(session_id)
FROM (SELECT DISTINCT session_id, unnest(reads || writes) AS path FROM lake.tool_calls)
JOIN lake.sessions USING (session_id)
WHERE regexp_matches(path, '^([A-Z]:)?/') GROUP BY ALL
"""
_MENTIONED = f"""
SELECT {_PLACE}, path, mention, list(session_id)
FROM lake.file_mentions JOIN lake.sessions USING (session_id) GROUP BY ALL
"""
_CONCERNED = f"""
SELECT {_PLACE}, cwd, unnest(files), candidate_id FROM lake.candidates JOIN lake.sessions USING (session_id)
"""


def write_edges(home: Home) -> int:
    settle(home)
    files = _ProjectFiles()
    with open_lake(home) as db:
        discussed = _discussed_in(db, files)
        references = pl.DataFrame(list(_references(db, files)), polars_schema(EDGES), orient="row")
        of_candidates = pl.concat([pl.DataFrame(db.sql(_DERIVED)), references]).unique().sort(EDGES.names)
    edges = pl.concat([of_candidates, discussed])
    out = ShelfWriter(home, EDGES.name, [EDGES])
    out[EDGES].add_frame(edges)
    lake.write_listing(home, lake.shelf_listing(EDGES.name), out.close())
    return edges.height


class _ProjectFiles:
    """The files that tools touched, per project, each under its path in the main checkout."""

    def __init__(self) -> None:
        self._known: dict[str, set[str]] = defaultdict(set)
        self._indexes: dict[str, FileIndex] = {}

    def add(self, scope: str, project: str | None, checkout: str | None, path: str) -> str:
        self._known[scope].add(file := _in_main_checkout(project, checkout, path))
        return file

    def find(self, scope: str, project: str | None, checkout: str | None, path: str | None, mention: str) -> str | None:
        """`path` is what the mention means from the working folder. A bare name could be in any folder."""
        is_bare_name = "/" not in mention and "\\" not in mention
        if path and not is_bare_name and (file := _in_main_checkout(project, checkout, path)) in self._known[scope]:
            return file
        if scope not in self._indexes:
            self._indexes[scope] = FileIndex(self._known[scope])
        return self._indexes[scope].resolve(mention)


def _discussed_in(db: Database, files: _ProjectFiles) -> pl.DataFrame:
    touched, mentioned = (pl.DataFrame(db.sql(query)) for query in (_TOUCHED, _MENTIONED))
    named = [files.add(*row) for row in touched[:, :-1].rows()] + [files.find(*row) for row in mentioned[:, :-1].rows()]
    sessions = pl.concat([touched[:, -1], mentioned[:, -1]])
    return (
        pl.DataFrame({"src_id": pl.Series(named, dtype=pl.String), "dst_id": sessions})
        .drop_nulls()
        .group_by("src_id")  # There are far fewer files to sort than edges.
        .agg(pl.col("dst_id").explode().unique().sort())
        .sort("src_id")
        .explode("dst_id")
        .with_columns(src_type=pl.lit("file"), relation=pl.lit("discussed_in"), dst_type=pl.lit("session"))
        .select(EDGES.names)
    )


def _references(db: Database, files: _ProjectFiles) -> Iterator[tuple[str, ...]]:
    for scope, project, checkout, cwd, mention, candidate_id in db.execute(_CONCERNED).fetchall():
        if file := files.find(scope, project, checkout, absolute(mention, cwd), mention):
            yield "candidate", candidate_id, "references", "file", file


def _in_main_checkout(project: str | None, checkout: str | None, path: str) -> str:
    if project and checkout and project != checkout and is_within(path, checkout):
        return project + path[len(checkout) :]
    return path
