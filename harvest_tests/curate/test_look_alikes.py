"""Many lessons of one pattern cost work in proportion to their number."""

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from harvest_assets.extract.subjects import Subjects
from harvest_assets.store.ledger import open_ledger
from harvest_tests.support.sessions import PROJECT, Session, days_ago

COUNT = 120


def rule(number):
    return f"Always run the lint check before changing module {number}."


def test_each_meets_few_neighbours_and_a_saying_goes_to_its_nearest(box):
    box.ingest(Session("asked", start=days_ago(3)).says("run the lint check before changing module 77"))
    box.harvest("add", "--file", box.put("rules.txt", "\n".join(map(rule, range(COUNT)))), "--project", PROJECT)

    with open_ledger(box.home) as ledger:
        assert COUNT < ledger.execute("SELECT count(*) FROM verdicts").fetchone()[0] < 3 * COUNT
    seen = box.column("select text from learnings where sessions > 0 and worded_by = 'you'")
    assert rule(77) in seen and len(seen) == 5


@settings(max_examples=10)
@given(st.integers(0, 2**32 - 1))
def test_a_similarity_does_not_depend_on_how_many_are_asked_for(seed):
    chance, rows = np.random.default_rng(seed), range(80)
    terms = [" ".join({"lint", *chance.choice(["push", "tag", "vm", "db", "ci"], 2), f"own{row}"}) for row in rows]
    subjects = Subjects(chance.integers(-30, 30, (80, 384), np.int8), terms, [str(row % 9) for row in rows])
    one_by_one = np.concatenate([subjects.between_rows([row], rows) for row in rows])
    assert np.allclose(subjects.between_rows(rows, rows), one_by_one, atol=1e-5)
