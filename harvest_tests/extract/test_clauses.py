"""Cutting, grouping and wording, for any text."""

from datetime import UTC, datetime

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from harvest_assets.extract.clauses import typed_clauses
from harvest_assets.extract.ranker.features import Prompt
from harvest_assets.extract.recurrences import Said, _merges
from harvest_assets.extract.wording import word_group

pieces = [
    "use pnpm",
    "and",
    "then",
    ", ",
    ". ",
    "..",
    " - ",
    "\n",
    "`a, b`",
    "please",
    "？",
    "数据库迁移",
    "not main",
    " ",
]
prompts = st.lists(st.sampled_from(pieces) | st.text(max_size=6), max_size=14).map(" ".join)


def worded(prompt):
    now = datetime.now(UTC)
    said = [Said(number, "t", "s", "turn", now, *rest) for number, *rest in typed_clauses(Prompt(prompt))]
    return [(one, *word_group([one], [0], [one], {"turn": prompt})) for one in said]


@given(prompts)
def test_a_clause_and_its_quote_stand_in_the_prompt(prompt):
    for said, wording in worded(prompt):
        assert prompt[said.start :].startswith(said.text)
        assert wording.quote in prompt
        assert said.text.strip() in wording.quote


@pytest.mark.parametrize(
    ("prompt", "texts"),
    [
        ("commit and push", []),
        ("yes, commit this and open a PR", []),
        ("don't commit", ["Don't commit."]),
        ("commit it, and can you open a draft PR please?", ["Open a draft PR."]),
        ("npm is banned", ["npm is banned."]),
    ],
)
def test_what_is_left_of_a_prompt(prompt, texts):
    assert [wording.text for _, wording in worded(prompt)] == texts


@given(st.integers(0, 1000), st.integers(2, 25))
def test_merging_is_average_linkage(seed, count):
    from scipy.cluster.hierarchy import fcluster, linkage

    points = np.random.default_rng(seed).normal(size=(count, 6))
    points /= np.linalg.norm(points, axis=1, keepdims=True)
    groups = {row: {row} for row in range(count)}
    for kept, merged in _merges(points @ points.T, [1] * count):
        groups[kept] |= groups.pop(merged)
    labels = fcluster(linkage(points, "average", "cosine"), 1 - 0.36, "distance")
    assert sorted(map(sorted, groups.values())) == sorted(np.flatnonzero(labels == n).tolist() for n in set(labels))
