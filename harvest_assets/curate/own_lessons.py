"""Lessons that the person writes, or an agent proposes, outside any transcript."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta

from harvest_assets.curate import learnings, relations
from harvest_assets.curate.aging import age
from harvest_assets.curate.decisions import USER
from harvest_assets.curate.ids import find_learning
from harvest_assets.curate.journal import HARVEST, Decision
from harvest_assets.curate.members import ADDED, PROPOSED, Member, match_key
from harvest_assets.curate.model_outage import noting_outage
from harvest_assets.curate.own_words import OwnWords
from harvest_assets.curate.promotion import is_contested
from harvest_assets.curate.similarity import ModelsUnavailable
from harvest_assets.extract.ranker.scoring import categorize, guess_kind
from harvest_assets.store.clock import now, stamp
from harvest_assets.store.errors import HarvestError
from harvest_assets.store.home import Home
from harvest_assets.store.ids import stable_id
from harvest_assets.store.ledger import Ledger, open_ledger, transaction
from harvest_assets.store.publish import publish
from harvest_assets.store.settings.sections import LessonSettings

MOST_AT_ONCE = 20_000
_PROPOSAL_SCORE = 0.5


@dataclass(frozen=True)
class Added:
    candidate_id: str
    learning_id: str
    text: str  # As it was stored, after redaction.
    status: str
    merged: bool  # It joined a learning that has other candidates.
    conflicts: dict[str, str]  # The promoted learnings that contradict it, with their texts.
    compared: bool  # False when the models were missing, so that only exact matches were found.
    sessions: int  # In which it came up before.


def add_lessons(home: Home, texts: Sequence[str], project: str | None, proposed_by: str | None = None) -> list[Added]:
    """Each is promoted unless a promoted lesson contradicts it. A proposed one waits for review, always."""
    from harvest_assets.curate.comparer import Comparer  # These load numpy.
    from harvest_assets.curate.merging import compare_new
    from harvest_assets.curate.update import search_history

    if len(texts) > MOST_AT_ONCE:
        raise HarvestError(f"At most {MOST_AT_ONCE:,} lessons can be added at once, and {len(texts):,} were given.")
    words, settings, start = OwnWords(home), LessonSettings.load(home), now()
    proposer = proposed_by if proposed_by is None else words.redacted(proposed_by) or "an agent"
    # A microsecond apart, so that they are merged in the order given.
    members = [
        _member(text, project, proposer, stamp(start + timedelta(microseconds=number)))
        for number, text in enumerate(dict.fromkeys(map(words.lesson, texts)))
    ]
    with open_ledger(home) as ledger:
        with transaction(ledger):
            learnings.refresh(ledger, learnings.place(ledger, [m for m in members if not _is_held(ledger, m)]))
        comparer, compared = Comparer(ledger, settings.embedding_model), False
        with noting_outage(ledger):
            compare_new(ledger, comparer, {find_learning(ledger, member.candidate_id) for member in members})
            compared = True
        with transaction(ledger):
            for member in members if proposer is None else ():
                _promote(ledger, member)
        with suppress(ModelsUnavailable):
            found = search_history(home, ledger, comparer) if compared and proposer is None else set()
            with transaction(ledger):
                learnings.take_in_covered(
                    ledger, found & {find_learning(ledger, member.candidate_id) for member in members}
                )
        with transaction(ledger):
            age(ledger, settings)
            added = [_outcome(ledger, member, compared) for member in members]
    publish(home)
    return added


def _member(text: str, project: str | None, proposed_by: str | None, ts: str) -> Member:
    extractor = PROPOSED if proposed_by else ADDED
    return Member(
        candidate_id=stable_id(extractor, project, text, length=16),
        text=text,
        match_key=match_key(text),
        project=project,
        ts=ts,
        kind=guess_kind(text),
        category=categorize(text),
        origin="assistant" if proposed_by else "human",
        confidence="medium" if proposed_by else "high",
        score=_PROPOSAL_SCORE if proposed_by else 1.0,
        standalone=True,
        attended=not proposed_by,
        extractor=extractor,
        proposed_by=proposed_by,
    )


def _is_held(ledger: Ledger, member: Member) -> bool:
    return bool(ledger.execute("SELECT 1 FROM members WHERE candidate_id = ?", (member.candidate_id,)).fetchone())


def _promote(ledger: Ledger, member: Member) -> None:
    """Adding is a decision: it overrules an earlier rejection, but not a promoted lesson that says otherwise."""
    learning_id, decision = find_learning(ledger, member.candidate_id), Decision(ledger, USER, "added by hand")
    learning = learnings.get(ledger, learning_id)
    if learning["status"] == "promoted" and learning["status_by"] != HARVEST:
        return
    if not is_contested(ledger, learning_id):
        decision.change(learning_id, "promote", status="promoted", approved_from=member.candidate_id)
        if learning["project"] is None:
            learnings.gather_twins(ledger, learning_id)
    elif learning["status"] not in ("pending", "promoted"):
        decision.change(learning_id, "revive", status="pending", first_shown_at=None)


def _outcome(ledger: Ledger, member: Member, compared: bool) -> Added:
    learning_id = find_learning(ledger, member.candidate_id)
    learning = learnings.get(ledger, learning_id)
    (size,) = ledger.execute(
        "SELECT count(*) FROM members WHERE learning_id = ? AND NOT loose", (learning_id,)
    ).fetchone()
    rivals = relations.related(ledger, learning_id, relations.CONFLICTS, "promoted")
    conflicts = {rival: learnings.get(ledger, rival)["text"] for rival in rivals}
    status, sessions = learning["status"], learning["sessions"]
    return Added(member.candidate_id, learning_id, member.text, status, size > 1, conflicts, compared, sessions)
