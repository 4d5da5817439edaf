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
from harvest_assets.curate.similarity import NEIGHBOUR_FLOOR, nli
from harvest_assets.curate.similarity.features import ROUNDS, Comparison, Features
from harvest_assets.curate.similarity.judge import COEFFICIENTS, Regression, judge_together
from harvest_assets.curate.similarity.wording import read_wording

FOLDS = 5


def main() -> None:
    relatives, strangers = read_pairs()
    pairs = relatives + strangers
    held_out = [fit([pair for pair in pairs if pair.family % FOLDS != fold]) for fold in range(FOLDS)]
    for title, group in (("Within families", relatives), ("Across families", strangers)):
        verdicts = [judge_together([(pair.a, pair.b, pair.cosine)], held_out[pair.family % FOLDS])[0] for pair in group]
        print_verdicts(title, [pair.relation for pair in group], verdicts)
    COEFFICIENTS.write_text(json.dumps(fit(pairs), indent=1) + "\n", encoding="utf-8")


def fit(pairs: Sequence[Pair]) -> list[Regression]:
    """One regression for each round of features."""
    neighbours = [pair for pair in pairs if pair.cosine >= NEIGHBOUR_FLOOR]
    relations = [pair.relation for pair in neighbours]
    return [_regress(rows, relations) for rows in zip(*map(_rounds, neighbours), strict=True)]


@cache
def _rounds(pair: Pair) -> list[Features]:
    comparison, known = Comparison(read_wording(pair.a), read_wording(pair.b), pair.cosine), []
    for add_features in ROUNDS:
        add_features([comparison])
        known.append(dict(comparison.features))
    return known


def _regress(rows: Sequence[Features], relations: Sequence[str]) -> Regression:
    scaler = StandardScaler()
    scaled = scaler.fit_transform(np.array([list(row.values()) for row in rows]))
    model = LogisticRegression(C=0.3, max_iter=1000).fit(scaled, relations)
    weights = model.coef_ / scaler.scale_
    table = np.column_stack([model.intercept_ - weights @ scaler.mean_, weights]).round(4)
    return {
        relation: dict(zip(["intercept", *rows[0]], row, strict=True))
        for relation, row in zip(model.classes_.tolist(), table.tolist(), strict=True)
    }


if __name__ == "__main__":
    # Cross-validation judges the pairs it has just fitted on, so remembering inferences halves the time.
    remembered = cache(nli.infer)
    with patch("harvest_assets.curate.similarity.features.infer", lambda pairs: remembered(tuple(pairs))):
        main()
