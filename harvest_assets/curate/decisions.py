"""The person's decisions. Each takes an id or the start of one, commits, and shows at once in the published tables."""

import sqlite3
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field

from harvest_assets.curate import learnings, relations
from harvest_assets.curate.ids import find_learning, id_prefix
from harvest_assets.curate.journal import HARVEST, Decision, Earlier, take_back
from harvest_assets.curate.members import members_of
from harvest_assets.curate.own_words import OwnWords
from harvest_assets.curate.promotion import withdraw_unearned
from harvest_assets.curate.relations import APART, CONFLICTS, SUPERSEDES, TWIN
from harvest_assets.curate.scope import is_unresolved
from harvest_assets.store.clock import stamp
from harvest_assets.store.errors import HarvestError
from harvest_assets.store.home import Home
from harvest_assets.store.ids import stable_id
from harvest_assets.store.ledger import Ledger, open_ledger, transaction
from harvest_assets.store.phrases import shortened
from harvest_assets.store.publish import publish

USER = "user"
# By id, the `mark` of each lesson as the person saw it. With it, a decision on what has changed since is refused.
Seen = Mapping[str, str] | None


@dataclass(frozen=True)
class Outcome:
    """A learning as a decision left it."""

    action: str
    learning_id: str
    status: str
    project: str | None
    text: str
    others: list["Outcome"] = field(default_factory=list)  # Further learnings that the decision touched.
    decision_id: int | None = None


def mark(lesson: Mapping[str, object] | sqlite3.Row) -> str:
    """Changes with a lesson's words, status or scope."""
    return stable_id(lesson["text"], lesson["status"], lesson["project"], length=12)


def require_unchanged(ledger: Ledger, seen: Seen) -> None:
    for key, as_seen in (seen or {}).items():
        if mark(now := learnings.get(ledger, find_learning(ledger, key))) != as_seen:
            words = shortened(now["text"], 120)
            raise HarvestError(f"That lesson has changed since you saw it. It is now {now['status']}: {words}")


def retired_by(home: Home, lesson: str, project: str | None = None) -> dict[str, str]:
    """The texts, by id, of the promoted lessons that promoting this one would prevail over."""
    with open_ledger(home) as ledger:
        rivals = _promoted_rivals(ledger, find_learning(ledger, lesson), CONFLICTS, project)
        return {key: learnings.get(ledger, key)["text"] for key in rivals}


def promote(
    home: Home,
    lesson: str,
    reason: str | None = None,
    actor: str = USER,
    *,
    user_scope: bool = False,
    project: str | None = None,
    over: Sequence[str] = (),
    beside: Sequence[str] = (),
    text: str | None = None,
    seen: Seen = None,
) -> Outcome:
    """Promotes a lesson.

    It supersedes the lessons in `over`, and any promoted one that it contradicts. A scope moves it as well.

    Its conflicts with the learnings in `beside` are dismissed instead. With `text`, it is reworded in the same
    decision. With `seen`, it supersedes no rival that the person did not see.
    """
    text = text if text is None else OwnWords(home).lesson(text)
    with _deciding(home, actor, reason, seen) as decision:
        ledger, learning_id = decision.ledger, find_learning(decision.ledger, lesson)
        scope: dict[str, object] = {"project": project, "placed": 1} if user_scope or project else {}
        beaten = {_two_learnings(ledger, learning_id, other)[1] for other in over}
        beaten.update(_promoted_rivals(ledger, learning_id, CONFLICTS, project))
        if seen is not None and (unseen := beaten.difference(seen, beside)):
            rival = shortened(learnings.get(ledger, min(unseen))["text"], 120)
            raise HarvestError(f"This would retire “{rival}”, which contradicts it. Choose between the two.")
        if user_scope:
            beaten.update(_promoted_rivals(ledger, learning_id, TWIN, project))
        losers = sorted(beaten.difference(beside))
        _prefer(decision, learning_id, losers, scope | _wording(learnings.get(ledger, learning_id), text))
        for other in beside:
            decision.change(other, "keep_both", _dismissal(other, learning_id))
        if user_scope:
            learnings.gather_twins(ledger, learning_id)
        return _outcome(decision, "promote", learning_id, losers)


def reject(home: Home, lesson: str, reason: str | None = None, actor: str = USER, *, seen: Seen = None) -> Outcome:
    """Rejects a lesson. It stays rejected when it is said again."""
    with _deciding(home, actor, reason, seen) as decision:
        learning_id = find_learning(decision.ledger, lesson)
        decision.change(learning_id, "reject", status="rejected")
        return _outcome(decision, "reject", learning_id)


def edit(
    home: Home, lesson: str, text: str, reason: str | None = None, actor: str = USER, *, seen: Seen = None
) -> Outcome:
    """Rewords it, and leaves its status as it is."""
    text = OwnWords(home).lesson(text)
    with _deciding(home, actor, reason, seen) as decision:
        learning = learnings.get(decision.ledger, find_learning(decision.ledger, lesson))
        wording = _wording(learning, text)
        decision.change(learning["learning_id"], "edit", None, approved_from=learning["text_from"], **wording)
        return _outcome(decision, "edit", learning["learning_id"])


def keep_both(
    home: Home,
    first: str,
    second: str,
    reason: str | None = None,
    actor: str = USER,
    *,
    promoted: bool = False,
    seen: Seen = None,
) -> Outcome:
    """Dismisses a conflict. With `promoted`, whichever of the two waits is promoted. Else neither status changes."""
    with _deciding(home, actor, reason, seen) as decision:
        first, second = _two_learnings(decision.ledger, first, second)
        if second not in relations.related(decision.ledger, first, CONFLICTS):
            raise HarvestError(f"{first} and {second} are not marked as conflicting.")
        for key, earlier in ((first, _dismissal(first, second)), (second, None)):
            learning = learnings.get(decision.ledger, key)
            if promoted and learning["status"] == "pending":
                _require_project(key, learning["project"])
                decision.change(key, "keep_both", earlier, status="promoted", approved_from=learning["text_from"])
            else:
                decision.change(key, "keep_both", earlier)
        return _outcome(decision, "keep_both", first, [second])


def merge(
    home: Home, first: str, second: str, reason: str | None = None, actor: str = USER, *, seen: Seen = None
) -> Outcome:
    """Gives one the other's sightings.

    The first lives on, unless only the second is promoted, holds everywhere, or has the person's words or verdict.
    """
    with _deciding(home, actor, reason, seen) as decision:
        ledger = decision.ledger
        kept, joined = sorted(
            (learnings.get(ledger, key) for key in _two_learnings(ledger, first, second)),
            key=lambda row: (
                row["status"] != "promoted",
                row["project"] is not None,
                row["edited_text"] is None,
                row["status_by"] == HARVEST,
            ),
        )
        survivor, absorbed = kept["learning_id"], joined["learning_id"]
        if kept["project"] not in (joined["project"], None) and not is_unresolved(joined["project"]):
            raise HarvestError(f"The two hold for different projects. First run: harvest promote {survivor} --user")
        parted = [
            (survivor, how, absorbed)
            for how in (CONFLICTS, APART)
            if absorbed in relations.related(ledger, survivor, how)
        ]
        moved = learnings.lend_members(ledger, survivor, absorbed)
        decision.change(survivor, "merge", Earlier(removed=parted))
        decision.change(absorbed, "merge", Earlier(lent=moved), status=learnings.MERGED, compared=1)
        return _outcome(decision, "merge", survivor)


def split(home: Home, candidates: Sequence[str], reason: str | None = None, actor: str = USER) -> Outcome:
    """Parts these candidates, and those in the same words, from the rest. A decision stays with its words."""
    with _deciding(home, actor, reason) as decision:
        ledger = decision.ledger
        origins = {find_learning(ledger, candidate) for candidate in candidates}
        if len(origins) != 1:
            raise HarvestError("Give candidates of one lesson. See: harvest why ID")
        members = members_of(ledger, origin := origins.pop())
        keys = {m.match_key for m in members if m.candidate_id.startswith(tuple(map(id_prefix, candidates)))}
        # A turn is shown once, so its loose sightings go with it.
        turns = {member.turn_id for member in members if member.match_key in keys}
        keys |= {member.match_key for member in members if member.loose and member.turn_id in turns}
        leaving = [member for member in members if member.match_key in keys]
        if not 0 < len(leaving) < len(members):
            raise HarvestError(
                f"Name some of the candidates of {origin}, and leave it another wording: harvest why {origin}"
            )
        learning = learnings.get(ledger, origin)
        if learning["decided"] and any(member.candidate_id == learning["text_from"] for member in leaving):
            leaving = [member for member in members if member.match_key not in keys]
        new = learnings.found(ledger, leaving[0])
        ledger.executemany(
            "UPDATE members SET learning_id = ? WHERE candidate_id = ?", [(new, m.candidate_id) for m in leaving]
        )
        decision.change(new, "split", Earlier(added=[(new, APART, origin)], split_from=origin))
        decision.change(origin, "split")
        learnings.refresh(ledger, learnings.follow_projects(ledger, new))
        withdraw_unearned(ledger)
        return _outcome(decision, "split", new, [origin])


def undo(
    home: Home,
    lesson: str | None = None,
    reason: str | None = None,
    actor: str = USER,
    *,
    decision_id: int | None = None,
) -> Outcome:
    """Takes back that decision, or the latest on a lesson or, with neither named, the person's latest."""
    with _deciding(home, actor, reason) as decision:
        learning_id = find_learning(decision.ledger, lesson) if lesson else None
        action, (first, *others) = take_back(decision, learning_id, decision_id)
        return _outcome(decision, f"undo {action}", first, others)


@contextmanager
def _deciding(home: Home, actor: str, reason: str | None, seen: Seen = None) -> Iterator[Decision]:
    reason = OwnWords(home).redacted(reason) if reason else None
    with open_ledger(home) as ledger, transaction(ledger):
        require_unchanged(ledger, seen)
        yield Decision(ledger, actor, reason)
    publish(home)


def _promoted_rivals(ledger: Ledger, learning_id: str, relation: str, moves_to: str | None) -> list[str]:
    """One that moves to another project no longer meets those of its old one."""
    rivals = relations.related(ledger, learning_id, relation, "promoted")
    return [key for key in rivals if not moves_to or learnings.get(ledger, key)["project"] in (moves_to, None)]


def _wording(learning: sqlite3.Row, text: str | None) -> dict[str, object]:
    if text is None:
        return {}
    return {"edited_text": text} if text == learning["text"] else {"edited_text": text, "reworded_at": stamp()}


def _require_project(learning_id: str, project: object) -> None:
    if is_unresolved(project):
        raise HarvestError(f"The project of {learning_id} is not known. Promote it with --project PATH or --user.")


def _prefer(decision: Decision, winner: str, losers: Sequence[str], values: dict[str, object]) -> None:
    ledger, learning = decision.ledger, learnings.get(decision.ledger, winner)
    project = values.get("project", learning["project"])
    _require_project(winner, project)
    overturned = [
        (loser, SUPERSEDES, winner) for loser in losers if loser in relations.related(ledger, winner, SUPERSEDES)
    ]
    choice = Earlier(added=[(winner, SUPERSEDES, loser) for loser in losers], removed=overturned)
    decision.change(winner, "promote", choice, status="promoted", approved_from=learning["text_from"], **values)
    for loser in losers:
        # One project's exception does not end a lesson for all the others.
        if project is None or learnings.get(ledger, loser)["project"] is not None:
            decision.change(loser, "supersede", status="superseded")


def _dismissal(first: str, second: str) -> Earlier:
    return Earlier(added=[(first, APART, second)], removed=[(first, CONFLICTS, second)])


def _two_learnings(ledger: Ledger, first: str, second: str) -> tuple[str, str]:
    first, second = find_learning(ledger, first), find_learning(ledger, second)
    if first == second:
        raise HarvestError(f"Both ids name the lesson {first}.")
    return first, second


def _outcome(decision: Decision, action: str, learning_id: str, others: Sequence[str] = ()) -> Outcome:
    row = learnings.get(decision.ledger, learning_id)
    touched = [_outcome(decision, action, other) for other in others]
    return Outcome(action, learning_id, row["status"], row["project"], row["text"], touched, decision.id)
