"""Archives what is new in the tracked files, and moves their cursors."""

from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from itertools import chain, islice
from pathlib import Path

import msgspec

from harvest_assets.ingest.manifest import generations_of
from harvest_assets.ingest.shared_files import open_excerpt
from harvest_assets.ingest.survey import ChangedFile
from harvest_assets.sources.events import Skipped, Turn, Usage
from harvest_assets.sources.jsonl import is_complete
from harvest_assets.sources.protocol import Identity, Source
from harvest_assets.sources.reading import read_events
from harvest_assets.sources.registry import installed_sources
from harvest_assets.store import progress
from harvest_assets.store.archive import (
    Generation,
    Original,
    UnreadableError,
    archive_file,
    keep_only,
    open_archived,
    open_blocks,
    open_transcript,
)
from harvest_assets.store.clock import stamp
from harvest_assets.store.home import Home
from harvest_assets.store.ids import stable_id
from harvest_assets.store.ledger import Ledger, transaction

# Some agents rewrite a whole file at every turn. A version of it is kept only if it holds something of its own.


def redundant_generations(
    home: Home, agent: str, identity: Identity, generations: list[Generation]
) -> list[Generation]:
    """The one that the newest replaced, if the others hold all that it does. Earlier ones were judged in their turn."""
    if len(generations) < 2 or not (source := installed_sources().get(agent)):
        return []
    *earlier, replaced, newest = generations
    try:
        only_here = dict(_contents(home, source, identity, replaced))
        for other in (newest, *reversed(earlier)):
            for mark, text in _contents(home, source, identity, other) if only_here else ():
                # A reply that was still streaming is the start of the finished one.
                if mark in only_here and text.startswith(only_here[mark]):
                    del only_here[mark]
    except UnreadableError:
        return []
    return [] if only_here else [replaced]


def _contents(home: Home, source: Source, identity: Identity, generation: Generation) -> Iterator[tuple[str, str]]:
    with open_archived(home, generation) as stream:
        for event in read_events(source, identity, stream):
            match event:
                case Turn():
                    yield f"turn {event.key}", event.text
                case Usage():
                    yield f"usage {event.key}", ""
                case Skipped(problem="unknown"):  # A mended reader may yet understand it.
                    yield f"unknown {event.place.line} {event.place.end - event.place.start} {event.shape}", ""


_THREADS = 2  # Hashing and compressing release the interpreter's lock.
_RECORDED_AT_ONCE = 32  # Transcripts. Each commit waits for the disk.

_ADD_TRANSCRIPT = """
INSERT INTO transcripts (transcript_id, agent, session_id, identity, subagent, started_at, day, cwd, imported)
VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)
ON CONFLICT (transcript_id) DO UPDATE SET
    identity = excluded.identity, subagent = excluded.subagent, cwd = excluded.cwd, imported = excluded.imported,
    -- A mended reader found a time in what was dated by its file. The day stays.
    started_at = iif(
        identity ->> 'started_at' IS NULL AND excluded.identity ->> 'started_at' NOT NULL,
        excluded.started_at, started_at
    )
WHERE cwd IS NULL OR cwd = excluded.cwd OR imported
"""
# Another process may have surveyed the file meanwhile. The older size, or spans that differ, keep it pending.
_MARK_ARCHIVED = """
UPDATE files SET archived = spans IS ?, size = ?, mtime_ns = ?, generation = ?, problem = ?, retry = ?
WHERE path = ? AND excerpt = ?
"""


@dataclass
class Intake:
    files: int = 0
    new_bytes: int = 0
    unreadable: int = 0


@dataclass(frozen=True)
class _Archived:
    file: ChangedFile
    generation: Generation | None = None
    new_bytes: int = 0
    problem: str | None = None
    retry: bool = False  # The problem may pass with no change to the file.
    rewritten: bool = False


def archive_files(home: Home, ledger: Ledger, files: list[ChangedFile]) -> Intake:
    by_transcript = defaultdict(list)
    for file in files:
        by_transcript[file.transcript_id].append(file)
    known = generations_of(ledger)
    intake = Intake()
    pool = ThreadPoolExecutor(_THREADS)
    try:
        groups = pool.map(lambda key: _archive(home, by_transcript[key], known.get(key, [])), by_transcript)
        done = progress.through("Archiving transcripts", groups, len(by_transcript))
        while some := list(islice(done, _RECORDED_AT_ONCE)):
            with transaction(ledger):
                for archived in chain.from_iterable(some):
                    _record(ledger, archived)
                    intake.files += archived.problem is None
                    intake.unreadable += archived.problem is not None
                    intake.new_bytes += archived.new_bytes
            for group in some:
                _tidy(home, ledger, group)
    finally:
        pool.shutdown(cancel_futures=True)
    return intake


def _archive(home: Home, files: list[ChangedFile], known: list[Generation]) -> list[_Archived]:
    """The files of one transcript, in turn. A moved or compressed file continues the newest generation."""
    generations, results = {generation.number: generation for generation in known}, []
    for file in files:
        newest = max(generations, default=0)
        cursor = generations.get(file.generation or newest) or Generation(file.transcript_id, newest + 1, file.path)
        try:
            after = archive_file(home, _original(file), cursor, newest + 1)
        except UnreadableError as error:
            results.append(_Archived(file, problem=str(error), retry=isinstance(error.__cause__, OSError)))
            continue
        generations[after.number] = after
        rewritten = after.number != cursor.number
        results.append(_Archived(file, after, after.length - (0 if rewritten else cursor.length), rewritten=rewritten))
    return results


def _original(file: ChangedFile) -> Original:
    path, source = Path(file.path), installed_sources().get(file.agent)
    if source and source.is_database(path):
        return Original(file.path, lambda: open_blocks(source.lines_of(path, file.identity)), is_complete)
    opener = partial(open_excerpt, path, file.spans) if file.spans else partial(open_transcript, path)
    return Original(file.path, opener, is_complete if not (file.spans or file.identity.document) else lambda _: True)


def _record(ledger: Ledger, archived: _Archived) -> None:
    file, generation = archived.file, archived.generation
    with transaction(ledger):
        number = generation.number if generation else file.generation
        state = (file.spans, file.size, file.mtime_ns, number, archived.problem, archived.retry)
        ledger.execute(_MARK_ARCHIVED, (*state, file.path, file.excerpt))
        if not generation:
            return
        identity = file.identity
        described = (identity.session_id, msgspec.json.encode(identity).decode(), identity.subagent)
        placed = (stamp(file.started_at), file.day, file.cwd, file.imported)
        ledger.execute(_ADD_TRANSCRIPT, (file.transcript_id, file.agent, *described, *placed))
        ledger.execute(
            "INSERT OR REPLACE INTO generations VALUES (?, ?, ?, ?, ?, ?, ?)", tuple(vars(generation).values())
        )
        ledger.execute(
            "UPDATE transcripts SET mined = mined OR ? WHERE transcript_id = ?", (file.wanted, file.transcript_id)
        )
        _revise(ledger, file.transcript_id)


def _revise(ledger: Ledger, transcript_id: str) -> None:
    """The identity counts too: it decides who spoke, and how relative paths resolve."""
    held = ledger.execute(
        "SELECT sha256, source_path, identity FROM generations JOIN transcripts USING (transcript_id) "
        "WHERE transcript_id = ? ORDER BY number",
        (transcript_id,),
    )
    revision = stable_id(*map(tuple, held), length=12)
    ledger.execute("UPDATE transcripts SET revision = ? WHERE transcript_id = ?", (revision, transcript_id))


def _tidy(home: Home, ledger: Ledger, group: list[_Archived]) -> None:
    """After a rewrite or a refusal, the transcript keeps only the archive files that hold something of their own."""
    if not any(archived.rewritten or archived.problem for archived in group):
        return
    file = group[-1].file
    rows = ledger.execute("SELECT * FROM generations WHERE transcript_id = ? ORDER BY number", (file.transcript_id,))
    generations = [Generation(*row) for row in rows]
    redundant = redundant_generations(home, file.agent, file.identity, generations)
    with transaction(ledger):
        ledger.executemany(
            "DELETE FROM generations WHERE transcript_id = ? AND number = ?",
            [(file.transcript_id, generation.number) for generation in redundant],
        )
        _revise(ledger, file.transcript_id)
    keep_only(home, file.transcript_id, set(generations) - set(redundant))
