"""Compares each new learning with its neighbours, then merges or relates them.

The plan is made with no lock held, and is applied in one transaction only if no learning changed meanwhile.
"""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from harvest_assets.curate import learnings, relations
from harvest_assets.curate.comparer import Comparer, nearest
from harvest_assets.curate.members import fix_key, members_of
from harvest_assets.curate.relations import APART, CONFLICTS, REFINES, RESEMBLES, TWIN
from harvest_assets.curate.similarity import NEIGHBOUR_FLOOR, Verdict
from harvest_assets.curate.summary import FAINT_SCORE
from harvest_assets.extract.fixes import commands_in_fix
from harvest_assets.store import progress
from harvest_assets.store.ledger import Ledger, transaction

# Which learnings are worth judging against a new one. Embeddings choose them, and decide nothing.

# The judge reads a few pairs a second and most findings are doubtful, so the doubtful need a closer neighbour.
# Indexed by how many of the two are doubtful.
_FLOORS = np.array([NEIGHBOUR_FLOOR, 0.6, 0.85])
# The loosest pairs are nearly all distinct. They are worth the judge only if one of them can reach an agent.
_FLOOR_IF_BOTH_WAIT = 0.55
_TWIN_FLOOR = 0.7
_NEIGHBOURS = 4
_NEIGHBOURS_OF_DOUBTFUL = 2
_TWINS = 3
_LOOK_ALIKE = 0.55  # A cosine.
_CROWD = 30  # Among so many look-alikes, the third nearest is no likelier to matter than the thirtieth.


class Entry(NamedTuple):
    """A learning, as far as comparing needs it."""

    learning_id: str
    project: str | None
    text: str  # Its head, if it has one.
    has_head: bool
    doubtful: bool
    absorbable: bool
    promoted: bool
    compared: bool
    firm: bool  # Of high confidence, or decided on.
    faint: bool  # So doubtful that no number of repeats would lift it into review.


def within_reach(new: Sequence[Entry], compared: Sequence[Entry]) -> list[Entry]:
    """The entries that `Neighbours.of` could choose for a new one. The vectors of the rest need not be read."""
    projects, seeks_twins = {entry.project for entry in new}, not all(entry.doubtful for entry in new)
    return [
        entry
        for entry in (compared if new else ())
        if entry.has_head
        and (
            entry.project in projects
            or entry.project is None
            or None in projects
            or (seeks_twins and not entry.doubtful)
        )
    ]


class Neighbours:
    """Starts with the entries that were compared before; each new one is admitted once it has been."""

    def __init__(self, entries: Sequence[Entry], comparer: Comparer) -> None:
        self._entries = entries
        self._positions = {entry.learning_id: position for position, entry in enumerate(entries)}
        self._vectors = comparer.vectors([entry.text for entry in entries])
        codes: dict[str | None, int] = {None: 0}
        self._projects = np.array([codes.setdefault(entry.project, len(codes)) for entry in entries])
        self._doubtful = np.array([entry.doubtful for entry in entries], dtype=int)
        self._firm = np.array([entry.firm for entry in entries], dtype=bool)
        self._faint = np.array([entry.faint for entry in entries], dtype=bool)
        self._admitted = np.array([entry.compared and entry.has_head for entry in entries], dtype=bool)

    def admit(self, entry: Entry) -> None:
        if entry.learning_id in self._positions:
            self._admitted[self._positions[entry.learning_id]] = entry.has_head

    def remove(self, entry: Entry) -> None:
        if entry.learning_id in self._positions:
            self._admitted[self._positions[entry.learning_id]] = False

    def likely_pairs(self, new: Sequence[Entry]) -> list[tuple[str, str]]:
        """The texts that will be judged if none of the new ones merges, as few do."""
        admitted, pairs = self._admitted.copy(), []
        for entry in new:
            pairs += [(other.text, entry.text) for other in self.of(entry)]
            self.admit(entry)
        self._admitted = admitted
        return pairs

    def of(self, entry: Entry) -> list[Entry]:
        """Nearest first: those that an agent would be told together with it, then its likes in other projects."""
        if (position := self._positions.get(entry.learning_id)) is None:
            return []
        cosines, project = self._vectors @ self._vectors[position], self._projects[position]
        close = self._admitted & (cosines >= _FLOORS[self._doubtful + self._doubtful[position]])
        close &= self._firm | self._firm[position] | (cosines >= _FLOOR_IF_BOTH_WAIT)
        close &= ~(self._faint & self._faint[position])
        together = (self._projects == project) | (self._projects == 0) | (project == 0)
        is_crowded = np.count_nonzero(close & together & (cosines >= _LOOK_ALIKE)) > _CROWD
        count = _NEIGHBOURS_OF_DOUBTFUL if entry.doubtful or is_crowded else _NEIGHBOURS
        # Apart from the others, so that doubtful findings cannot crowd out a conflict with a promoted lesson.
        chosen = nearest(cosines, close & together & (self._doubtful == 0), count)
        chosen += nearest(cosines, close & together & (self._doubtful == 1), _NEIGHBOURS_OF_DOUBTFUL)
        if not entry.doubtful:
            chosen += nearest(cosines, close & ~together & (self._doubtful == 0) & (cosines >= _TWIN_FLOOR), _TWINS)
        return [self._entries[position] for position in chosen]


_DUE = "SELECT learning_id FROM learnings WHERE NOT compared"
# A group that only its recurrence brought to review is worth the judge only beside a lesson that is firmer.
_ENTRIES = """
SELECT learning_id, project, coalesce(head, text), head IS NOT NULL,
    (confidence = 'low' OR only_recurs) AND NOT decided,
    NOT decided AND status != 'promoted', status = 'promoted', compared, confidence = 'high' OR decided,
    (only_recurs OR (confidence = 'low' AND score < :faint)) AND NOT decided
FROM (
    SELECT *, confidence = 'medium' AND (
        SELECT max(loose) AND NOT max(m.confidence != 'low') FROM members m WHERE learning_id = l.learning_id
    ) AS only_recurs FROM learnings l WHERE status != 'merged'
) ORDER BY first_seen, learning_id
"""
_IN_THE_SAME_WORDS = """
SELECT DISTINCT learning_id FROM members
WHERE match_key IN (SELECT match_key FROM members WHERE learning_id = ? AND NOT loose) ORDER BY learning_id
"""
_SURELY_SAME = 0.9  # Two lines of one list are mostly two rules, and merging them would drop the words of one.
_RESEMBLANCE = 0.6  # A cosine.
_FOUND = (CONFLICTS, REFINES, TWIN, RESEMBLES)
_FORGET_FINDINGS = "DELETE FROM relations WHERE (src_id = ? OR dst_id = ?) AND relation IN (?, ?, ?, ?)"


@dataclass
class _Plan:
    compared: list[str] = field(default_factory=list)
    merged_into: dict[str, str] = field(default_factory=dict)  # In the order of merging.
    relations: list[tuple[str, str, str]] = field(default_factory=list)

    def survivor(self, learning_id: str) -> str:
        while learning_id in self.merged_into:
            learning_id = self.merged_into[learning_id]
        return learning_id


def compare_new(ledger: Ledger, comparer: Comparer, only: Collection[str] | None = None) -> None:
    """Compares the learnings that are due, or `only` these of them, which the person listed together."""
    while wanted := {key for (key,) in ledger.execute(_DUE) if only is None or key in only}:
        version, entries = _data_version(ledger), _entries(ledger)
        due = [entry for entry in entries if entry.learning_id in wanted and not entry.compared]
        plan = _Planner(ledger, comparer, [entry for entry in entries if entry.compared], due, only or ()).plan()
        with transaction(ledger):
            if _data_version(ledger) == version or _entries(ledger) == entries:
                _apply(ledger, plan)


def _data_version(ledger: Ledger) -> int:
    """Changes when another connection commits."""
    return int(ledger.execute("PRAGMA data_version").fetchone()[0])


def _entries(ledger: Ledger) -> list[Entry]:
    return list(map(Entry._make, ledger.execute(_ENTRIES, {"faint": FAINT_SCORE})))


def _apply(ledger: Ledger, plan: _Plan) -> None:
    for learning_id in plan.compared:
        ledger.execute(_FORGET_FINDINGS, (learning_id, learning_id, *_FOUND))
        learnings.update(ledger, learning_id, compared=1)
    for absorbed, survivor in plan.merged_into.items():
        learnings.absorb(ledger, survivor, absorbed)
    for src_id, relation, dst_id in plan.relations:
        src_id, dst_id = plan.survivor(src_id), plan.survivor(dst_id)
        if dst_id not in relations.related(ledger, src_id, APART):
            relations.relate(ledger, src_id, relation, dst_id)
    learnings.refresh(ledger, {plan.survivor(absorbed) for absorbed in plan.merged_into})


class _Planner:
    def __init__(
        self,
        ledger: Ledger,
        comparer: Comparer,
        compared: Sequence[Entry],
        due: Sequence[Entry],
        listed: Collection[str],
    ) -> None:
        self._listed = listed
        self._ledger, self._comparer, self._due, self._plan = ledger, comparer, due, _Plan()
        self._surviving = {entry.learning_id: entry for entry in compared}
        # A fix is its two commands: only the same two are the same fix.
        worded = [entry for entry in due if not commands_in_fix(entry.text)]
        indexed = within_reach(worded, compared) + worded
        self._neighbours = Neighbours(indexed if len(indexed) > 1 else [], comparer)
        self._grown: set[str] = set()

    def plan(self) -> _Plan:
        self._comparer.judge_ahead(self._neighbours.likely_pairs(self._due))
        for entry in progress.through("Merging lessons", self._due, len(self._due)):
            self._plan.compared.append(entry.learning_id)
            self._compare(entry)
            if entry.learning_id not in self._plan.merged_into:
                self._surviving[entry.learning_id] = entry
                self._neighbours.admit(entry)
        return self._plan

    def _compare(self, entry: Entry) -> None:
        for other, verdict, exact in self._findings(entry):
            if verdict.relation != "same":
                self._relate(entry, other, verdict)
            elif other.learning_id in self._listed and verdict.probability < _SURELY_SAME:
                self._plan.relations.append((entry.learning_id, RESEMBLES, other.learning_id))
            elif self._merge(entry, other, exact):
                return
            elif self._was_reworded(entry) or not self._merge(other, entry, exact):
                self._plan.relations.append((entry.learning_id, TWIN, other.learning_id))

    def _was_reworded(self, entry: Entry) -> bool:
        """Rewording a lesson never takes another out of sight. The person can join the two."""
        return learnings.get(self._ledger, entry.learning_id)["edited_text"] is not None

    def _relate(self, entry: Entry, other: Entry, verdict: Verdict) -> None:
        told_together = entry.project == other.project or None in (entry.project, other.project)
        # Words that need their context can neither contradict nor refine a lesson.
        if not told_together or entry.has_head != other.has_head:
            return
        if verdict.relation != "distinct":
            src, dst = (other, entry) if verdict.specific == 0 else (entry, other)
            relation = CONFLICTS if verdict.relation == "conflicts" else REFINES
            self._plan.relations.append((src.learning_id, relation, dst.learning_id))
        elif self._comparer.cosine(entry.text, other.text) >= _RESEMBLANCE:
            self._plan.relations.append((entry.learning_id, RESEMBLES, other.learning_id))

    def _findings(self, entry: Entry) -> Iterator[tuple[Entry, Verdict, bool]]:
        """Each neighbour, the verdict on it, and whether the words alone gave that. The judge is asked last."""
        seen = set(relations.related(self._ledger, entry.learning_id, APART))
        # What it was related to is judged again, even if nearer neighbours have come since.
        earlier = [key for how in _FOUND for key in relations.related(self._ledger, entry.learning_id, how)]
        nearby = [other.learning_id for other in self._neighbours.of(entry)]
        for learning_id, known in [*self._by_words(entry), *((key, None) for key in nearby + earlier)]:
            if learning_id not in seen and (other := self._surviving.get(learning_id)):
                seen.add(learning_id)
                yield other, known or self._comparer.verdict(other.text, entry.text), known is not None

    def _by_words(self, entry: Entry) -> list[tuple[str, Verdict]]:
        found = [
            (key, Verdict("same", 1.0)) for (key,) in self._ledger.execute(_IN_THE_SAME_WORDS, (entry.learning_id,))
        ]
        if commands := commands_in_fix(entry.text):
            reverse = fix_key(commands.right, commands.wrong)
            query = "SELECT learning_id FROM members WHERE match_key = ? ORDER BY learning_id"
            found += [(key, Verdict("conflicts", 1.0)) for (key,) in self._ledger.execute(query, (reverse,))]
        return found

    def _merge(self, absorbed: Entry, survivor: Entry, exact: bool) -> bool:
        """Merging never widens a lesson's reach, unless the person has promoted it for every project."""
        in_scope = survivor.project == absorbed.project or (survivor.project is None and survivor.promoted)
        if not (in_scope and absorbed.absorbable) or absorbed.learning_id in self._grown:
            return False
        if not exact and not (survivor.has_head and self._all_say(absorbed, survivor.text)):
            return False
        self._plan.merged_into[absorbed.learning_id] = survivor.learning_id
        self._grown.add(survivor.learning_id)
        self._surviving.pop(absorbed.learning_id, None)
        self._neighbours.remove(absorbed)
        return True

    def _all_say(self, entry: Entry, text: str) -> bool:
        """Merges do not chain: every wording that a learning brings must match, not only its head."""
        members = members_of(self._ledger, entry.learning_id)
        head_keys = {member.match_key for member in members if member.text == entry.text}
        strict = (member for member in members if not member.loose and not member.strand)
        others = {m.match_key: m.text for m in strict if m.standalone and m.match_key not in head_keys}
        return all(self._comparer.verdict(text, wording).relation == "same" for wording in others.values())
