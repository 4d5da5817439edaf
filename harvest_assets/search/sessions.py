"""Ranks the sessions for a question. It reads only the index, so that it starts quickly."""

import json
import math
import re
from collections import defaultdict
from dataclasses import dataclass
from datetime import UTC, date, datetime, time
from functools import partial
from typing import NamedTuple

from harvest_assets.search.index import (
    GAP,
    PARTS,
    TURN_BITS,
    VERSION,
    Index,
    OutdatedIndexError,
    phrases_in,
    quoted,
    version_of,
    with_index,
)
from harvest_assets.store.home import Home

MOST_PHRASES = 8  # The rarest are kept, and the others would add little to the ranking.
MOST_TURNS = 1500  # Ranked for each phrase, and for each conjunction of the rarest: the newest ones.
_MOST_COUNTED = 20_000  # Beyond this a phrase is everywhere, and weighing it costs more than it tells.
_MOST_EVERYWHERE = 3
_SNIPPET_WORDS = 32
_OPEN, _CLOSE = "\ufdd0", "\ufdd1"  # Code points that Unicode keeps out of text.
_MARKED = re.compile(f"{_OPEN}([^{_OPEN}{_CLOSE}]*){_CLOSE}")
_IN_SCOPE = """
SELECT number, session_id, started < :since OR ended > :until FROM transcripts JOIN sessions USING (session_id)
WHERE (:project IS NULL OR project = :project) AND (:agent IS NULL OR agent = :agent)
    AND (:since IS NULL OR ended >= :since) AND (:until IS NULL OR started <= :until)
"""
# Of two phrases that are everywhere, the rarer takes longer to reach that count.
_RARITY = f"SELECT count(*), -max(rowid) FROM (SELECT rowid FROM turns WHERE turns MATCH ? LIMIT {_MOST_COUNTED})"
_NEWEST = f"""
SELECT rowid FROM turns WHERE turns MATCH :match AND rowid >> {TURN_BITS} IN (SELECT value FROM json_each(:numbers))
    AND (rowid >> {TURN_BITS} NOT IN (SELECT value FROM json_each(:partly))
        OR at BETWEEN coalesce(:since, at) AND coalesce(:until, at))
ORDER BY rowid DESC LIMIT :most
"""
# The plus keeps this one pass over the phrase's turns, where a look-up for each would count them all every time.
_SCORES = f"""
SELECT rowid, -bm25(turns, {", ".join(map(str, PARTS.values()))}) FROM turns
WHERE turns MATCH ? AND +rowid IN ranked AND rowid >= (SELECT min(turn) FROM ranked)
"""
_FACTS = "SELECT title, project, agent FROM sessions WHERE session_id = ?"
_SHOWN = f"""
SELECT turn_id, at, snippet(turns, -1, '{_OPEN}', '{_CLOSE}', '…', {_SNIPPET_WORDS}),
    CASE {" ".join(f"WHEN {part} NOT NULL THEN '{part}'" for part in PARTS)} END
FROM turns WHERE turns MATCH ? AND rowid = ?
"""


@dataclass(frozen=True)
class Scope:
    project: str | None = None
    agent: str | None = None
    since: date | None = None  # Local days, both included.
    until: date | None = None
    without: frozenset[str] = frozenset()  # Session ids.


@dataclass(frozen=True)
class Hit:
    """A session, at its turn that fits best."""

    session_id: str
    turn_id: str
    snippet: str  # On one line. It is transcript text.
    marks: list[tuple[int, int]]  # Where in the snippet each matched word starts and ends, in characters.
    part: str  # `prompt`, `answer`, `command`, `error`, `call` (of another tool) or `delegation` (a subagent's orders).
    ts: datetime
    title: str | None
    project: str | None
    agent: str
    score: float


class Found(NamedTuple):
    hits: list[Hit]
    left_out: int  # Ranked sessions beyond the limit.
    capped: bool  # Even the rarest word is so common that only its newest turns were ranked.


def search_sessions(home: Home, query: str, scope: Scope | None = None, limit: int | None = None) -> Found:
    """Best first. An index that is missing, damaged or outdated is built first, from what is published."""
    search = partial(_search, phrases_in(query), scope or Scope(), limit)
    try:
        return with_index(home, search)
    except OutdatedIndexError as error:
        from harvest_assets.search.indexing import rebuild_index

        rebuild_index(home, is_damaged=error.__cause__ is not None)
        return with_index(home, search)


def _search(phrases: list[str], scope: Scope, limit: int | None, index: Index) -> Found:
    index.execute("PRAGMA temp_store = MEMORY")
    index.execute("BEGIN")  # One moment, though a run may be writing.
    if version_of(index) != VERSION:
        raise OutdatedIndexError
    days = {"since": _seconds(scope.since, time.min), "until": _seconds(scope.until, time.max)}
    in_scope = index.execute(_IN_SCOPE, {"project": scope.project, "agent": scope.agent, **days}).fetchall()
    in_scope = [row for row in in_scope if row[1] not in scope.without]
    session_of = {number: session_id for number, session_id, _ in in_scope}
    partly = [number for number, _, reaches_past_the_days in in_scope if reaches_past_the_days]
    counts = _rarest(index, phrases)
    rarest = list(counts)

    common = [phrase for phrase in rarest if counts[phrase] > MOST_TURNS]  # All turns of the others are ranked.
    together = [" AND ".join(common[:size]) for size in {2, len(common)} if 1 < size <= len(common)]
    index.execute("CREATE TEMP TABLE ranked (turn INTEGER PRIMARY KEY)")
    filled, wanted = {}, {"numbers": json.dumps(list(session_of)), "partly": json.dumps(partly), "most": MOST_TURNS}
    for match in (*rarest, *together):
        turns = index.execute(_NEWEST, {"match": match, **wanted, **days}).fetchall()
        index.executemany("INSERT OR IGNORE INTO ranked VALUES (?)", turns)
        filled[match] = len(turns) == MOST_TURNS

    ranking = _rank(index, counts, session_of)
    hits = [_hit(index, " OR ".join(rarest), *ranked) for ranked in ranking[:limit]]
    return Found(hits, len(ranking) - len(hits), bool(rarest) and filled[rarest[0]])


def _rarest(index: Index, phrases: list[str]) -> dict[str, int]:
    """The phrases to rank by, quoted and rarest first, each with its number of turns."""
    rarity = {phrase: index.execute(_RARITY, (phrase,)).fetchone() for phrase in map(quoted, phrases)}
    counted = [(phrase, rarity[phrase][0]) for phrase in sorted(rarity, key=rarity.__getitem__)]
    rare = [(phrase, count) for phrase, count in counted if 0 < count < _MOST_COUNTED]
    everywhere = [(phrase, count) for phrase, count in counted if count == _MOST_COUNTED]
    return dict((rare + everywhere[:_MOST_EVERYWHERE])[:MOST_PHRASES])


def _rank(index: Index, counts: dict[str, int], session_of: dict[int, str]) -> list[tuple[float, int, str]]:
    """Each session's score and best turn: that turn's BM25, and the best for each word anywhere in the session.

    A question's words are often spread over a prompt, an error and an answer, and count most when they stand together.
    """
    of_turn: defaultdict[int, list[float]] = defaultdict(list)
    spread: defaultdict[str, float] = defaultdict(float)
    all_sessions = index.execute("SELECT count(*) FROM sessions").fetchone()[0]
    for phrase, count in counts.items():
        best: dict[str, float] = {}
        scored = index.execute(_SCORES, (phrase,)).fetchall()
        # BM25 alone gives next to nothing for a word in a long turn, so each also counts by how few sessions hold it.
        holding = len({session_of[turn >> TURN_BITS] for turn, _ in scored}) * count / max(len(scored), 1)
        rarity = math.log1p(all_sessions / max(holding, 1))
        for turn, fit in scored:
            of_turn[turn].append(score := fit + rarity)
            session = session_of[turn >> TURN_BITS]
            best[session] = max(score, best.get(session, 0))
        for session, score in best.items():
            spread[session] += score
    ascending = sorted((sum(scores) * len(scores) ** 0.5, turn) for turn, scores in of_turn.items())
    best_turns = {session_of[turn >> TURN_BITS]: (score, turn) for score, turn in ascending}
    return sorted(((score + spread[key] / 2, turn, key) for key, (score, turn) in best_turns.items()), reverse=True)


def _hit(index: Index, match: str, score: float, turn: int, session_id: str) -> Hit:
    turn_id, at, marked, part = index.execute(_SHOWN, (match, turn)).fetchone()
    title, project, agent = index.execute(_FACTS, (session_id,)).fetchone()
    snippet, marks = "", []
    for number, piece in enumerate(_MARKED.split(" ".join(marked.replace(GAP, "").split()))):
        if number % 2:
            marks.append((len(snippet), len(snippet) + len(piece)))
        snippet += piece
    moment = datetime.fromtimestamp(at, UTC)
    return Hit(session_id, turn_id, snippet, marks, part, moment, title, project, agent, round(score, 3))


def _seconds(day: date | None, moment: time) -> float | None:
    # No transcript is outside these years, and the local time zone cannot be applied to every other.
    return datetime.combine(min(max(day, date(1971, 1, 1)), date(3000, 1, 1)), moment).timestamp() if day else None
