"""How the sightings of one loose group stand to each other: some agree strictly, and some reverse it."""

import re
from collections.abc import Sequence

import numpy as np

from harvest_assets.curate import learnings
from harvest_assets.curate.comparer import Comparer, nearest
from harvest_assets.curate.known import takes_other_side
from harvest_assets.curate.members import Member, members_of
from harvest_assets.curate.similarity import DEFAULT_EMBEDDER
from harvest_assets.curate.similarity.contrast import chooses_differently, differ_only_in_tool, share_their_terms
from harvest_assets.curate.similarity.wording import read_wording
from harvest_assets.curate.summary import SESSIONS_TO_PROMOTE
from harvest_assets.store.ledger import Ledger, transaction

_UNCHECKED = """
SELECT candidate_id, learning_id, m.text, l.text FROM members m JOIN learnings l USING (learning_id)
WHERE loose AND reverses IS NULL
"""
# A strict finding that joined for its subject takes the side of the clause that it quotes.
_MARK_ITS_FINDING = """
UPDATE members SET reverses = ?1 WHERE NOT loose AND strand NOT NULL AND (?1 OR reverses IS NULL)
    AND (learning_id, turn_id) = (SELECT learning_id, turn_id FROM members WHERE candidate_id = ?2)
"""
_IN_STRANDS = """
SELECT DISTINCT learning_id FROM members JOIN learnings USING (learning_id)
WHERE NOT compared AND strand IS NOT NULL AND NOT loose AND earned IS NULL AND status = 'pending'
"""
# Two remarks on one subject often look opposed. A reversal is nearly the same sentence.
_REVERSAL_COSINE = 0.65
_WORDINGS_TRIED = 3
_SAYINGS_JUDGED = 20  # The nearest to each of those.
_OPEN = re.compile(r"\?$|\bif\b", re.IGNORECASE)  # A question or a condition takes no side.


def mark_reversals(ledger: Ledger, comparer: Comparer) -> None:
    if not (unchecked := ledger.execute(_UNCHECKED).fetchall()):
        return
    pairs = {(lesson, said) for _, _, said, lesson in unchecked if _may_reverse(lesson, said)}
    opposed = {pair for pair in pairs if comparer.cosine(*pair) >= _REVERSAL_COSINE}
    with transaction(ledger):
        marks = [((lesson, said) in opposed, key) for key, _, said, lesson in unchecked]
        ledger.executemany("UPDATE members SET reverses = ? WHERE candidate_id = ?", marks)
        ledger.executemany(_MARK_ITS_FINDING, marks)
        learnings.refresh(ledger, {key for _, key, said, lesson in unchecked if (lesson, said) in opposed})


def join_strands(ledger: Ledger, comparer: Comparer) -> None:
    """Sayings that came together for their subject count towards self-promotion once the judge finds them the same."""
    for (learning_id,) in ledger.execute(_IN_STRANDS).fetchall():
        trusted = [member for member in members_of(ledger, learning_id) if member.trusted and not member.retired]
        if len({member.session_id for member in trusted}) < SESSIONS_TO_PROMOTE:
            continue
        best = sorted((member for member in trusted if member.confidence != "low"), key=lambda member: -member.score)
        for wording in best[:_WORDINGS_TRIED]:
            same = _saying_the_same(comparer, wording, trusted)
            if len({member.session_id for member in same}) >= SESSIONS_TO_PROMOTE:
                with transaction(ledger):
                    moved = [(wording.strand, member.candidate_id) for member in same]
                    ledger.executemany("UPDATE members SET strand = ? WHERE candidate_id = ?", moved)
                    learnings.refresh(ledger, [learning_id])
                break


def _may_reverse(lesson: str, said: str) -> bool:
    """Whether it may say the opposite, judged by the words alone: the judge takes any two requests that differ in a
    name or a number for opposites.
    """
    if said == lesson or _OPEN.search(said):
        return False
    first, second = read_wording(lesson), read_wording(said)
    chooses_otherwise = differ_only_in_tool(first, second) or chooses_differently(first, second, "opposites.txt")
    return chooses_otherwise or takes_other_side(lesson, said)


def _saying_the_same(comparer: Comparer, wording: Member, members: Sequence[Member]) -> list[Member]:
    others = (member.text for member in members if member.match_key != wording.match_key)
    texts = [text for text in dict.fromkeys(others) if share_their_terms(wording.text, text)]
    vectors = comparer.vectors([wording.text, *texts], DEFAULT_EMBEDDER)
    close = [texts[at] for at in nearest(vectors[1:] @ vectors[0], np.ones(len(texts), bool), _SAYINGS_JUDGED)]
    comparer.judge_ahead((wording.text, text) for text in close)
    same = {text for text in close if comparer.verdict(wording.text, text).relation == "same"}
    return [member for member in members if member.match_key == wording.match_key or member.text in same]
