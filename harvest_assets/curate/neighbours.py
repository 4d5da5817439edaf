"""Which learnings are worth judging against a new one. Embeddings choose them, and decide nothing."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from harvest_assets.curate.comparer import Comparer, nearest
from harvest_assets.curate.similarity import NEIGHBOUR_FLOOR

# The judge reads a few pairs a second and most findings are doubtful, so the doubtful need a closer neighbour.
# Indexed by how many of the two are doubtful.
_FLOORS = np.array([NEIGHBOUR_FLOOR, 0.6, 0.85])
# The loosest pairs are nearly all distinct. They are worth the judge only if one of them can reach an agent.
_FLOOR_IF_BOTH_WAIT = 0.55
_TWIN_FLOOR = 0.7
_NEIGHBOURS = 4
_NEIGHBOURS_OF_DOUBTFUL = 2
_TWINS = 3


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
    """Those that `Neighbours.of` could choose for a new one. The vectors of the rest need not be read."""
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
        # Apart from the others, so that doubtful findings cannot crowd out a conflict with a promoted lesson.
        count = _NEIGHBOURS_OF_DOUBTFUL if entry.doubtful else _NEIGHBOURS
        chosen = nearest(cosines, close & together & (self._doubtful == 0), count)
        chosen += nearest(cosines, close & together & (self._doubtful == 1), _NEIGHBOURS_OF_DOUBTFUL)
        if not entry.doubtful:
            chosen += nearest(cosines, close & ~together & (self._doubtful == 0) & (cosines >= _TWIN_FLOOR), _TWINS)
        return [self._entries[position] for position in chosen]
