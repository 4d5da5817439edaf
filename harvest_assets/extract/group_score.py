"""The score of a lesson that recurs. Apart from the grouping, so that a decision need not load numpy."""

import math
from collections.abc import Sequence

WORTH_REVIEW = 0.55
_EVEN_ODDS = 0.05  # The strength at which the score is one half.


def group_score(sightings: Sequence[tuple[str, float, float]]) -> float:
    """A group's score, from each sighting's session, weight and ranker's score.

    It is on the ranker's scale, and 0 for one session.
    """
    weights: dict[str, float] = {}
    for session_id, weight, _ in sightings:
        weights[session_id] = max(weights.get(session_id, 0), weight)
    if len(weights) < 2:
        return 0.0
    best = max(score for _, _, score in sightings)
    strength: float = math.log(len(weights)) ** 1.2 * sum(weights.values()) / len(weights) * (best + 0.01) ** 0.15
    return round(strength / (strength + _EVEN_ODDS), 4)
