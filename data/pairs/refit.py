"""Refits the pair judge's coefficients and prints cross-validated verdicts. Run: python -m data.pairs.refit"""

import json
from collections.abc import Sequence
from functools import cache
from unittest.mock import patch

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import StandardScaler

from data.pairs.families import Pair, read_pairs
from data.pairs.measure import print_verdicts
from harvest_assets.curate.similarity import NEIGHBOUR_FLOOR, features
from harvest_assets.curate.similarity.features import ROUNDS, Comparison, Features
from harvest_assets.curate.similarity.judge import COEFFICIENTS, SURE_FROM_WORDS, Regression, judge_with, probabilities
from harvest_assets.curate.similarity.wording import read_wording

FOLDS = 5
# Rewordings that share few words are rare in the families, which would teach that such pairs are always distinct.
REWORDED, REWORDED_WEIGHT = 0.65, 3


def main() -> None:
    relatives, strangers = read_pairs()
    pairs = relatives + strangers
    held_out = [fit([pair for pair in pairs if pair.family % FOLDS != fold]) for fold in range(FOLDS)]
    for title, group in (("Within families", relatives), ("Across families", strangers)):
        verdicts = [judge_with(held_out[pair.family % FOLDS], [(pair.a, pair.b, pair.cosine)])[0] for pair in group]
        print_verdicts(title, [pair.relation for pair in group], verdicts)
    COEFFICIENTS.write_text(json.dumps(fit(pairs), indent=1) + "\n", encoding="utf-8")


def fit(pairs: Sequence[Pair]) -> list[Regression]:
    """One regression for each round of features, on the pairs that the round before did not find plainly distinct."""
    pairs = [pair for pair in pairs if pair.cosine >= NEIGHBOUR_FLOOR and _has_terms(pair)]
    regressions = []
    for rounds in range(1, len(ROUNDS) + 1):
        regression = _regress([_features(pair, rounds) for pair in pairs], pairs)
        regressions.append(regression)
        pairs = [p for p in pairs if probabilities(regression, _features(p, rounds))["distinct"] < SURE_FROM_WORDS]
    return regressions


def _has_terms(pair: Pair) -> bool:
    return bool(read_wording(pair.a).terms and read_wording(pair.b).terms)


@cache
def _features(pair: Pair, rounds: int) -> Features:
    comparison = Comparison(read_wording(pair.a), read_wording(pair.b), pair.cosine)
    if rounds > 1:
        comparison.features |= _features(pair, rounds - 1)
    ROUNDS[rounds - 1]([comparison])
    return comparison.features


def _regress(rows: Sequence[Features], pairs: Sequence[Pair]) -> Regression:
    reworded = [pair.cosine < REWORDED and pair.relation in ("same", "conflicts") for pair in pairs]
    relations, emphasis = [pair.relation for pair in pairs], np.where(reworded, REWORDED_WEIGHT, 1)
    scaler = StandardScaler()
    scaled = scaler.fit_transform(np.array([list(row.values()) for row in rows]))
    model = LogisticRegression(C=0.1, max_iter=1000).fit(scaled, relations, sample_weight=emphasis)
    weights = model.coef_ / scaler.scale_
    table = np.column_stack([model.intercept_ - weights @ scaler.mean_, weights]).round(4)
    return {
        relation: dict(zip(["intercept", *rows[0]], row, strict=True))
        for relation, row in zip(model.classes_.tolist(), table.tolist(), strict=True)
    }


if __name__ == "__main__":
    # Cross-validation judges the pairs it has just fitted on, so remembering inferences halves the time.
    remembered = cache(features.infer_both_ways)
    with patch.object(features, "infer_both_ways", lambda pairs: remembered(tuple(pairs))):
        main()
