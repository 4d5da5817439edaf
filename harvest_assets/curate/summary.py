"""What a learning's members add up to: its text, its score and the confidence that it has earned."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass

from harvest_assets.curate.members import ADDED, FAILED, RECURRING, Member
from harvest_assets.curate.similarity import adds_little, share_their_terms
from harvest_assets.extract.fixes import commands_in_fix
from harvest_assets.extract.group_score import WORTH_REVIEW, group_score
from harvest_assets.extract.local import MEDIUM_SCORE, LocalExtractor

SESSIONS_TO_PROMOTE = 3
# Past this, repeating adds nothing: a routine request that is typed every day must not climb into review.
_MOST_SESSIONS_COUNTED = 4
# Under this, even that many sessions leave a score short of medium.
FAINT_SCORE = MEDIUM_SCORE / (MEDIUM_SCORE + _MOST_SESSIONS_COUNTED * (1 - MEDIUM_SCORE))
_FIT_WORDING = 1.2
_AUTHORS = {ADDED: "you", LocalExtractor.name: None, RECURRING: None, FAILED: None}
_EVERYWHERE = re.compile(r"\b(?:in|across|for|on) (?:all|any|every)(?: of)?(?: my)? (?:project|repo|repositor)", re.I)


@dataclass(frozen=True)
class Summary:
    text: str
    text_from: str
    kind: str
    category: str
    origin: str
    confidence: str
    earned: str | None
    score: float
    sessions: int
    first_seen: str
    last_seen: str
    files: str
    standalone: bool
    personal: bool
    head: str | None
    worded_by: str | None


def summarize(
    members: Sequence[Member], approved_from: str | None = None, edited_text: str | None = None, kept: str | None = None
) -> Summary:
    """`members` are in the order they were said. Words that the person approved stay, whatever joins later.

    So do those of the member `kept`, with which it promoted itself, for as long as they earn that.
    """
    current = [member for member in members if not member.retired and not member.reverses] or members
    approved = next((member for member in members if member.candidate_id == approved_from), None)
    wording, earned = _best_case(current, kept)
    score, recurrence = _score(current), _recurrence(current)
    if not earned and wording.extractor == RECURRING and score > recurrence:
        # It is in review for one saying, more than for its recurrence, so that saying words it.
        strict = max((member for member in current if not member.loose), key=lambda member: member.score)
        wording = strict if strict.confidence != "low" and strict.standalone else wording
    best = approved or wording
    is_worth_review = recurrence >= WORTH_REVIEW or _worth_review(current, score)
    text = edited_text or best.text
    # A script or an agent that repeats an old lesson does not make it fresh.
    seen = [member for member in current if member.attended] or current
    return Summary(
        text=text,
        text_from=best.candidate_id,
        kind=best.kind,
        category=best.category,
        origin=best.origin,
        confidence="high" if earned else "medium" if is_worth_review else "low",
        earned=earned,
        score=max(0 if wording.extractor == RECURRING else score, _by_wording(recurrence, wording)),
        sessions=_sessions(current),
        first_seen=current[0].ts,
        last_seen=seen[-1].ts,
        files=json.dumps(sorted({file for member in current for file in json.loads(member.files)})),
        standalone=bool(edited_text or best.standalone),
        personal=bool(_EVERYWHERE.search(text)),
        head=edited_text or _head(members, best, is_accepted=bool(approved or (earned and best.strand))),
        worded_by="you" if edited_text else _AUTHORS.get(best.extractor, best.extractor),
    )


def _best_case(members: Sequence[Member], kept: str | None) -> tuple[Member, str | None]:
    """The fittest wording that has earned high confidence, and how; or else the fittest of all.

    Only sayings close to a wording count for it, so that a wrong merge neither promotes a lesson nor rewords one.
    """
    ranked = sorted(members, key=_fitness_as_text, reverse=True)
    trusted = [member for member in ranked if member.trusted and not member.retired]
    trusted.sort(key=lambda member: member.candidate_id != kept)
    wordings: dict[tuple[str, str], Member] = {}  # A routine request may have been typed a thousand times.
    for member in filter(_keeps_to_its_quote, trusted):
        wordings.setdefault((member.text, member.confidence), member)
    for member in wordings.values():
        if earned := _earned(member, trusted):
            return member, earned
    return max(ranked, key=_fitness_for_a_group), None


def _fitness_for_a_group(member: Member) -> tuple[float, ...]:
    """A model's words, then a verified fix, then the best loose wording. Among equals the first stays."""
    is_verified_fix = member.trusted and member.origin == "verified" and member.strand is None
    return member.is_models_rule, member.is_models_rule and member.score, is_verified_fix, member.loose, member.fitness


def _keeps_to_its_quote(member: Member) -> bool:
    """A model picks both the quote and the words, and tool output may have swayed it. What it adds needs review."""
    return member.extractor in (ADDED, LocalExtractor.name) or adds_little(member.text, member.quote)


def _fitness_as_text(member: Member) -> tuple[float, ...]:
    is_whole_sentence = not member.text[:1].islower()  # What is left after "I told you before:" starts small.
    sound = (member.extractor == ADDED, member.trusted, member.standalone, member.confidence != "low")
    return *sound, is_whole_sentence, member.score


def _earned(wording: Member, trusted: Sequence[Member]) -> str | None:
    close = [one for one in trusted if one.strand == wording.strand and share_their_terms(wording.text, one.text)]
    said = [member for member in close if member.origin == "human"]
    verified = [member for member in close if member.origin == "verified"]
    if wording.extractor == ADDED:
        return "you added it"
    # A routine request is repeated too, so at least one of the sayings must look like a lesson.
    if _sessions(said) >= SESSIONS_TO_PROMOTE and any(member.confidence != "low" for member in said):
        return f"you said it in {_sessions(said)} sessions"
    if (wording.origin, wording.confidence, wording.extractor) == ("human", "high", LocalExtractor.name):
        return "you stated it as a standing rule"
    if _sessions(verified) >= SESSIONS_TO_PROMOTE:
        return f"the fix worked in {_sessions(verified)} sessions"
    return None


def _score(members: Sequence[Member]) -> float:
    """The best strict score, with its odds multiplied by the sessions in which the user said just that."""
    if not (strict := [member for member in members if not member.loose]):
        return 0.0
    strand = max(strict, key=lambda member: member.score).strand
    members = [member for member in strict if member.strand == strand or member.is_models_rule]
    best = max(member.score if member.tuned_score is None else member.tuned_score for member in members)
    times = min(max(_sessions([member for member in members if member.attended]), 1), _MOST_SESSIONS_COUNTED)
    return round(best * times / (best * times + 1 - best), 4)


def _recurrence(members: Sequence[Member]) -> float:
    """A model's sightings weigh as much as the best loose ones."""
    return group_score(
        [
            (member.session_id, member.weight if member.loose else member.score, member.score)
            for member in members
            if member.session_id and (member.loose or (member.is_models_rule and member.confidence != "low"))
        ]
    )


def _by_wording(recurrence: float, wording: Member) -> float:
    """A subject that nobody ever put as an instruction is mostly a topic, and no rule."""
    doubt = min(wording.fitness / _FIT_WORDING, 1) ** 3 if wording.extractor == RECURRING else 1
    return round(max(doubt, 0.05) * recurrence / (max(doubt, 0.05) * recurrence + 1 - recurrence), 4)


def _worth_review(members: Sequence[Member], score: float) -> bool:
    """The ranker's findings go by their tuned and recurring score; any other extractor's by its own word."""
    ranked = any(member.features != b"[]" for member in members)
    untuned = (member for member in members if member.tuned_score is None)
    return (ranked and score >= MEDIUM_SCORE) or any(member.confidence != "low" for member in untuned)


def _sessions(members: Sequence[Member]) -> int:
    return len({member.session_id for member in members if member.session_id})


def _head(members: Sequence[Member], best: Member, is_accepted: bool) -> str | None:
    """The first strict wording that stands alone. It does not move as others join, so merges cannot chain."""
    first = [] if is_accepted or best.is_models_rule else [one for one in members if not one.loose and not one.strand]
    wordings = (one for one in first or [best] if one.standalone and one.origin != "tool")
    return next((one.text for one in wordings if not commands_in_fix(one.text)), None)
