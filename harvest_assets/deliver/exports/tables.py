"""Learnings of every status as JSON, with their evidence, or as CSV."""

import csv
import io
import json
import re
from datetime import datetime

from harvest_assets.deliver.exports.model import Export, Rendering
from harvest_assets.store.home import Home
from harvest_assets.store.lineage import Row, fetch, read_lineage

COLUMNS = (
    *("learning_id", "project", "text", "status", "kind", "category", "origin", "confidence", "score", "sessions"),
    *("first_seen", "last_seen", "promoted_at", "files"),
)
_LEARNINGS = f"""
SELECT {", ".join(COLUMNS)} FROM learnings WHERE $project IS NULL OR project = $project ORDER BY first_seen, learning_id
"""
_EVIDENCE = """
SELECT learning_id, candidate_id, c.session_id, t.ts, speaker, quote, source_path, line
FROM candidates c JOIN evidence e USING (candidate_id) JOIN turns t ON t.turn_id = e.turn_id
WHERE learning_id IS NOT NULL ORDER BY c.ts, candidate_id, seq, quote
"""
# What a spreadsheet would take for a formula. Where the list separator is `;`, a cell starts after each of those too.
_FORMULA = re.compile(r"(^|;)(?=[\s\"]*[=+\-@＝＋－＠])")
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]+")


def render(home: Home, export: Export) -> Rendering:
    return Rendering(document=FORMATS[export.kind](home, export.project))


def as_json(home: Home, project: str | None) -> str:
    with read_lineage(home) as db:
        rows = fetch(db, _LEARNINGS, {"project": project})
        learnings: dict[str, Row] = {row["learning_id"]: row | {"evidence": []} for row in rows}
        for quote in fetch(db, _EVIDENCE):
            if learning := learnings.get(quote.pop("learning_id")):
                learning["evidence"].append(quote)
    return json.dumps(list(learnings.values()), indent=2, default=datetime.isoformat) + "\n"


def as_csv(home: Home, project: str | None) -> str:
    with read_lineage(home) as db:
        learnings = fetch(db, _LEARNINGS, {"project": project})
    writer = csv.writer(out := io.StringIO())
    writer.writerow(COLUMNS)
    writer.writerows(map(cell, row.values()) for row in learnings)
    return out.getvalue()


def cell(value: object) -> object:
    match value:
        case datetime():
            return value.isoformat(timespec="seconds")
        case list():
            return cell(" ".join(value))
        case str():
            return _FORMULA.sub(r"\1'", _CONTROL.sub(" ", value))
        case _:
            return value


FORMATS = {"json": as_json, "csv": as_csv}
