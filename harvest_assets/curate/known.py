"""Holds lessons against the instruction files: which line states each, and since when."""

import math
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from datetime import datetime
from functools import partial
from typing import Literal, NamedTuple

import numpy as np

from harvest_assets.curate.checkout import LineDates
from harvest_assets.curate.comparer import Comparer, nearest
from harvest_assets.curate.rule_files import projects_to_check, rule_files
from harvest_assets.curate.similarity.wording import read_wording
from harvest_assets.curate.statements import Statement, statements_in
from harvest_assets.extract.clauses import ORDER, ROUTINE_WORDS, terms_of
from harvest_assets.extract.ranker.cues import NEGATION
from harvest_assets.extract.subjects import Subjects, packed_vectors
from harvest_assets.models.embedding import DEFAULT_EMBEDDER
from harvest_assets.store.clock import stamp
from harvest_assets.store.ids import stable_id
from harvest_assets.store.ledger import Ledger, transaction

# The least similarity to a lesson of a line that instructs and has a key term of it, and of any other.
_STATES, _RESTATES = 0.32, 0.55
_FEW_LINES, _PER_DOUBLING = 8, 0.035
_KEY_SHARE = 0.75
DEMAND = re.compile(
    r"\b(?:always|never|must|should|do not|don['’]t|avoid|prefer|instead|mandatory|forbidden|blocked|there is no)\b",
    re.IGNORECASE,
)
_OUTRIGHT = re.compile(r"\b(?:always|never|do not|don['’]t|forbidden|blocked)\b", re.IGNORECASE)
_ENTRY = re.compile(r"`[^`]+` ?[-–—:] ")
_LINES_TRIED, _AS_CLOSE = 3, 0.1  # Of lines that are about as close, one that agrees is taken.
_WORDINGS = 12
_UNCHECKED = """
SELECT learning_id, text FROM learnings
WHERE status = 'pending' AND confidence != 'low' AND project IS ? AND rules_checked IS NOT ?
"""
_SAID = f"""
SELECT text FROM members WHERE learning_id = ? AND reverses IS NOT 1
GROUP BY text ORDER BY max(score) DESC, text LIMIT {_WORDINGS}
"""
_NAMED = "SELECT written FROM members JOIN model_rules USING (group_key) WHERE members.learning_id = ? ORDER BY rule_id"
_MARK = "UPDATE learnings SET known_in = ?, written_at = ?, rules_checked = ? WHERE learning_id = ? AND text = ?"


class Written(NamedTuple):
    statement: Statement
    relation: Literal["states", "opposes", "resembles"]


def mark_known(ledger: Ledger, comparer: Comparer) -> None:
    """A waiting lesson is known, and stays out of review, while it is written and has not been said since."""
    dates = LineDates()
    for project, state in projects_to_check(ledger).items():
        lessons = dict(map(tuple, ledger.execute(_UNCHECKED, (project, state))))
        statements = [found for file in rule_files(project) for found in statements_in(file) if not found.exported]
        places = {
            key: (statement.place, stamp(counted_from(ledger, dates, "ignored", statement)))
            for key, (statement, relation) in where_written(ledger, comparer, lessons, statements).items()
            if relation == "states"
        }
        with transaction(ledger):
            rows = [(*places.get(key, (None, None)), state, key, text) for key, text in lessons.items()]
            ledger.executemany(_MARK, rows)


def where_written(
    ledger: Ledger, comparer: Comparer, lessons: Mapping[str, str], statements: Sequence[Statement]
) -> dict[str, Written]:
    """Where each lesson (texts by id) is written, if some line speaks of it, by its words or as a model said."""
    hashed = {stable_id(statement.text): statement for statement in reversed(statements)}
    lines = ((key, hashed.get(row[0])) for key in lessons for row in ledger.execute(_NAMED, (key,)))
    named = {key: Written(statement, "states") for key, statement in lines if statement}
    rest = {key: text for key, text in lessons.items() if key not in named}
    return _alike_lines(ledger, comparer, rest, statements) | named


def _alike_lines(
    ledger: Ledger, comparer: Comparer, lessons: Mapping[str, str], statements: Sequence[Statement]
) -> dict[str, Written]:
    lines = [(found, text) for found in statements for text in found.wordings if _may_state(found, text)]
    if not (lines and lessons):
        return {}
    embedder = partial(comparer.vectors, model=DEFAULT_EMBEDDER)
    texts = [text for _, text in lines]
    vectors, terms = packed_vectors(texts, embedder), [" ".join(terms_of(text)) for text in texts]
    orders = [set(words.split()) if instructs(text) else set() for text, words in zip(texts, terms, strict=True)]
    # The more lines there are, the nearer one of them comes by chance.
    floor = _STATES + _PER_DOUBLING * math.log2(max(sum(map(bool, orders)) / _FEW_LINES, 1))
    found = {}
    for key, text in lessons.items():
        said = [text, *(row[0] for row in ledger.execute(_SAID, (key,)))]
        # Terms weigh by the files and this lesson alone, so that the answer does not depend on the other lessons.
        subjects = Subjects(
            np.concatenate([vectors, packed_vectors(said, embedder)]),
            [*terms, *(" ".join(terms_of(words)) for words in said)],
            [*texts, *[""] * len(said)],
        )
        own, *sightings = range(len(texts), len(texts) + len(said))
        by_text, by_group = subjects.between([[own], sightings or [own]], [[row] for row in range(len(texts))])
        keys = _key_terms(said)
        closeness, on_subject = (by_text + by_group) / 2, np.array([bool(order & keys) for order in orders])
        margin = closeness - np.where(on_subject, floor, _RESTATES)
        close = [lines[at] for at in nearest(margin, margin >= max(margin.max() - _AS_CLOSE, 0), _LINES_TRIED)]
        if sides := [Written(place, "opposes" if takes_other_side(line, text) else "states") for place, line in close]:
            found[key] = next((side for side in sides if side.relation == "states"), sides[0])
        elif near := nearest(closeness, on_subject & (closeness >= _STATES), 1):
            found[key] = Written(lines[near[0]][0], "resembles")
    return found


def instructs(text: str) -> bool:
    """Whether the text tells what to do, and does not just describe the project."""
    return bool(DEMAND.search(text) or any(ORDER.match(part) for part in (text, text.partition(": ")[2])))


def _key_terms(said: Sequence[str]) -> set[str]:
    """What most of a lesson's sayings have in common. A line without any of it is on a neighbouring subject."""
    counts = Counter(term for text in said for term in terms_of(text) if term not in ROUTINE_WORDS and "+" not in term)
    most = max(counts.values(), default=0)
    return {term for term, count in counts.items() if count >= _KEY_SHARE * most}


def _may_state(statement: Statement, text: str) -> bool:
    """A list of commands or files shares its words with every lesson that names one, and states none of them."""
    is_entry = statement.form == "row" or _ENTRY.match(text)
    is_label = text.endswith(":") and len(text.split()) < 3
    return statement.form in ("prose", "row") and not is_label and not (is_entry and not _OUTRIGHT.search(text))


def takes_other_side(line: str, said: str) -> bool:
    """Much the same words, of which one rejects most that the other wants, as in "pnpm, never npm" and its reverse."""
    one, other = read_wording(line), read_wording(said)
    shared = set(one.terms) & set(other.terms)
    disputed = shared & (one.rejected ^ other.rejected)
    if 2 * len(disputed) <= len(shared):
        return False
    if disputed & one.rejected and disputed & other.rejected:
        return True
    # "You pushed to main again" does not want it, so both must be orders, and one of them a ban.
    is_banned = bool(NEGATION.search(line)) != bool(NEGATION.search(said))
    return is_banned and instructs(line) and instructs(said) and 2 * len(shared) >= len({*one.terms, *other.terms})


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


def undismiss(ledger: Ledger, finding: str, statement: Statement) -> None:
    with transaction(ledger):
        ledger.execute("DELETE FROM dismissals WHERE finding_key = ?", (_key(finding, statement),))
        if finding == "ignored":
            since = stamp(counted_from(ledger, LineDates(), finding, statement))
            ledger.execute("UPDATE learnings SET written_at = ? WHERE known_in = ?", (since, statement.place))


def _key(finding: str, statement: Statement) -> str:
    """A key made of the line's words, so that it holds while lines above it come and go."""
    return stable_id(finding, statement.path, statement.text)
