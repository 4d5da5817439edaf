"""What was said and what failed in a project, and what of it a rule is about."""

import json
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from concurrent.futures import Executor, Future
from contextlib import ExitStack, contextmanager, suppress
from functools import cached_property
from typing import NamedTuple

import numpy as np

from harvest_assets.curate.sync import TEMPLATE_COPIES
from harvest_assets.extract.failures import RecurringFailure, recurring_failures
from harvest_assets.extract.recurrences import Grouper, Said
from harvest_assets.extract.subjects import Embedder, Floats, Packed, Rows, Subjects, packed_vectors
from harvest_assets.models.embedding import DIMENSIONS, embed, embedding_threads
from harvest_assets.models.hub import ModelsUnavailable
from harvest_assets.store import progress
from harvest_assets.store.ids import stable_id
from harvest_assets.store.lake_views import Database, stream_rows
from harvest_assets.store.ledger import Ledger

# The least similarity of a rule to a clause, or to a recurring failure, that it is about. See docs/recurrence.md.
_SAYS_IT = 0.37
_FAILS_AT_IT = 0.36
# A clause that is only this near to a rule counts if it is that near to one of the rule's latest sightings.
_MAY_SAY_IT, _REPEATS_IT, _EXAMPLES = 0.22, 0.75, 20
_RULES_AT_ONCE = 200
_RULES_OF_A_CLAUSE = 5
_EMBEDDED_AT_ONCE = 50
_IN_PROJECTS = "JOIN lake.sessions USING (session_id) WHERE list_contains($projects, project)"
_CLAUSES = f"""
SELECT project, clause_id, transcript_id, session_id, turn_id, coalesce(ts, started_at) AS ts, start, text, score, form,
    terms
FROM lake.clauses {_IN_PROJECTS} AND NOT coalesce(headless, false) AND turn_id NOT IN (FROM template_copies)
ORDER BY ts, turn_id, start
"""
_PROMPTS = f"""
SELECT project, turn_id, text FROM lake.turns {_IN_PROJECTS}
    AND speaker = 'human' AND turn_id IN (SELECT turn_id FROM lake.clauses)
"""
_UNATTENDED = "SELECT session_id FROM lake.sessions WHERE headless OR imported"
_STORED = "SELECT keys, vectors FROM grouped_clauses WHERE project = ?"
_SAVE = """
INSERT OR REPLACE INTO grouped_clauses SELECT transcript_id, ?, ?, ? FROM transcripts WHERE transcript_id = ?
"""
_DROP_OTHERS = "DELETE FROM grouped_clauses WHERE project = ? AND transcript_id NOT IN (SELECT value FROM json_each(?))"


class Match(NamedTuple):
    rows: list[int]  # Positions in `ProjectHistory.said`.
    failure: RecurringFailure | None


class _NearestRules:
    """The few rules that each clause is nearest to. Else a thousand look-alikes would each get a thousand sightings."""

    def __init__(self, clauses: int) -> None:
        self._nearness = np.zeros((0, clauses), np.float32)
        self._rules = np.zeros((0, clauses), np.intp)

    def add(self, first_rule: int, nearness: Floats) -> None:
        """A row for each further rule, with 0 for a clause that is not about it."""
        numbers = np.broadcast_to(np.arange(first_rule, first_rule + len(nearness))[:, None], nearness.shape)
        nearness, rules = np.concatenate([self._nearness, nearness]), np.concatenate([self._rules, numbers])
        best = np.argsort(-nearness.round(4), axis=0, kind="stable")[:_RULES_OF_A_CLAUSE]
        self._nearness, self._rules = np.take_along_axis(nearness, best, 0), np.take_along_axis(rules, best, 0)

    def places_by_rule(self) -> defaultdict[int, list[int]]:
        places = defaultdict(list)
        for place, rank in np.argwhere(self._nearness.T).tolist():
            places[int(self._rules[rank, place])].append(place)
        return places


class Histories:
    """Reads each part for all the projects at once, on first use: a query opens every day's file, whatever it wants."""

    def __init__(self, db: Database, ledger: Ledger, projects: Sequence[str]) -> None:
        self._db, self._wanted = db, {"projects": list(projects)}
        self._embedded: dict[str, tuple[Future[Packed], int]] = {}  # By text, its batch and its row in that.
        self.each = [ProjectHistory(self, ledger, project) for project in projects]

    @cached_property
    def said(self) -> Mapping[str, list[Said]]:
        self._db.execute(TEMPLATE_COPIES)
        said = defaultdict(list)
        for row in stream_rows(self._db, _CLAUSES, self._wanted):
            said[row[0]].append(Said._make(row[1:]))
        return said

    @cached_property
    def prompts(self) -> Mapping[str, dict[str, str]]:
        prompts = defaultdict[str, dict[str, str]](dict)
        for project, turn_id, text in stream_rows(self._db, _PROMPTS, self._wanted):
            prompts[project][turn_id] = text
        return prompts

    @cached_property
    def unattended(self) -> set[str]:
        return {key for (key,) in self._db.execute(_UNATTENDED).fetchall()}

    @cached_property
    def failures(self) -> list[RecurringFailure]:
        return recurring_failures(self._db, *self._wanted["projects"])

    @contextmanager
    def embedding_ahead(self) -> Iterator[None]:
        """Embeds the new clauses on other cores, while the block groups those that are ready."""
        texts = list(dict.fromkeys(text for history in self.each for text in history.unembedded))
        with ExitStack() as ending:
            with suppress(ModelsUnavailable):  # Each project that needs the model then meets the same error.
                if len(texts) > _EMBEDDED_AT_ONCE:
                    self._hand_out(ending.enter_context(embedding_threads()), texts)
            yield

    def _hand_out(self, pool: Executor, texts: Sequence[str]) -> None:
        for start in range(0, len(texts), _EMBEDDED_AT_ONCE):
            batch = pool.submit(packed_vectors, some := texts[start : start + _EMBEDDED_AT_ONCE])
            self._embedded |= {text: (batch, row) for row, text in enumerate(some)}

    def vectors(self, texts: Sequence[str]) -> Packed:
        if not texts or not self._embedded:
            return packed_vectors(texts)
        places = progress.through("Reading what you typed", map(self._embedded.__getitem__, texts), len(texts))
        return np.stack([batch.result()[row] for batch, row in places])


class ProjectHistory:
    """Only clauses that the ledger has no vector for are embedded."""

    def __init__(self, histories: Histories, ledger: Ledger, project: str) -> None:
        self._histories, self._ledger, self.project = histories, ledger, project

    @cached_property
    def said(self) -> list[Said]:
        return self._histories.said[self.project]

    @cached_property
    def rows(self) -> dict[str, int]:
        return {said.clause_id: row for row, said in enumerate(self.said)}

    @cached_property
    def prompts(self) -> dict[str, str]:
        return self._histories.prompts[self.project]

    @property
    def unattended(self) -> set[str]:
        return self._histories.unattended

    @cached_property
    def failures(self) -> list[RecurringFailure]:
        return [failure for failure in self._histories.failures if failure.project == self.project]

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
    ) -> list[Match]:
        """What each rule is about, among these clauses or all, and among all recurring failures.

        `known` are each rule's sightings so far. What all but repeats a sighting is one too.
        """
        rows = range(len(self.said)) if rows is None else rows
        if not texts or not (rows or self.failures):
            return [Match([], None) for _ in texts]
        subjects = self.subjects()
        rules = subjects.add(texts, embedder)
        errors = subjects.add([failure.text for failure in self.failures], embedder)
        nearest, failures = _NearestRules(len(rows)), []
        for start in range(0, len(rules), _RULES_AT_ONCE):
            nearness = subjects.between_rows(rules[start : start + _RULES_AT_ONCE], [*rows, *errors])
            says, fails = nearness[:, : len(rows)] >= _SAYS_IT, nearness[:, len(rows) :]
            found = ([rows[place] for place in np.flatnonzero(row)[-_EXAMPLES:]] for row in says)
            examples = [[*(known[at] if known else ()), *some][-_EXAMPLES:] for at, some in enumerate(found, start)]
            # Only among the clauses that are near some rule at all, which are few.
            near = np.flatnonzero(nearness[:, : len(rows)].max(axis=0, initial=0) >= _MAY_SAY_IT)
            distinct = sorted({row for some in examples for row in some})
            alike = subjects.between_rows(distinct, [rows[place] for place in near.tolist()]) >= _REPEATS_IT
            for at, some in enumerate(examples):
                repeats = alike[np.searchsorted(distinct, some)].any(axis=0) & (nearness[at, near] >= _MAY_SAY_IT)
                says[at, near[repeats]] = True
                fails_at_one = fails[at].max(initial=0) >= _FAILS_AT_IT
                failures.append(self.failures[int(fails[at].argmax())] if fails_at_one else None)
            nearest.add(start, np.where(says, nearness[:, : len(rows)], 0))
        places = nearest.places_by_rule()
        return [Match([rows[place] for place in places[at]], failure) for at, failure in enumerate(failures)]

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
    def _stored_place(self) -> dict[str, int]:
        """By text."""
        places = self._stored[0]
        return {said.text: places[key] for said, key in zip(self.said, self._keys, strict=True) if key in places}

    @cached_property
    def unembedded(self) -> list[str]:
        return list(dict.fromkeys(text for row in self.new if (text := self.said[row].text) not in self._stored_place))

    @cached_property
    def _vectors(self) -> Packed:
        stored = self._stored[1]
        place_of = self._stored_place | {text: place for place, text in enumerate(self.unembedded, len(stored))}
        held = np.concatenate([stored, self._histories.vectors(self.unembedded)])
        vectors: Packed = held[[place_of[said.text] for said in self.said]]
        return vectors
