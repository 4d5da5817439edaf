import math

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from harvest_assets.extract.local import LocalExtractor
from harvest_assets.extract.protocol import Passage, SeenTurn
from harvest_assets.extract.ranker.features import Features
from harvest_assets.extract.ranker.scoring import rescore, tune


def found(text):
    [finding] = LocalExtractor().extract(Passage("s", [SeenTurn("h", "human", "prompt", text)], earlier_prompts=1))
    return finding


def test_decisions_reorder_findings_not_yet_seen():
    rejected = [f"please add {what} to CLAUDE.md" for what in ("the ports", "the build steps", "a style section")]
    promoted = [f"I prefer {what}" for what in ("small modules", "rebasing", "plain sql")]
    tuning = tune([(found(text).features, text in promoted) for text in rejected + promoted] * 5)
    note, taste = "please add this to AGENTS.md", "I prefer flat folders"
    assert found(note).score > found(taste).score
    assert rescore(found(note).features) == found(note).score
    assert rescore(found(note).features, tuning) < rescore(found(taste).features, tuning)


@pytest.mark.parametrize("verdicts", [[], [True] * 9, [False] * 9])
def test_one_sided_decisions_change_nothing(verdicts):
    assert tune([(found("I prefer rebasing").features, verdict) for verdict in verdicts]) == []


def test_findings_of_other_extractors_are_passed_over():
    assert tune([([], False), ([1.0, 2.0], False), (found("I prefer rebasing").features, True)]) == []


FEATURES = st.tuples(st.just(1.0), *[st.floats(-2, 2)] * (len(Features._fields) - 1))


@settings(max_examples=30)
@given(st.lists(st.tuples(FEATURES, st.booleans()), min_size=1, max_size=6))
def test_tuning_leaves_the_mean_log_odds_of_decided_findings_alone(decided):
    shifts = tune(decided)
    moved = sum(math.fsum(map(math.prod, zip(features, shifts, strict=False))) for features, _ in decided)
    assert moved == pytest.approx(0, abs=0.02)
