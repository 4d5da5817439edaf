"""Fits the model that tells a way of working from talk about the product, on sentence vectors."""

from sklearn.linear_model import LogisticRegression

from data.ranker.word_models import read_examples
from harvest_assets.models.embedding import embed


def train_habit_model() -> list[float]:
    """The bias, then one weight for each dimension."""
    # The ranker's examples are many and whole sentences, so they count for less than the clauses of `habits/`.
    examples = [(one.text, one.file == "habit", 5 if one.file == "habit" else 3.5) for one in read_examples("habits")]
    examples += [(one.text, True, 0.1) for one in read_examples("lessons") if one.file in ("tooling", "testing")]
    # Some of its chores are habits once they recur.
    examples += [(one.text, False, 0.3) for one in read_examples("other") if one.file != "chores"]
    texts, labels, weights = zip(*examples, strict=True)
    regression = LogisticRegression(C=3, max_iter=1000).fit(embed(texts), labels, sample_weight=weights)
    return [round(float(weight), 2) for weight in (*regression.intercept_, *regression.coef_[0])]
