"""Makes packets of the turns that no model has read, whichever way they are then answered.

A new model or prompt reads only what is new. `backfill --reread` starts a round in which all is unread again.
"""

import json
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from harvest_assets.curate.rule_files import RuleFile, rule_files
from harvest_assets.curate.scope import UNRESOLVED
from harvest_assets.curate.statements import statements_in
from harvest_assets.extract.chunking import shorten
from harvest_assets.models.choice import Choice
from harvest_assets.models.protocol import Fault, SmallContext
from harvest_assets.models.withheld import withheld_paths, withheld_transcripts
from harvest_assets.reading.packets.answers import ANSWER_TOKENS, request_for, sessions_of_group
from harvest_assets.reading.packets.packet import (
    PACKET_BYTES,
    Lesson,
    Line,
    Packet,
    Written,
    as_data,
    cut,
    error_lines,
    prompt_lines,
    size_for,
)
from harvest_assets.reading.queue import IN_A_BATCH, reading_round
from harvest_assets.store.home import Home
from harvest_assets.store.ids import stable_id
from harvest_assets.store.lake import Listing
from harvest_assets.store.lake_views import Database
from harvest_assets.store.ledger import Ledger, transaction
from harvest_assets.store.settings.sections import RedactionSettings

_LESSON_CHARS = 400
_WRITTEN_CHARS = 240
_BYTES_PER_PROSE_TOKEN = 3.8
_BYTES_PER_DENSE_TOKEN = 2.5  # Commands and errors. Too high a guess would have the server cut or refuse the packet.
_SMALLEST_PACKET = 2000
# The best local candidate ranks a project. One that only scripts worked in comes last.
_RANKS = f"""
SELECT coalesce(project, '{UNRESOLVED}' || session_id), coalesce(max(score), 0) + bool_or(headless IS NOT true)::INT
FROM lake.sessions LEFT JOIN lake.candidates USING (session_id) GROUP BY ALL
"""
_COPIED = "SELECT transcript_id, count(*) FROM lake.copies GROUP BY ALL"
_HELD = f"SELECT transcript_id, session_id, coalesce(project, '{UNRESOLVED}' || session_id) FROM transcripts ORDER BY 1"
_SESSIONS = "SELECT session_id FROM transcripts WHERE transcript_id IN (SELECT value FROM json_each(?))"
_READ = f"""
SELECT turn_id FROM packets LEFT JOIN model_cache USING (request_key) JOIN packet_lines USING (packet_id)
WHERE reading_round = ? AND NOT due_again AND (answered OR answer NOT NULL OR {IN_A_BATCH})
"""
_OWNERS = """
SELECT t.transcript_id, c.transcript_id, turn_id FROM lake.copies c JOIN lake.turns t ON turn_id = copy_id
WHERE c.transcript_id IN (SELECT unnest($ids))
"""
_MOVE_LINE = """
UPDATE packet_lines SET transcript_id = ?1 WHERE transcript_id = ?2 AND turn_id = ?3
    AND EXISTS (SELECT 1 FROM transcripts WHERE transcript_id = ?1)
"""
# What someone decided comes first, then what a model worded, then the local drafts.
_LESSONS = """
SELECT learning_id, l.text, status, decided OR status != 'pending' AS is_decided,
    worded_by NOT NULL AS is_worded,
    json_group_array(json_array(transcript_id, session_id, turn_id)) AS sources
FROM learnings l LEFT JOIN members USING (learning_id)
WHERE (l.project = ? OR (l.project IS NULL AND status = 'promoted'))
    AND (l.confidence != 'low' OR decided OR status != 'pending')
GROUP BY learning_id ORDER BY is_decided DESC, is_worded DESC, sessions DESC, l.score DESC, learning_id
"""
_FRESH_RULES = """
SELECT group_key, min(r.text) FROM model_rules r JOIN packets USING (packet_id)
WHERE project = ? AND NOT shelved AND group_key NOT NULL AND learning_id IS NULL
GROUP BY group_key ORDER BY min(rule_id)
"""


class Transcript(NamedTuple):
    session_id: str
    project: str
    fingerprint: str  # Changes with its turns, its local candidates and its project.


class Room(NamedTuple):
    size: int = PACKET_BYTES
    answer_tokens: int = ANSWER_TOKENS


def room_of(home: Home, choice: Choice) -> Room:
    """What fits the model's context. Raises `Fault` if its server cannot say, or if nothing does."""
    if not isinstance(choice.extractor, SmallContext):
        return Room()
    context = choice.extractor.context_tokens(home, choice.model)
    answer_tokens = min(context // 4, ANSWER_TOKENS)
    fixed = len(request_for(choice.model, Packet("", "", ())).text.encode()) / _BYTES_PER_PROSE_TOKEN
    size = size_for(int((context - answer_tokens - fixed) * _BYTES_PER_DENSE_TOKEN))
    if size < _SMALLEST_PACKET:
        raise Fault("bad_setup", f"a context of {context:,} tokens is too small. Give the model 4,096 or more")
    return Room(size, answer_tokens)


def project_ranks(db: Database) -> dict[str, float]:
    return dict(db.execute(_RANKS).fetchall())


def mined_transcripts(db: Database, ledger: Ledger, all_days: Listing) -> dict[str, Transcript]:
    copied = dict(db.execute(_COPIED).fetchall())
    return {
        key: Transcript(session_id, project, stable_id(all_days.fingerprints[key], project, copied.get(key)))
        for key, session_id, project in ledger.execute(_HELD)
        if key in all_days.fingerprints
    }


def follow_forks(db: Database, ledger: Ledger) -> None:
    """A fork that was read before its parent was mined has paid for turns that now are the parent's."""
    read = [key for (key,) in ledger.execute("SELECT DISTINCT transcript_id FROM packet_lines")]
    moves = db.execute(_OWNERS, {"ids": read}).fetchall() if read else []
    with transaction(ledger):
        ledger.executemany(_MOVE_LINE, moves)


def unread_lines(
    db: Database, ledger: Ledger, mined: Mapping[str, Transcript], projects: Collection[str], reread: bool = False
) -> dict[str, list[Line]]:
    """The lines that no model has read, by project: its prompts, then its recurring errors.

    Those of withheld transcripts are among them.
    """
    read = set() if reread else {turn_id for (turn_id,) in ledger.execute(_READ, (reading_round(ledger),))}
    wanted = {key for key, transcript in mined.items() if transcript.project in projects}
    lines, only = defaultdict(list), next(iter(projects)) if len(projects) == 1 else None
    for line in chain(prompt_lines(db, wanted, read), error_lines(db, only, read)):
        if line.transcript_id in wanted:
            lines[mined[line.transcript_id].project].append(line)
    return dict(lines)


def packets_of(project: str, lines: Sequence[Line], reader: object, size: int = PACKET_BYTES) -> Iterator[Packet]:
    """The same lines for the same reader keep their packet's id, and with it the count of their failures."""
    for part in cut(lines, size):
        yield Packet(stable_id(reader, project, *(line.turn_id for line in part), length=16), project, part)


def with_background(home: Home, ledger: Ledger, packet: Packet, size: int = PACKET_BYTES) -> Packet:
    """Adds the lessons and the written rules as they now are, so call it just before the packet goes."""
    lessons = _lessons(ledger, packet)
    withheld = withheld_transcripts(home, ledger, {key for lesson in lessons for key in lesson.session_ids})
    hidden = {session_id for (session_id,) in ledger.execute(_SESSIONS, (json.dumps([*withheld]),))}
    lessons = [lesson for lesson in lessons if hidden.isdisjoint(lesson.session_ids)]
    return packet.with_background(lessons, _written(home, ledger, packet.project), size)


def _lessons(ledger: Ledger, packet: Packet) -> list[Lesson]:
    shown = {line.turn_id for line in packet.lines}
    worded, drafts = list[Lesson](), list[tuple[bool, Lesson]]()
    for learning_id, text, status, is_decided, is_worded, sources in ledger.execute(_LESSONS, (packet.project,)):
        _, sessions, turns = zip(*json.loads(sources), strict=True)
        lesson = Lesson(learning_id, status, _as_lesson(text), frozenset(filter(None, sessions)))
        if is_decided or is_worded:
            worded.append(lesson)
        elif not shown.issuperset(turns):  # Otherwise the reader has its very lines, and groups them better.
            drafts.append((shown.isdisjoint(turns), lesson._replace(status="draft")))
    worded += [
        Lesson(key, "pending", _as_lesson(text), frozenset(sessions_of_group(ledger, key)))
        for key, text in ledger.execute(_FRESH_RULES, (packet.project,)).fetchall()
    ]
    return [*worded, *(lesson for _, lesson in sorted(drafts, key=lambda draft: draft[0]))]


def _as_lesson(text: str) -> str:
    return shorten(as_data(text), _LESSON_CHARS)


def _written(home: Home, ledger: Ledger, project: str) -> list[Written]:
    """The rules that are written down, from the project's own files.

    The user's, and the agent's memory, speak of other work too and stay here.
    """
    root, personal = Path(project).resolve(), {file.path for file in rule_files(None)}  # The root may be their home.
    files = [
        file
        for file in rule_files(project)
        if file.path.is_relative_to(root) and file.path not in personal and not file.memory
    ]
    withheld = withheld_paths(home, ledger, (file.path.as_posix() for file in files))
    if not (files := [file for file in files if file.path.as_posix() not in withheld]):
        return []
    redact = RedactionSettings.load(home).redactor().redact
    keys = {redact(text): stable_id(text) for text in _rule_texts(files)}
    # Whole files first, since a secret can span lines. Then each rule, whose markup may have hidden one.
    texts = map(redact, _rule_texts(replace(file, text=redact(file.text)) for file in files))
    return [Written(keys.get(text) or stable_id(text), shorten(as_data(text), _WRITTEN_CHARS)) for text in texts]


def _rule_texts(files: Iterable[RuleFile]) -> list[str]:
    found = [statement for file in files for statement in statements_in(file) if not statement.exported]
    return list(dict.fromkeys(one.text for form in ("prose", "shell", "row") for one in found if one.form == form))
