"""Reads the model-written families of lessons in this folder and pairs them up."""

import random
from dataclasses import dataclass
from itertools import combinations
from pathlib import Path

from harvest_assets.curate.similarity import NEIGHBOUR_FLOOR, Relation, embed

MARKS: dict[str, Relation] = {"=": "same", "+": "refines", "!": "conflicts", "~": "distinct"}
STRANGERS = 600

Family = list[tuple[Relation, str]]


@dataclass(frozen=True)
class Pair:
    a: str
    b: str
    cosine: float
    relation: Relation
    family: int


def read_pairs() -> tuple[list[Pair], list[Pair]]:
    """The pairs within families, and a sample of neighbours from different families, taken to be distinct."""
    families = _read_families()
    family_of = {text: number for number, family in enumerate(families) for _, text in family}
    vectors = dict(zip(family_of, embed(list(family_of)), strict=True))

    def pair(a: str, b: str, relation: Relation) -> Pair:
        return Pair(a, b, float(vectors[a] @ vectors[b]), relation, family_of[a])

    relatives = [pair(*labelled) for family in families for labelled in _pair_up(family)]
    across = (pair(a, b, "distinct") for a, b in combinations(family_of, 2) if family_of[a] != family_of[b])
    neighbours = [candidate for candidate in across if candidate.cosine >= NEIGHBOUR_FLOOR]
    return relatives, random.Random(0).sample(neighbours, STRANGERS)


def _read_families() -> list[Family]:
    files = sorted(Path(__file__).parent.glob("*.txt"))
    blocks = [block for file in files for block in file.read_text(encoding="utf-8").strip().split("\n\n")]
    return [[(MARKS[line[0]], line[2:]) for line in block.splitlines()] for block in blocks]


def _pair_up(family: Family) -> list[tuple[str, str, Relation]]:
    """Every two wordings of the rule; and each other line with the first wording and one of the rest, in turn."""
    wordings = [text for relation, text in family if relation == "same"]
    others = [line for line in family if line[0] != "same"]
    if not wordings:
        return [(a, b, "distinct") for (_, a), (_, b) in combinations(others, 2)]
    pairs: list[tuple[str, str, Relation]] = [(a, b, "same") for a, b in combinations(wordings, 2)]
    for turn, (relation, text) in enumerate(others):
        partners = {0, 1 + turn % max(len(wordings) - 1, 1)}
        pairs += [(wording, text, relation) for index, wording in enumerate(wordings) if index in partners]
    return pairs
