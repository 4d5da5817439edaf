"""Local models that find a lesson's neighbours and judge how two lessons relate.

Importing this package loads neither numpy nor a model.
"""

from harvest_assets.curate.similarity.contrast import adds_little, share_their_terms
from harvest_assets.curate.similarity.judge import JUDGE_VERSION, NEIGHBOUR_FLOOR, Relation, Verdict, judge_pairs
from harvest_assets.models.embedding import DEFAULT_EMBEDDER, EMBEDDER_ID, embed
from harvest_assets.models.hub import ModelsUnavailable, models_present

__all__ = [
    "DEFAULT_EMBEDDER",
    "EMBEDDER_ID",
    "JUDGE_VERSION",
    "NEIGHBOUR_FLOOR",
    "ModelsUnavailable",
    "Relation",
    "Verdict",
    "adds_little",
    "embed",
    "judge_pairs",
    "models_present",
    "share_their_terms",
]
