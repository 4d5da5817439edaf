import sys

import numpy as np
import pytest

from harvest_assets.curate.similarity import embed
from harvest_assets.curate.similarity.features import infer_both_ways
from harvest_assets.store.errors import HarvestError


# The logits are those of sentence-transformers' CrossEncoder. The last pair reaches the logarithmic offsets.
@pytest.mark.parametrize(
    ("premise", "hypothesis", "logits"),
    [
        ("Always use pnpm, never npm.", "Always use npm, never pnpm.", [4.76, -2.4654, -2.6333]),
        ("Run the unit tests before every push.", "Run tests.", [-3.696, 3.639, -1.6715]),
        ("Größe: 世界 🙂", "`ls -la`", [0.674, -0.0175, -0.7923]),
        ("Keep the build green. " * 40, "Break the build. " * 10, [-2.4792, 2.548, -1.2954]),
    ],
    ids=["contradiction", "entailment", "other scripts", "long"],
)
def test_inference_matches_the_reference_implementation(premise, hypothesis, logits):
    (forward, _), (_, backward) = infer_both_ways([(premise, hypothesis), (hypothesis, premise)])
    assert list(forward) == pytest.approx(logits, abs=1e-3)
    assert list(backward) == pytest.approx(logits, abs=1e-3)


def test_vectors_are_unit_rows_that_do_not_depend_on_the_batch():
    texts = ["Run the tests.", "Execute the test suite.", "The logo is blue.", "", "word " * 100_000, "Run the tests."]
    vectors = embed(texts)
    assert vectors.dtype == np.float32
    assert np.linalg.norm(vectors, axis=1) == pytest.approx(1, abs=1e-5)
    assert np.array_equal(vectors, np.concatenate([embed([text]) for text in texts]))
    assert vectors[0] @ vectors[1] > 0.6 > vectors[0] @ vectors[2]
    assert embed([]).shape == (0, vectors.shape[1])


def test_another_embedding_model_names_the_missing_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "sentence_transformers", None)
    with pytest.raises(HarvestError, match=r"harvest\[torch\]"):
        embed(["Run the tests."], model="sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2")
