"""What was said and what failed in a project, what of it recurs, and whether a group's sightings agree."""

import json
import re
from collections.abc import Collection, Iterator, Sequence
from functools import cached_property
from itertools import compress
from typing import NamedTuple

import numpy as np

from harvest_assets.curate import learnings
from harvest_assets.curate.comparer import Comparer
from harvest_assets.curate.known import takes_other_side
from harvest_assets.curate.members import Member, members_of
from harvest_assets.curate.similarity.contrast import chooses_differently, differ_only_in_tool, share_their_terms
from harvest_assets.curate.similarity.wording import read_wording
from harvest_assets.curate.summary import SESSIONS_TO_PROMOTE
from harvest_assets.curate.sync import TEMPLATE_COPIES
from harvest_assets.extract.failures import RecurringFailure, recurring_failures
from harvest_assets.extract.recurrences import Grouper, Said
from harvest_assets.extract.subjects import Embedder, Packed, Rows, Subjects, packed_vectors
from harvest_assets.models.embedding import DIMENSIONS, embed
from harvest_assets.store import progress
from harvest_assets.store.ids import stable_id
from harvest_assets.store.lake_views import Database
from harvest_assets.store.ledger import Ledger, transaction

# The least similarity of a rule to a clause, or to a recurring failure, that it is about. See docs/recurrence.md.
_SAYS_IT = 0.37
_FAILS_AT_IT = 0.36
# A clause that is only this near to a rule counts if it is that near to one of the rule's latest sightings.
_MAY_SAY_IT, _REPEATS_IT, _EXAMPLES = 0.22, 0.75, 20
_RULES_AT_ONCE = 200
_EMBEDDED_AT_ONCE = 500
_IN_PROJECT = "SELECT session_id FROM lake.sessions WHERE project = $project"
_CLAUSES = """
SELECT clause_id, transcript_id, session_id, turn_id, coalesce(ts, started_at) AS ts, start, text, score, form, terms
FROM lake.clauses JOIN lake.sessions USING (session_id)
WHERE project = $project AND NOT coalesce(headless, false) AND turn_id NOT IN (FROM template_copies)
ORDER BY ts, turn_id, start
"""
_PROMPTS = f"SELECT turn_id, text FROM lake.turns WHERE speaker = 'human' AND session_id IN ({_IN_PROJECT})"
_UNATTENDED = f"SELECT session_id FROM lake.sessions WHERE (headless OR imported) AND session_id IN ({_IN_PROJECT})"
_STORED = "SELECT keys, vectors FROM grouped_clauses WHERE project = ?"
_SAVE = """
INSERT OR REPLACE INTO grouped_clauses SELECT transcript_id, ?, ?, ? FROM transcripts WHERE transcript_id = ?
"""
_DROP_OTHERS = "DELETE FROM grouped_clauses WHERE project = ? AND transcript_id NOT IN (SELECT value FROM json_each(?))"


class Match(NamedTuple):
    rows: list[int]  # Positions in `ProjectHistory.said`.
    failure: RecurringFailure | None


class ProjectHistory:
    """Reads each part on first use. Only clauses that the ledger has no vector for are embedded."""

    def __init__(self, db: Database, ledger: Ledger, project: str) -> None:
        self._db, self._ledger, self.project = db, ledger, project

    @cached_property
    def said(self) -> list[Said]:
        self._db.execute(TEMPLATE_COPIES)
        return list(map(Said._make, self._db.execute(_CLAUSES, {"project": self.project}).fetchall()))

    @cached_property
    def rows(self) -> dict[str, int]:
        return {said.clause_id: row for row, said in enumerate(self.said)}

    @cached_property
    def prompts(self) -> dict[str, str]:
        return dict(self._db.execute(_PROMPTS, {"project": self.project}).fetchall())

    @cached_property
    def unattended(self) -> set[str]:
        return {key for (key,) in self._db.execute(_UNATTENDED, {"project": self.project}).fetchall()}

    @cached_property
    def failures(self) -> list[RecurringFailure]:
        return recurring_failures(self._db, self.project)

    @cached_property
    def new(self) -> list[int]:
        """The clauses that have not been grouped yet."""
        return [row for row, key in enumerate(self._keys) if key not in self._stored[0]]

    def subjects(self) -> Subjects:
        return Subjects(self._vectors, [said.terms for said in self.said], [said.session_id for said in self.said])

    @cached_property
    def grouper(self) -> Grouper:
        return Grouper(self.said, self.subjects(), self.project)

    def matches(
        self, texts: Sequence[str], rows: Rows | None = None, known: Sequence[Rows] = (), embedder: Embedder = embed
    ) -> Iterator[Match]:
        """What each rule is about, among these clauses or all, and among all recurring failures.

        `known` are each rule's sightings so far. What all but repeats a sighting is one too.
        """
        rows = range(len(self.said)) if rows is None else rows
        if not texts or not (rows or self.failures):
            yield from (Match([], None) for _ in texts)
            return
        subjects = self.subjects()
        rules = subjects.add(texts, embedder)
        errors = subjects.add([failure.text for failure in self.failures], embedder)
        for start in range(0, len(rules), _RULES_AT_ONCE):
            nearness = subjects.between_rows(rules[start : start + _RULES_AT_ONCE], [*rows, *errors])
            says, fails = nearness[:, : len(rows)] >= _SAYS_IT, nearness[:, len(rows) :]
            examples = [
                [*(known[start + at] if known else ()), *compress(rows, found)][-_EXAMPLES:]
                for at, found in enumerate(says)
            ]
            # Only among the clauses that are near some rule at all, which are few.
            near = np.flatnonzero(nearness[:, : len(rows)].max(axis=0, initial=0) >= _MAY_SAY_IT)
            distinct = sorted({row for some in examples for row in some})
            alike = subjects.between_rows(distinct, [rows[place] for place in near.tolist()]) >= _REPEATS_IT
            for at, some in enumerate(examples):
                repeats = alike[np.searchsorted(distinct, some)].any(axis=0) & (nearness[at, near] >= _MAY_SAY_IT)
                says[at, near[repeats]] = True
                failure = self.failures[int(fails[at].argmax())] if fails[at].max(initial=0) >= _FAILS_AT_IT else None
                yield Match(list(compress(rows, says[at])), failure)

    def save_as_grouped(self) -> None:
        """Notes the clauses as grouped. Call it inside the transaction that stores the groups."""
        rows_of: dict[str, list[int]] = {}
        for row, said in enumerate(self.said):
            rows_of.setdefault(said.transcript_id, []).append(row)
        self._ledger.execute(_DROP_OTHERS, (self.project, json.dumps(list(rows_of))))
        for transcript_id, rows in rows_of.items():
            if (keys := " ".join(self._keys[row] for row in rows)) not in self._stored[2]:
                self._ledger.execute(_SAVE, (self.project, keys, self._vectors[rows].tobytes(), transcript_id))

    @cached_property
    def _keys(self) -> list[str]:
        return [stable_id(said.clause_id, said.text, length=12) for said in self.said]

    @cached_property
    def _stored(self) -> tuple[dict[str, int], Packed, Collection[str]]:
        """The place of each key's vector, the vectors, and each transcript's keys."""
        stored = self._ledger.execute(_STORED, (self.project,)).fetchall()
        places = {key: place for place, key in enumerate(key for keys, _ in stored for key in keys.split())}
        vectors = np.frombuffer(b"".join(vectors for _, vectors in stored), np.int8).reshape(-1, DIMENSIONS)
        return places, vectors, {keys for keys, _ in stored}

    @cached_property
    def _vectors(self) -> Packed:
        places, stored, _ = self._stored
        place_of = {said.text: places[key] for said, key in zip(self.said, self._keys, strict=True) if key in places}
        missing = list(dict.fromkeys(self.said[row].text for row in self.new if self.said[row].text not in place_of))
        parts = [stored]
        for start in range(0, len(missing), _EMBEDDED_AT_ONCE):
            progress.report("Reading what you typed", start, len(missing))
            parts.append(packed_vectors(missing[start : start + _EMBEDDED_AT_ONCE]))
        place_of |= {text: place for place, text in enumerate(missing, len(stored))}
        vectors: Packed = np.concatenate(parts)[[place_of[said.text] for said in self.said]]
        return vectors


# How the sightings of one loose group stand to each other: some agree strictly, and some reverse it.

_UNCHECKED = """
SELECT candidate_id, learning_id, m.text, l.text FROM members m JOIN learnings l USING (learning_id)
WHERE loose AND reverses IS NULL
"""
# A strict finding that joined for its subject takes the side of the clause that it quotes.
_MARK_ITS_FINDING = """
UPDATE members SET reverses = ?1 WHERE NOT loose AND strand NOT NULL AND (?1 OR reverses IS NULL)
    AND (learning_id, turn_id) = (SELECT learning_id, turn_id FROM members WHERE candidate_id = ?2)
"""
_IN_STRANDS = """
SELECT DISTINCT learning_id FROM members JOIN learnings USING (learning_id)
WHERE NOT compared AND strand IS NOT NULL AND NOT loose AND earned IS NULL AND status = 'pending'
"""
# Two remarks on one subject often look opposed. A reversal is nearly the same sentence.
_REVERSAL_COSINE = 0.65
_WORDINGS_TRIED = 3
_OPEN = re.compile(r"\?$|\bif\b", re.IGNORECASE)  # A question or a condition takes no side.


def mark_reversals(ledger: Ledger, comparer: Comparer) -> None:
    if not (unchecked := ledger.execute(_UNCHECKED).fetchall()):
        return
    pairs = {(lesson, said) for _, _, said, lesson in unchecked if _may_reverse(lesson, said)}
    opposed = {pair for pair in pairs if comparer.cosine(*pair) >= _REVERSAL_COSINE}
    with transaction(ledger):
        marks = [((lesson, said) in opposed, key) for key, _, said, lesson in unchecked]
        ledger.executemany("UPDATE members SET reverses = ? WHERE candidate_id = ?", marks)
        ledger.executemany(_MARK_ITS_FINDING, marks)
        learnings.refresh(ledger, {key for _, key, said, lesson in unchecked if (lesson, said) in opposed})


def join_strands(ledger: Ledger, comparer: Comparer) -> None:
    """Sayings that came together for their subject count towards self-promotion once the judge finds them the same."""
    for (learning_id,) in ledger.execute(_IN_STRANDS).fetchall():
        trusted = [member for member in members_of(ledger, learning_id) if member.trusted and not member.retired]
        if len({member.session_id for member in trusted}) < SESSIONS_TO_PROMOTE:
            continue
        best = sorted((member for member in trusted if member.confidence != "low"), key=lambda member: -member.score)
        for wording in best[:_WORDINGS_TRIED]:
            same = [member for member in trusted if _says_the_same(comparer, wording, member)]
            if len({member.session_id for member in same}) >= SESSIONS_TO_PROMOTE:
                with transaction(ledger):
                    moved = [(wording.strand, member.candidate_id) for member in same]
                    ledger.executemany("UPDATE members SET strand = ? WHERE candidate_id = ?", moved)
                    learnings.refresh(ledger, [learning_id])
                break


def _may_reverse(lesson: str, said: str) -> bool:
    """Whether it may say the opposite, judged by the words alone: the judge takes any two requests that differ in a
    name or a number for opposites.
    """
    if said == lesson or _OPEN.search(said):
        return False
    first, second = read_wording(lesson), read_wording(said)
    chooses_otherwise = differ_only_in_tool(first, second) or chooses_differently(first, second, "opposites.txt")
    return chooses_otherwise or takes_other_side(lesson, said)


def _says_the_same(comparer: Comparer, wording: Member, other: Member) -> bool:
    return other.match_key == wording.match_key or (
        share_their_terms(wording.text, other.text) and comparer.verdict(wording.text, other.text).relation == "same"
    )
