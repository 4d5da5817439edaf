"""Holds lessons against the instruction files: which line states each, and since when."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import NamedTuple

import numpy as np

from harvest_assets.curate.checkout import LineDates
from harvest_assets.curate.comparer import Comparer, nearest
from harvest_assets.curate.rule_files import projects_to_check, rule_files
from harvest_assets.curate.similarity.wording import read_wording
from harvest_assets.curate.statements import Statement, statements_in
from harvest_assets.store.clock import stamp
from harvest_assets.store.ids import stable_id
from harvest_assets.store.ledger import Ledger, transaction

_FLOOR = 0.55
_LINES_TRIED = 3
_WORDINGS = 12
_UNCHECKED = """
SELECT learning_id, text FROM learnings
WHERE status = 'pending' AND confidence != 'low' AND project IS ? AND rules_checked IS NOT ?
"""
_SAID = f"SELECT text FROM members WHERE learning_id = ? GROUP BY text ORDER BY max(score) DESC, text LIMIT {_WORDINGS}"
_MARK = "UPDATE learnings SET known_in = ?, written_at = ?, rules_checked = ? WHERE learning_id = ? AND text = ?"


class Written(NamedTuple):
    statement: Statement
    agrees: bool  # False when the line is on the same subject, and says the opposite.


def mark_known(ledger: Ledger, comparer: Comparer) -> None:
    """A waiting lesson is known, and stays out of review, while it is written and has not been said since."""
    dates = LineDates()
    for project, state in projects_to_check(ledger).items():
        lessons = dict(map(tuple, ledger.execute(_UNCHECKED, (project, state))))
        statements = [found for file in rule_files(project) for found in statements_in(file) if not found.exported]
        places = {
            key: (statement.place, stamp(counted_from(ledger, dates, "ignored", statement)))
            for key, (statement, agrees) in where_written(ledger, comparer, lessons, statements).items()
            if agrees
        }
        with transaction(ledger):
            rows = [(*places.get(key, (None, None)), state, key, text) for key, text in lessons.items()]
            ledger.executemany(_MARK, rows)


def where_written(
    ledger: Ledger, comparer: Comparer, lessons: Mapping[str, str], statements: Sequence[Statement]
) -> dict[str, Written]:
    """For the lessons, given as texts by id, that some line speaks of."""
    lines = [(statement, text) for statement in statements if statement.form == "prose" for text in statement.wordings]
    if not (lines and lessons):
        return {}
    line_vectors, found = comparer.vectors([text for _, text in lines]), {}
    for key, text in lessons.items():
        said = [text, *(row[0] for row in ledger.execute(_SAID, (key,)))]
        centre = comparer.vectors(said).mean(axis=0)
        closeness = line_vectors @ (centre / np.linalg.norm(centre))
        close = [lines[position] for position in nearest(closeness, closeness >= _FLOOR, _LINES_TRIED)]
        if close:
            sides = [Written(statement, not takes_other_side(line, text)) for statement, line in close]
            found[key] = next((side for side in sides if side.agrees), sides[0])
    return found


def takes_other_side(line: str, said: str) -> bool:
    """Each rejects something that the other wants, as in "pnpm, never npm" and "npm, never pnpm"."""
    one, other = read_wording(line), read_wording(said)
    shared = set(one.terms) & set(other.terms)
    only_one, only_other = (shared & one.rejected) - other.rejected, (shared & other.rejected) - one.rejected
    return bool(only_one and only_other)


def counted_from(ledger: Ledger, dates: LineDates, finding: str, statement: Statement) -> datetime:
    """What happened before the line was written, or before the person dismissed this finding, does not count."""
    return max(filter(None, [dates.of(statement), dismissed_at(ledger, finding, statement)]))


def dismissed_at(ledger: Ledger, finding: str, statement: Statement) -> datetime | None:
    query = "SELECT dismissed_at FROM dismissals WHERE finding_key = ?"
    row = ledger.execute(query, (_key(finding, statement),)).fetchone()
    return datetime.fromisoformat(row[0]) if row else None


def dismiss(ledger: Ledger, finding: str, statement: Statement) -> None:
    with transaction(ledger):
        ledger.execute("INSERT OR REPLACE INTO dismissals VALUES (?, ?)", (_key(finding, statement), stamp()))
        if finding == "ignored":
            ledger.execute("UPDATE learnings SET written_at = ? WHERE known_in = ?", (stamp(), statement.place))


def _key(finding: str, statement: Statement) -> str:
    """By its words, so that it holds while lines above it come and go."""
    return stable_id(finding, statement.path, statement.text)
