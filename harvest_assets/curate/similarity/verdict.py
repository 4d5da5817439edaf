"""What the judge says about two lessons."""

from dataclasses import dataclass
from typing import Literal

Relation = Literal["same", "refines", "conflicts", "distinct"]


@dataclass(frozen=True)
class Verdict:
    relation: Relation
    probability: float
    """Of that relation. It is 0 for a pair left distinct unjudged: too far apart, too long, or not in English."""
    specific: Literal[0, 1] | None = None
    """For `refines`, the index in the pair of the text that says more."""
