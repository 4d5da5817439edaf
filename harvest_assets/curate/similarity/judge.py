"""Decides whether two lessons are the same, one refines the other, they conflict, or they are distinct."""

from collections.abc import Sequence

from harvest_assets.curate.similarity.nli import infer
from harvest_assets.curate.similarity.verdict import Verdict

JUDGE_VERSION = "1"
NEIGHBOUR_FLOOR = 0.4


def judge_pairs(pairs: Sequence[tuple[str, str]], cosines: Sequence[float]) -> list[Verdict]:
    """One verdict per pair, given the cosine of its two vectors from `embed`."""
    return [_judge(a, b, cosine) for (a, b), cosine in zip(pairs, cosines, strict=True)]


def _judge(a: str, b: str, cosine: float) -> Verdict:
    if cosine < NEIGHBOUR_FLOOR:
        return Verdict("distinct", 1.0)
    forward, backward = infer(a, b), infer(b, a)
    if cosine > 0.6 and all(logits.contradiction == max(logits) for logits in (forward, backward)):
        return Verdict("conflicts", cosine)
    a_entails, b_entails = (logits.entailment == max(logits) for logits in (forward, backward))
    if (a_entails and b_entails) or ((a_entails or b_entails) and cosine > 0.8):
        return Verdict("same", cosine)
    if a_entails or b_entails:
        return Verdict("refines", cosine, 0 if a_entails else 1)
    return Verdict("distinct", 1 - cosine)
