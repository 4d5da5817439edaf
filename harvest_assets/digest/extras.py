"""The digest's further sections: frustration, lessons that are ignored or unused, and new briefs."""

import re
from collections.abc import Iterator, Sequence
from datetime import timedelta
from itertools import groupby
from operator import itemgetter
from pathlib import PurePosixPath

from harvest_assets.curate.impact import (
    UNUSED_AFTER,
    Impact,
    counts_in_words,
    measure_impact,
    suggestion,
    unused_lessons,
)
from harvest_assets.curate.search import source_label
from harvest_assets.digest.model import Extra, Period, opening_command
from harvest_assets.store.home import Home
from harvest_assets.store.lake_views import Database
from harvest_assets.store.lineage import Row, fetch
from harvest_assets.store.phrases import counted, shortened

# Where the person was stuck or annoyed, and what then solved it.

_LISTED = 5
_TRIES = 3  # Prompts after the last complaint, within which it has to end well.
_OPENING_CHARS = 200  # Further down, a prompt is often pasted output.
_STUCK = re.compile(
    r"\b(?:still (?:not|doesn['’]?t|isn['’]?t|fail\w*|broken|getting|seeing|the same|have \w+ (?:issues|errors))"
    r"|(?:not|isn['’]?t) working|(?:doesn|didn)['’]?t (?:work|help)|same (?:error|problem) (?:again|even|as)"
    r"|i (?:already |just )?(?:told|asked) you|how many times|what are you doing|you broke|wtf|ffs|ugh+|argh+|damn\w*"
    r"|crap|frustrat\w+)\b",
    re.IGNORECASE,
)
_SUPPOSING = re.compile(r"\b(?:if|when|whether|unless)\b[^.?!\n]*$", re.IGNORECASE)
_SATISFIED = re.compile(
    r"^\W*(?:\w+\W+){0,3}(?:works|worked|working now|fixed it|that did it|perfect|great|nice|awesome|thanks|thank you"
    r"|looks good|lgtm|commit|merged)\b(?![^.\n]*\bbut\b)",
    re.IGNORECASE,
)
_MARKUP = re.compile(r"[`*#\[]|\](?:\([^)\s]*\))?|[─━]+")
_PROMPTS = f"""
SELECT transcript_id, session_id, turn_id, seq, ts, left(text, {_OPENING_CHARS}) AS text FROM window_turns
WHERE speaker = 'human' AND kind != 'shell' AND ts >= getvariable('start') ORDER BY transcript_id, seq
"""
_DEEDS = """
SELECT transcript_id, seq, writes FROM window_calls
WHERE transcript_id IN (SELECT unnest($ids)) AND outcome = 'ok' AND reads = [] ORDER BY seq
"""
_COMMITS = """
SELECT transcript_id, seq FROM window_calls
WHERE transcript_id IN (SELECT unnest($ids)) AND outcome = 'ok' AND regexp_matches(command, '\\bgit commit\\b')
"""
_ANSWERS = """
SELECT transcript_id, seq, left(text, 600) AS text FROM turns
WHERE transcript_id IN (SELECT unnest($ids)) AND speaker = 'assistant' AND kind = 'message' ORDER BY seq
"""


def _frustration(home: Home, db: Database, period: Period) -> Extra | None:
    prompts = (list(rows) for _, rows in groupby(fetch(db, _PROMPTS), itemgetter("transcript_id")))
    episodes = [episode for own in prompts for episode in _episodes(own)]
    if not episodes:
        return None
    ids = {"ids": sorted({complaint["transcript_id"] for complaint, *_ in episodes})}
    deeds, commits, answers = (_by_transcript(fetch(db, query, ids)) for query in (_DEEDS, _COMMITS, _ANSWERS))
    solved = []
    for complaint, *later in sorted(episodes, key=lambda episode: episode[0]["ts"], reverse=True):
        own = (rows.get(complaint["transcript_id"], []) for rows in (deeds, commits, answers))
        if line := _solution(complaint, later, *own):
            solved.append((complaint["session_id"], line))
    lines = [line for _, line in solved[:_LISTED]]
    if solved[_LISTED:]:
        lines.append(f"And {len(solved) - _LISTED:,} earlier. To see them, ask for fewer days.")
    if solved and (unsolved := len(episodes) - len(solved)):
        lines.append(f"{counted(unsolved, 'other complaint')} had no clear end.")
    return Extra("Where you were stuck, and what solved it", lines, session_ids=[key for key, _ in solved[:_LISTED]])


def _by_transcript(rows: list[Row]) -> dict[str, list[Row]]:
    key = itemgetter("transcript_id")
    return {transcript_id: list(own) for transcript_id, own in groupby(sorted(rows, key=key), key)}


def _is_stuck(prompt: Row) -> bool:
    found = _STUCK.search(prompt["text"])
    return bool(found and not _SUPPOSING.search(prompt["text"][: found.start()]))


def _episodes(prompts: Sequence[Row]) -> Iterator[Sequence[Row]]:
    """The last of each run of complaints, with the prompts that follow it."""
    for index, prompt in enumerate(prompts):
        later = prompts[index + 1 : index + 1 + _TRIES]
        if _is_stuck(prompt) and not any(map(_is_stuck, later)):
            yield [prompt, *later]


def _solution(complaint: Row, later: list[Row], deeds: list[Row], commits: list[Row], answers: list[Row]) -> str | None:
    """Solved means that the person said so, or that the work was committed before they spoke again."""
    start, upcoming = complaint["seq"], later[0]["seq"] if later else float("inf")
    if any(start < commit["seq"] < upcoming for commit in commits):
        end, sign = upcoming, "It was committed."
    elif content := next((prompt for prompt in later if _SATISFIED.match(prompt["text"])), None):
        end, sign = content["seq"], f"You said {_quoted(content['text'], 50)}."
    else:
        return None
    done = [deed for deed in deeds if start < deed["seq"] < end]
    said = [answer["text"] for answer in answers if start < answer["seq"] < end]
    if not done or not said:
        return None
    files = list(dict.fromkeys(PurePosixPath(path).name.replace("`", "'") for deed in done for path in deed["writes"]))
    named = ", ".join(f"`{name}`" for name in files[:3]) + (f" and {len(files) - 3} more" if files[3:] else "")
    return (
        f"{_quoted(complaint['text'], 100)} The agent {f'changed {named}, and ' if files else ''}reported: "
        f"{_quoted(said[-1], 240)} {sign} `{opening_command(complaint['session_id'], complaint['turn_id'])}`"
    )


def _quoted(text: str, width: int) -> str:
    return f"“{shortened(_MARKUP.sub('', text), width)}”"


# Lessons that are ignored or unused, each with a suggestion.

_QUOTED_CHARS = 140
_REMINDED_EVERY = timedelta(days=7)


def _lessons_to_look_at(home: Home, db: Database, period: Period) -> Extra | None:
    if not db.execute("SELECT 1 FROM deliveries, day_sessions LIMIT 1").fetchall():
        return None
    lines = {
        impact.learning_id: f"Ignored: {_quoted_lesson(impact.text)} {counts_in_words(impact)} {suggestion(impact)}"
        for impact in measure_impact(db, period.project)
        if impact.verdict == "ignored" and _came_back_in(period, impact)
    }
    # An unused lesson is news in the week in which it becomes so.
    known = {row["learning_id"] for row in unused_lessons(db, min(period.start, period.end - _REMINDED_EVERY))}
    known |= {
        key
        for (key,) in db.execute("SELECT learning_id FROM learnings WHERE project != ?", [period.project]).fetchall()
    }
    for key, text in (row.values() for row in unused_lessons(db, period.end)):
        if key not in known:
            lines[key] = (
                f"Unused for {UNUSED_AFTER.days} days: {_quoted_lesson(text)} Reword it so that tasks match it "
                f"(`harvest edit {key}`) or retire it (`harvest reject {key}`)."
            )
    return Extra("Lessons that need attention", list(lines.values()), list(lines))


def _came_back_in(period: Period, impact: Impact) -> bool:
    return any(p.phase == "after" and p.repeated and period.start <= p.started_at < period.end for p in impact.timeline)


def _quoted_lesson(text: str) -> str:
    return f"“{shortened(text, _QUOTED_CHARS)}”"


# The briefs that were ingested in the period.

_LISTED_BRIEFS = 10  # Of a longer period.
_INGESTED = """
SELECT *, coalesce(decided_at, created_at) AS ingested_at FROM briefs
WHERE status = 'ingested' AND ingested_at >= $start AND ingested_at < $end AND coalesce(project = $project, true)
ORDER BY term, score DESC, brief_id
"""


def _new_briefs(home: Home, db: Database, period: Period) -> Extra | None:
    briefs = fetch(db, _INGESTED, period.bounds)
    lines = [
        f"{brief['term']}: {brief['executive_summary']} (from {source_label(brief)}) "
        f"`harvest research show {brief['target_id']}`"
        for brief in briefs
    ]
    if not period.is_one_day and lines[_LISTED_BRIEFS:]:
        lines[_LISTED_BRIEFS:] = [f"And {len(lines) - _LISTED_BRIEFS:,} more: `harvest research list`"]
    sessions = sorted({brief["source"] for brief in briefs if brief["source_kind"] == "session"})
    return Extra("Research: reference material, not rules", lines, session_ids=sessions)


def extras(home: Home, db: Database, period: Period) -> list[Extra]:
    """The sections that have something to say. They are made for every digest, under the publish lock: keep them quick.

    Lines are plain text, escaped when the page is written. Each section names the learnings and sessions that it drew
    on, so that `forget` purges the digest with them.
    """
    sections = (_frustration, _lessons_to_look_at, _new_briefs)
    return [found for section in sections if (found := section(home, db, period)) and found.lines]
