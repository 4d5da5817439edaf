"""Turns what recurs in a project into learnings, and gives the person's lessons their history.

Models run with no lock held. What they found is then stored in one transaction, against the ledger as it is by then.
"""

import json
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

from harvest_assets.curate import learnings, relations
from harvest_assets.curate.comparer import Comparer
from harvest_assets.curate.history import Match, ProjectHistory
from harvest_assets.curate.ids import current_id
from harvest_assets.curate.members import FAILED, RECURRING, Member, loose_key, save_member
from harvest_assets.curate.model_outage import IS_OWN
from harvest_assets.curate.similarity import DEFAULT_EMBEDDER
from harvest_assets.curate.sync import retire
from harvest_assets.extract.failures import RecurringFailure
from harvest_assets.extract.ranker.scoring import categorize, guess_kind
from harvest_assets.extract.recurrences import Group, Grouper
from harvest_assets.extract.wording import word_group
from harvest_assets.store.clock import now, stamp
from harvest_assets.store.ids import stable_id
from harvest_assets.store.ledger import Ledger, transaction

_LEAST_FAILURE_SCORE = 0.2  # Under this, a recurring error is a slip that agents make anywhere.
_NEARLY_AS_FIT = 0.15
_LOOSE = "SELECT * FROM members WHERE loose AND NOT retired AND project = ? AND extractor = ? ORDER BY ts, candidate_id"
_STRICT = """
SELECT m.turn_id, quote, learning_id FROM members m
WHERE m.project = ? AND NOT loose AND NOT retired AND m.origin = 'human' AND turn_id IS NOT NULL AND group_key IS NULL
ORDER BY candidate_id
"""
_READ_BY_MODEL = "SELECT DISTINCT learning_id FROM members WHERE project = ? AND group_key IS NOT NULL AND NOT loose"
_FOLLOWED = f"""
SELECT learning_id, text, searched OR NOT ({IS_OWN}) FROM learnings
WHERE coalesce(project, :project) = :project AND status IN ('pending', 'promoted', 'expired')
    AND ({IS_OWN} OR learning_id IN ({_READ_BY_MODEL.replace("?", ":project")}))
ORDER BY first_seen, learning_id
"""
_WITH_THE_FIX = """
SELECT DISTINCT learning_id FROM members
WHERE project = ? AND origin = 'verified' AND NOT loose AND text IN (SELECT value FROM json_each(?)) ORDER BY 1
"""
_BEST_FITNESS = "SELECT max(fitness) FROM members WHERE learning_id = ?"
_WITH_SIGNATURE = "SELECT DISTINCT learning_id FROM members WHERE anchor = ? AND group_key = ?"
_HOLDING_KEY = "SELECT DISTINCT learning_id FROM members WHERE group_key = ? AND loose ORDER BY 1"


class _Owner(NamedTuple):
    """The lesson whose strict finding quotes a clause."""

    learning_id: str
    is_its_point: bool  # The clause says the most of all in that quote.


def update_without_models(ledger: Ledger, history: ProjectHistory) -> None:
    """Drops the sightings that the history no longer holds, and makes lessons of the failures that recur."""
    failures = history.failures
    with transaction(ledger):
        touched = {_recheck(ledger, history, member) for member in _loose(ledger, history, RECURRING)}
        touched |= _update_failures(ledger, history, failures)
        learnings.refresh(ledger, filter(None, touched))


def follow_lessons(ledger: Ledger, history: ProjectHistory, comparer: Comparer, *, with_new: bool) -> set[str]:
    """Links the history to the lessons that were not searched for yet, and `with_new` new clauses to the others.

    Returns the lessons that gained a sighting.
    """
    followed = ledger.execute(_FOLLOWED, {"project": history.project}).fetchall()
    held = _rows_by_learning(ledger, history)
    found: dict[str, tuple[str, Match]] = {}
    for searched, rows in ((False, None), (True, history.new if with_new else None)):
        if lessons := [(key, text) for key, text, done in followed if done == searched and (with_new or not done)]:
            texts = [text for _, text in lessons]
            # Not the new ones, which a killed run may have linked already: they would draw in one more round.
            new = set(history.new)
            known = [[row for row in held[key] if row not in new] for key, _ in lessons]
            matches = history.matches(texts, rows, known, lambda some: comparer.vectors(some, DEFAULT_EMBEDDER))
            found |= {key: (text, match) for (key, text), match in zip(lessons, matches, strict=True)}
    grouper = history.grouper if any(match.rows for _, match in found.values()) else None
    grown = set()
    with transaction(ledger):
        held, owners = _rows_by_learning(ledger, history), _strict_owners(ledger, history) if grouper else {}
        for key, (text, (rows, failure)) in found.items():
            if not (learning := learnings.get(ledger, key)) or learning["text"] != text:
                continue
            parted = relations.related(ledger, key, relations.APART)
            free = set(rows).difference(held[key], *(held[other] for other in parted))
            added = [row for row in sorted(free) if not _is_taken(ledger, owners.get(row), key)]
            if grouper and added:
                _save(ledger, key, _sayings(history, grouper, sorted(held[key] + added), added))
                grown.add(key)
            if failure and {key, *parted}.isdisjoint(_keys(ledger, _HOLDING_KEY, failure.key)):
                _save(ledger, key, _failings(history, failure))
                grown.add(key)
        learnings.refresh(ledger, grown)
    return grown


def group_new_clauses(ledger: Ledger, history: ProjectHistory) -> None:
    changed: list[tuple[Group, list[Member]]] = []
    if history.new:
        grouper, read = history.grouper, _keys(ledger, _READ_BY_MODEL, history.project)
        groups = [Group(key, rows, key in read) for key, rows in _rows_by_learning(ledger, history).items()]
        refused = [
            row for row, owner in _strict_owners(ledger, history).items() if _is_refused(ledger, owner.learning_id)
        ]
        for group in grouper.regroup(groups, history.new, refused):
            changed.append((group, _sayings(history, grouper, group.rows, sorted(group.added))))
    with transaction(ledger):
        owners = _strict_owners(ledger, history) if changed else {}
        for group, sayings in changed:
            owned = {m.candidate_id: owners[row] for m in sayings if (row := history.rows[str(m.anchor)]) in owners}
            _store_group(ledger, group.learning_id, sayings, owned)
        history.save_as_grouped()


def _store_group(ledger: Ledger, learning_id: str | None, sayings: Sequence[Member], owned: dict[str, _Owner]) -> None:
    """`owned` names, for a saying, the strict lesson that was found in the same words."""
    fitness = {saying.candidate_id: saying.fitness for saying in sayings}
    best = max([*fitness.values(), ledger.execute(_BEST_FITNESS, (learning_id,)).fetchone()[0] or 0])
    # A finding that is worth review by itself joins only a group that it is typical of, and may then word it.
    owners: set[str] = {
        key
        for saying, owner in owned.items()
        if owner.is_its_point and (key := current_id(ledger, owner.learning_id))
        if fitness[saying] >= best - _NEARLY_AS_FIT or learnings.get(ledger, key)["confidence"] == "low"
    }
    # A lesson that holds a group already is about that group's subject.
    singles = {key for key in owners if not learnings.is_group(ledger, key)}
    waiting = [row for key in sorted(singles) if (row := learnings.get(ledger, key))["status"] == "pending"]
    waiting.sort(key=lambda row: (row["earned"] is None, -row["sessions"], -row["score"]))
    if learning_id:
        host = current_id(ledger, learning_id)
    else:
        host = next((row["learning_id"] for row in waiting if not row["decided"]), None)
    if learning_id and not host:
        return
    host = host or learnings.found(ledger, sayings[0])
    _save(ledger, host, [one for one in sayings if not _is_taken(ledger, owned.get(one.candidate_id), host)])
    home = learnings.get(ledger, host)
    # Where review will not show the host again, a finding that is worth review by itself must stay in sight.
    hides = home["decided"] or home["earned"] or home["status"] != "pending"
    for row in waiting:
        if learnings.may_be_absorbed(ledger, row["learning_id"], host) and (row["confidence"] == "low" or not hides):
            learnings.absorb_loosely(ledger, host, row["learning_id"])
    learnings.refresh(ledger, [host])


def _strict_owners(ledger: Ledger, history: ProjectHistory) -> dict[int, _Owner]:
    """The owner of each clause that stands in the quote of a strict finding."""
    rows_of = defaultdict(list)
    for row, said in enumerate(history.said):
        rows_of[said.turn_id].append(row)
    owners: dict[int, _Owner] = {}
    for turn_id, quote, learning_id in ledger.execute(_STRICT, (history.project,)):
        within = [row for row in rows_of[turn_id] if history.said[row].text in quote]
        within.sort(key=lambda row: (-history.said[row].form, -len(history.said[row].terms)))
        owners |= {row: _Owner(learning_id, row == within[0]) for row in within}
    return owners


def _is_taken(ledger: Ledger, owner: _Owner | None, wanting: str) -> bool:
    """The clause is the strict evidence of a lesson that contradicts the other, or that stands by itself."""
    if not (key := owner and current_id(ledger, owner.learning_id)) or key == wanting:
        return False
    row, is_added = learnings.get(ledger, key), learnings.get(ledger, wanting)["worded_by"] == "you"
    differs = (relations.related(ledger, wanting, how) for how in (relations.CONFLICTS, relations.APART))
    return any(key in others for others in differs) or bool((row["earned"] or row["decided"]) and not is_added)


def _is_refused(ledger: Ledger, learning_id: str) -> bool:
    return learnings.get(ledger, learning_id)["status"] in ("rejected", "superseded")


def _rows_by_learning(ledger: Ledger, history: ProjectHistory) -> defaultdict[str, list[int]]:
    rows = defaultdict(list)
    query = "SELECT learning_id, anchor FROM members WHERE project = ? AND extractor = ? AND NOT retired ORDER BY 1"
    for learning_id, clause_id in ledger.execute(query, (history.project, RECURRING)):
        if clause_id in history.rows:
            rows[learning_id].append(history.rows[clause_id])
    return defaultdict(list, {key: sorted(found) for key, found in rows.items()})


def _sayings(history: ProjectHistory, grouper: Grouper, group: Sequence[int], added: Sequence[int]) -> list[Member]:
    clauses, (weights, fits) = [history.said[row] for row in added], grouper.weigh(added, group)
    wordings = word_group(clauses, fits, [history.said[row] for row in group], history.prompts)
    return [
        Member(
            candidate_id=said.clause_id,
            text=wording.text,
            match_key=loose_key(wording.text),
            project=history.project,
            ts=stamp(said.ts),
            kind="rule" if (kind := guess_kind(wording.text)) == "fix" else kind,
            category=categorize(wording.text),
            origin="human",
            confidence="low",
            score=said.score,
            standalone=True,
            attended=said.session_id not in history.unattended,
            extractor=RECURRING,
            transcript_id=said.transcript_id,
            session_id=said.session_id,
            turn_id=said.turn_id,
            quote=wording.quote,
            loose=True,
            anchor=said.clause_id,
            weight=weight,
            fitness=wording.fitness,
        )
        for said, wording, weight in zip(clauses, wordings, weights, strict=True)
    ]


def _failings(history: ProjectHistory, failure: RecurringFailure) -> list[Member]:
    category = categorize(failure.text)
    return [
        Member(
            candidate_id=sighting.turn_id,
            text=failure.text,
            match_key=loose_key(sighting.signature),
            project=history.project,
            ts=stamp(sighting.ts or now()),
            kind="fix",
            category=category,
            origin="tool",
            confidence="low",
            score=failure.score,
            standalone=True,
            attended=sighting.session_id not in history.unattended,
            extractor=FAILED,
            transcript_id=sighting.transcript_id,
            session_id=sighting.session_id,
            turn_id=sighting.turn_id,
            quote=sighting.quote,
            loose=True,
            anchor=sighting.signature,
            weight=round(failure.score**2 / 2, 4),
            reverses=False,
            group_key=failure.key,
        )
        for sighting in failure.sightings
    ]


def _update_failures(ledger: Ledger, history: ProjectHistory, failures: Sequence[RecurringFailure]) -> set[str]:
    current = {(one.key, member.turn_id): member for one in failures for member in _failings(history, one)}
    by_turn = {turn_id: member for (_, turn_id), member in current.items()}  # Redaction can change a key.
    touched, held = set(), Counter[tuple[str | None, str | None]]()
    for old in _loose(ledger, history, FAILED):
        if not (new := by_turn.get(old.turn_id)):
            touched.add(retire(ledger, old))
            continue
        held[new.group_key, old.turn_id] += 1
        approved = learnings.get(ledger, old.learning_id)["approved_from"] == old.candidate_id
        text = old.text if approved and old.quote == new.quote else new.text
        new = replace(new, candidate_id=old.candidate_id, learning_id=old.learning_id, text=text, strand=old.strand)
        if new != replace(old, reverses=False):
            save_member(ledger, new)
            touched.add(old.learning_id)
    for failure in failures:
        arrived = [current[key] for one in failure.sightings if not held[key := (failure.key, one.turn_id)]]
        fixes = _keys(ledger, _WITH_THE_FIX, history.project, json.dumps(failure.fixes)) if failure.fixes else []
        homes = _keys(ledger, _HOLDING_KEY, failure.key)
        if not homes and arrived and failure.score >= _LEAST_FAILURE_SCORE:
            by_evidence = sorted(fixes, key=lambda key: -learnings.get(ledger, key)["sessions"])
            homes = by_evidence[:1] or [learnings.found(ledger, arrived[0])]
        for member in arrived:
            for home in _homes_of(ledger, member, homes):
                _save(ledger, home, [member])
                touched.add(home)
        for fix in fixes if homes else ():
            if learnings.may_be_absorbed(ledger, fix, homes[0]):
                learnings.absorb_loosely(ledger, homes[0], fix)
                touched.add(homes[0])
    return touched


def _homes_of(ledger: Ledger, failing: Member, holders: Sequence[str]) -> list[str]:
    """The lessons that a recurring failure belongs to.

    Of two lessons that the person parted, only one gets it: the one that has its signature.
    """
    has_it, homes = _keys(ledger, _WITH_SIGNATURE, str(failing.anchor), str(failing.group_key)), list[str]()
    for key in sorted(holders, key=lambda key: key not in has_it):
        if set(homes).isdisjoint(relations.related(ledger, key, relations.APART)):
            homes.append(key)
    return homes


def _recheck(ledger: Ledger, history: ProjectHistory, member: Member) -> str | None:
    """Returns its learning, if the member had to change."""
    row = history.rows.get(str(member.anchor))
    if row is None:
        return retire(ledger, member)
    said, prompt = history.said[row], history.prompts[history.said[row].turn_id]
    if member.quote in prompt and said.transcript_id == member.transcript_id:
        return None
    if member.quote not in prompt:
        if "[REDACTED" not in prompt + member.quote:
            return retire(ledger, member)
        member = replace(member, text=said.text, quote=said.text, match_key=loose_key(said.text))
    save_member(ledger, replace(member, transcript_id=said.transcript_id, session_id=said.session_id))
    return member.learning_id


def _save(ledger: Ledger, learning_id: str, members: Iterable[Member]) -> None:
    """One clause or error can be a sighting of several lessons, so its id comes from both."""
    for member in members:
        key = stable_id(member.candidate_id, learning_id, length=16)
        save_member(ledger, replace(member, candidate_id=key, learning_id=learning_id))


def _loose(ledger: Ledger, history: ProjectHistory, extractor: str) -> list[Member]:
    return [Member(**row) for row in ledger.execute(_LOOSE, (history.project, extractor))]


def _keys(ledger: Ledger, query: str, *values: str) -> list[str]:
    return [key for (key,) in ledger.execute(query, values)]
