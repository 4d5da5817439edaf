"""The optional stronger model: it decides conflicts and the review queue, through the decisions that a person has."""

import json
import sqlite3
from collections import Counter
from collections.abc import Sequence
from datetime import timedelta
from pathlib import Path
from typing import Literal

from pydantic import BaseModel

from harvest_assets.curate import decisions, learnings, relations
from harvest_assets.curate.journal import HARVEST
from harvest_assets.curate.members import Member, members_of
from harvest_assets.curate.promotion import echoes_a_refusal
from harvest_assets.curate.scope import is_unresolved
from harvest_assets.models.budget import notify_at_cap
from harvest_assets.models.choice import chosen_model
from harvest_assets.models.gateway import ask
from harvest_assets.models.protocol import Wait
from harvest_assets.models.withheld import withheld_transcripts, without_account_names
from harvest_assets.reading.queue import JUDGING, unjudged
from harvest_assets.store import progress
from harvest_assets.store.clock import now, stamp
from harvest_assets.store.home import Home
from harvest_assets.store.ledger import Ledger, open_ledger
from harvest_assets.store.publish import publish
from harvest_assets.store.settings.sections import ModelSettings

_ACTOR = "model:"
_QUOTES = 5
_RETRY = timedelta(hours=12)
# Fixed words, so that no text of a session lands in the journal, where `forget` could miss it.
_REJECTIONS = {
    "outdated": "a later lesson replaces it",
    "one_off": "it concerns only one task",
    "generic": "it is generic advice",
    "unsupported": "its quotes do not say it",
}
_RECORD = "INSERT OR REPLACE INTO judged SELECT learning_id, ?, ? FROM learnings WHERE learning_id = ?"


class Verdict(BaseModel):
    verdict: Literal["lasting", "compatible", "outdated", "one_off", "generic", "unsupported", "unsure"]


def judge_shortlist(home: Home, unattended: bool) -> Counter[str]:
    """Returns how often each verdict was given."""
    given, model = Counter[str](), ModelSettings.load(home).judge
    with open_ledger(home) as ledger:
        due = unjudged(home, ledger) if chosen_model(home) else []
        if not due:
            return given
        withheld = withheld_transcripts(home, ledger)
        for learning_id, question in progress.through("Judging lessons", due, len(due)):
            answer = _judge(home, ledger, learning_id, model, withheld, unattended)
            if isinstance(answer, Wait) and answer.holds_all:
                notify_at_cap(home, ledger, answer)
                break
            ledger.execute(
                _RECORD, (question, stamp(now() + _RETRY) if isinstance(answer, Wait) else None, learning_id)
            )
            given.update([] if isinstance(answer, Wait) else [answer.verdict])
    publish(home)  # For the spend.
    return given


def _judge(
    home: Home, ledger: Ledger, learning_id: str, model: str, withheld: set[str], unattended: bool
) -> Verdict | Wait:
    case = _case(ledger, learning_id)
    members = [members_of(ledger, row["learning_id"]) for row in case]
    if not case or any(member.transcript_id in withheld for group in members for member in group):
        return Wait("it is decided, or rests on a session that is left out", holds_all=False)
    lesson, *rivals = map(_shown, case, members)
    answer = ask(
        home,
        JUDGING,
        None if is_unresolved(case[0]["project"]) else case[0]["project"],
        Path(__file__).with_name("judge.md").read_text("utf-8"),
        json.dumps({**lesson, "contradicting": rivals}, ensure_ascii=False),
        Verdict,
        session_ids={member.session_id for group in members for member in group if member.session_id},
        unattended=unattended,
        model=model,
    )
    # The person may have decided while the model was thinking.
    if isinstance(answer, Verdict) and _case(ledger, learning_id) == case:
        _carry_out(home, answer.verdict, case, _may_promote(ledger, case, members[0]), _ACTOR + model)
    return answer


def _case(ledger: Ledger, learning_id: str) -> list[sqlite3.Row]:
    """The learning, then the live ones that contradict it. Empty once it no longer waits."""
    learning = learnings.get(ledger, learning_id)
    if not learning or learning["status"] != "pending":
        return []
    rivals = [learnings.get(ledger, rival) for rival in relations.related(ledger, learning_id, relations.CONFLICTS)]
    return [learning, *(rival for rival in rivals if rival["status"] in ("pending", "promoted"))]


def _shown(learning: sqlite3.Row, members: Sequence[Member]) -> dict[str, object]:
    quotes = [
        {"origin": member.origin, "at": member.ts[:16], "quote": without_account_names(member.quote or member.text)}
        for member in members[-_QUOTES:]
    ]
    return {"lesson": without_account_names(learning["text"]), "status": learning["status"], "quotes": quotes}


def _carry_out(home: Home, verdict: str, case: Sequence[sqlite3.Row], may_promote: bool, actor: str) -> None:
    learning_id, *rival_ids = (row["learning_id"] for row in case)
    if verdict in _REJECTIONS:
        decisions.reject(home, learning_id, _REJECTIONS[verdict], actor)
    elif verdict != "unsure" and may_promote:
        replaced = rival_ids if verdict == "lasting" else []
        kept = rival_ids if verdict == "compatible" else []
        reason = "it replaces what contradicts it" if replaced else "its quotes show a lasting lesson"
        decisions.promote(home, learning_id, reason, actor, over=replaced, beside=kept)


def _may_promote(ledger: Ledger, case: Sequence[sqlite3.Row], members: Sequence[Member]) -> bool:
    """Whether the judge may promote it: only what the person said, and never against what they decided."""
    learning, *rivals = case
    source = next(member for member in members if member.candidate_id == learning["text_from"])
    overrules = any(rival["status_by"] != HARVEST and not rival["status_by"].startswith(_ACTOR) for rival in rivals)
    is_placed = not is_unresolved(learning["project"])
    # A rule that also cites an error may have its words from there.
    cited = [member for member in members if member.is_models_rule] if source.is_models_rule else [source]
    is_attended = source.attended if source.is_models_rule else source.trusted
    is_said = is_attended and all(member.origin == "human" for member in cited)
    return is_said and is_placed and not overrules and not echoes_a_refusal(ledger, learning["learning_id"])
