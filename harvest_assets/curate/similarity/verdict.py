"""What the judge says about two lessons."""

from dataclasses import dataclass
from typing import Literal

Relation = Literal["same", "refines", "conflicts", "distinct"]


@dataclass(frozen=True)
class Verdict:
    """For `refines`, `specific` is the index in the pair of the text that says more."""

    relation: Relation
    probability: float
    specific: Literal[0, 1] | None = None
