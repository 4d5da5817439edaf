"""Groups a project's clauses by subject. Groups that exist only grow, so new history never reshuffles old lessons."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import PureWindowsPath
from typing import NamedTuple

import numpy as np

from harvest_assets.extract.group_score import WORTH_REVIEW, group_score
from harvest_assets.extract.subjects import Floats, Rows, Subjects

# docs/recurrence.md gives what each of these does on real history.
_JOIN = 0.36  # The least mean similarity at which two groups become one.
_ATTACH = 0.40  # And at which a weak clause joins one.
_STRONG = 0.16  # The least weight of a clause that can start or shape a group.
_NEAR = 0.28  # An ungrouped clause is looked at again when a new one is this near.
_FULL_FIT = 0.55  # Beyond this, words that are more alike do not make a better lesson.
_OF_THE_PRODUCT = 0.4  # A clause that names the project is mostly about what it does.
_BATCH = 1500
# Older clauses that never recurred start no group any more, so that a new session's cost has a bound.
LOOK_BACK = 3000


class Said(NamedTuple):
    """A row of the lake's `clauses`."""

    clause_id: str
    transcript_id: str
    session_id: str
    turn_id: str
    ts: datetime
    start: int
    text: str
    score: float
    form: float
    terms: str


@dataclass
class Group:
    learning_id: str | None  # None for one that is new.
    rows: list[int]
    only_new: bool = False  # A model has read the earlier history, and said what belongs to it.
    added: list[int] = field(default_factory=list)


class Grouper:
    """`said` is in order of time, and its positions are the rows of `subjects`."""

    def __init__(self, said: Sequence[Said], subjects: Subjects, project: str) -> None:
        self._said, self._subjects = said, subjects
        name = re.findall(r"[^\W_]+", PureWindowsPath(project).name)
        names_product = re.compile(rf"\b{'[-_ ]'.join(name)}\b", re.IGNORECASE).search
        forms = [clause.form * (_OF_THE_PRODUCT if name and names_product(clause.text) else 1) for clause in said]
        self._weights = subjects.habit(range(len(said))) * np.array(forms, np.float32)

    def regroup(self, groups: list[Group], new: Sequence[int], closed: Collection[int]) -> list[Group]:
        """Returns the groups that are new or grew. The rows in `closed` stay out of all."""
        unseen, taken = set(new), {*closed, *(row for group in groups for row in group.rows)}
        for start in range(0, len(new), _BATCH):
            batch = new[start : start + _BATCH]
            unseen.difference_update(batch)
            free = [row for row in range(len(self._said)) if row not in taken and row not in unseen]
            free = sorted({*free[-LOOK_BACK:], *(row for row in batch if row not in taken)})
            for group in self._place(groups, free, set(batch)):
                taken.update(group.rows)
        return [group for group in groups if group.added]

    def weigh(self, rows: Rows, group: Rows) -> tuple[list[float], list[float]]:
        """How much each row counts, and how fit it is to word the group. Both rise with its likeness to the rest."""
        others = group[-100:]
        sessions = np.array([self._said[row].session_id for row in others])
        apart = np.array([self._said[row].session_id for row in rows])[:, None] != sessions
        fit = (self._subjects.between_rows(rows, others) * apart).sum(axis=1) / apart.sum(axis=1).clip(1)
        weights = self._weights[rows] * fit.clip(0, _FULL_FIT)
        return [round(float(weight), 4) for weight in weights], (
            fit.clip(0, _FULL_FIT) + 0.4 * self._weights[rows]
        ).tolist()

    def _place(self, groups: list[Group], free: list[int], batch: set[int]) -> Iterator[Group]:
        """Grows `groups` and adds to them. Yields those that changed."""
        strong = [row for row in free if self._weights[row] >= _STRONG]
        fresh, older = [row for row in free if row in batch], [row for row in strong if row not in batch]
        near = self._subjects.between_rows(older, fresh).max(axis=1, initial=0) >= _NEAR
        seeds = sorted([*(row for row in strong if row in batch), *np.compress(near, older).astype(int).tolist()])
        # Each cluster is an existing group, or a single clause.
        clusters = [Group(group.learning_id, list(group.rows), group.only_new) for group in groups]
        clusters += [Group(None, [row], added=[row]) for row in seeds]
        self._link(clusters, len(groups))
        self._attach(clusters, [row for row in free if self._weights[row] < _STRONG], batch)
        self._join_those_said_together(clusters, len(groups))
        for group, cluster in zip(groups, clusters, strict=False):
            if added := [row for row in cluster.added if row in batch or not group.only_new]:
                group.rows, group.added = sorted(group.rows + added), group.added + added
                yield group
        for cluster in clusters[len(groups) :]:
            cluster.rows.sort()
            if self._is_worth_review(cluster.rows):
                groups.append(cluster)
                yield cluster

    def _link(self, clusters: list[Group], existing: int) -> None:
        """Average linkage. A cluster that is merged away is left empty, and existing groups never merge."""
        rows = [cluster.rows for cluster in clusters]
        to_singles = self._subjects.between(rows[:existing], rows[existing:]).max(axis=1, initial=0)
        places = [*np.flatnonzero(to_singles >= _JOIN).tolist(), *range(existing, len(clusters))]
        members, fixed = [rows[place] for place in places], sum(place < existing for place in places)
        nearness = self._subjects.between(members, members)
        nearness[:fixed, :fixed] = -np.inf
        for kept, merged in _merges(nearness, [len(member) for member in members]):
            _move(clusters[places[merged]], clusters[places[kept]])

    def _attach(self, clusters: list[Group], weak: list[int], batch: set[int]) -> None:
        """A weak clause joins the nearest cluster, and does not move it."""
        changed = [cluster for cluster in clusters if cluster.added]
        pairs = (
            ([row for row in weak if row in batch], [cluster for cluster in clusters if cluster.rows]),
            ([row for row in weak if row not in batch], changed),
        )
        joining = []
        for rows, targets in pairs:
            if rows and targets:
                nearness = self._subjects.between([[row] for row in rows], [target.rows for target in targets])
                best = nearness.argmax(axis=1)
                joining += [(rows[at], targets[best[at]]) for at in np.flatnonzero(nearness.max(axis=1) >= _ATTACH)]
        for row, target in joining:
            _move(Group(None, [row]), target)

    def _join_those_said_together(self, clusters: list[Group], existing: int) -> None:
        """ "No docker here" and "the database is on the host" are one lesson if they come in the same prompts."""
        turns = [{self._said[row].turn_id for row in cluster.rows} for cluster in clusters]
        holders = defaultdict(list)
        for place, said_in in enumerate(turns):
            for turn in said_in:
                holders[turn].append(place)
        for place in sorted(range(existing, len(clusters)), key=lambda place: len(turns[place])):
            if self._sessions(clusters[place].rows) < 2:
                continue
            for other in sorted({other for turn in turns[place] for other in holders[turn]} - {place}):
                shared = len(turns[place] & turns[other])
                if clusters[other].rows and shared > 1 and 2 * shared >= len(turns[place] | turns[other]):
                    _move(clusters[place], clusters[other])
                    turns[other] |= turns[place]
                    break

    def _is_worth_review(self, rows: Rows) -> bool:
        if self._sessions(rows) < 2:
            return False
        weighed = zip((self._said[row] for row in rows), self.weigh(rows, rows)[0], strict=True)
        return group_score([(said.session_id, weight, said.score) for said, weight in weighed]) >= WORTH_REVIEW

    def _sessions(self, rows: Rows) -> int:
        return len({self._said[row].session_id for row in rows})


def _move(source: Group, target: Group) -> None:
    target.rows, target.added = target.rows + source.rows, target.added + source.rows
    source.rows, source.added = [], []


def _merges(nearness: Floats, sizes: list[int]) -> Iterator[tuple[int, int]]:
    """The nearest two, again and again, while they are near enough. The first of each pair lives on."""
    if len(sizes) < 2:
        return
    np.fill_diagonal(nearness, -np.inf)
    nearest, best = nearness.argmax(axis=1), nearness.max(axis=1)
    while best[first := int(best.argmax())] >= _JOIN:
        kept, merged = sorted((first, int(nearest[first])))
        yield kept, merged
        total = sizes[kept] + sizes[merged]
        nearness[kept] = nearness[:, kept] = (sizes[kept] * nearness[kept] + sizes[merged] * nearness[merged]) / total
        nearness[merged] = nearness[:, merged] = best[merged] = -np.inf
        sizes[kept] = total
        # A mean is never nearer than the nearer of its parts, so only these have a new nearest.
        stale = [kept, *np.flatnonzero(((nearest == kept) | (nearest == merged)) & (best >= _JOIN))]
        nearest[stale], best[stale] = nearness[stale].argmax(axis=1), nearness[stale].max(axis=1)
