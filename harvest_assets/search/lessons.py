"""The lessons that come nearest to a question, for when none holds all its words."""

import sqlite3
from contextlib import closing

from harvest_assets.search.index import TOKENIZER, phrases_in, quoted, with_gaps
from harvest_assets.store.lake_views import Database
from harvest_assets.store.lineage import Row, fetch

MOST_NEAREST = 5
_WORDINGS = """
SELECT learning_id, text, concat_ws(' ', said, files::VARCHAR) FROM learnings
LEFT JOIN (SELECT learning_id, string_agg(DISTINCT text, ' ') AS said FROM candidates GROUP BY ALL) USING (learning_id)
WHERE status IN ('promoted', 'pending') AND ($project IS NULL OR project = $project OR project IS NULL)
"""
_BEST = f"SELECT id FROM lessons WHERE lessons MATCH ? ORDER BY bm25(lessons, 0, 1, 0.3), id LIMIT {MOST_NEAREST}"
_ROWS = "FROM learnings WHERE list_contains($ids, learning_id) ORDER BY list_position($ids, learning_id)"


def nearest_lessons(db: Database, query: str, project: str | None = None) -> list[Row]:
    """Rows of `learnings`, promoted or pending, that share a telling word with the query. The best match is first."""
    if not (match := " OR ".join(map(quoted, phrases_in(query)))):
        return []
    wordings = db.execute(_WORDINGS, {"project": project}).fetchall()
    with closing(sqlite3.connect(":memory:")) as index:
        index.execute(f"CREATE VIRTUAL TABLE lessons USING fts5(id UNINDEXED, text, more, tokenize = '{TOKENIZER}')")
        rows = ((key, with_gaps(text), with_gaps(more)) for key, text, more in wordings)
        index.executemany("INSERT INTO lessons VALUES (?, ?, ?)", rows)
        ids = [key for (key,) in index.execute(_BEST, (match,))]
    return fetch(db, _ROWS, {"ids": ids}) if ids else []
