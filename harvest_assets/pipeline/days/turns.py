"""Parses archived transcripts into redacted rows."""

from array import array
from collections import OrderedDict
from collections.abc import Iterator
from datetime import datetime
from functools import cache, lru_cache
from typing import Annotated, Any

import msgspec

from harvest_assets.ingest.manifest import Entry, read_forgotten_turns
from harvest_assets.pipeline.days.stages import Batch, Stage
from harvest_assets.sources.events import Event, Place, SessionFacts, Skipped, ToolCall, Turn, Usage
from harvest_assets.sources.reading import SHAPE_ERRORS, read_events
from harvest_assets.sources.registry import installed_sources
from harvest_assets.store.archive import Generation, UnreadableError, open_archived
from harvest_assets.store.file_paths import absolute, mentioned_paths
from harvest_assets.store.home import Home
from harvest_assets.store.ids import SeenIds, stable_id
from harvest_assets.store.lake_writer import LakeWriter
from harvest_assets.store.own_output import without_own_output
from harvest_assets.store.redaction import Redactor
from harvest_assets.store.schema import Table
from harvest_assets.store.tables.transcripts import (
    FACTS,
    FILE_MENTIONS,
    RAW_TRANSCRIPTS,
    SKIPPED_RECORDS,
    TOKEN_USAGE,
    TOOL_CALLS,
    TRANSCRIPT_FACTS,
    TURNS,
)

# Characters kept per turn, from its head and its tail. The archive has the rest.
_KEPT_CHARS = {"prompt": 100_000, "message": 20_000, "tool_call": 2000, "tool_result": 1200, "other": 1200}
_LABEL_CHARS = 500
_OPEN_REPLIES = 1000  # The records of one reply raise its counts. A repeat any later is a replay, and adds nothing.
_NO_PLACE = Place(0, 0, 0)


def turn_id(agent: str, key: str) -> str:
    return stable_id(agent, key)


def stored_text(turn: Turn, redactor: Redactor) -> str:
    kept = _KEPT_CHARS["prompt"] if turn.speaker == "human" else _KEPT_CHARS.get(turn.kind, _KEPT_CHARS["other"])
    return _shortened(redactor, without_own_output(turn.text), kept)


def _shortened(redactor: Redactor, text: str, limit: int) -> str:
    return (
        _redacted(redactor, text)
        if len(text) <= min(limit, _KEPT_CHARS["tool_call"])
        else redactor.shortened(text, limit)
    )


@lru_cache(4096)  # Commands, paths and many outputs come again and again.
def _redacted(redactor: Redactor, text: str) -> str:
    return redactor.redact(text)


def archived_events(home: Home, entry: Entry, generation: Generation) -> Iterator[Event]:
    if (source := installed_sources().get(entry.agent)) is None:
        yield Skipped(_NO_PLACE, "unreadable", f"the source {entry.agent} is no longer installed")
        return
    try:
        with open_archived(home, generation) as stream:
            yield from read_events(source, entry.identity, stream)
    except UnreadableError as error:
        yield Skipped(_NO_PLACE, "unreadable", str(error))


def parse_transcripts(batch: Batch) -> None:
    redactor, forgotten = _redactor(*batch.manifest.recipe.redaction_patterns), read_forgotten_turns(batch.home)
    for entry in batch.entries:
        rows = _RowWriter(entry, redactor, forgotten, batch.out)
        # Newest first: an older generation adds only what the rewrite dropped.
        for generation in reversed(entry.generations):
            rows.add_generation(generation, archived_events(batch.home, entry, generation))
        rows.close()


STAGE = Stage(
    TURNS.name,
    RAW_TRANSCRIPTS.name,
    (TURNS, TOOL_CALLS, FILE_MENTIONS, TOKEN_USAGE, SKIPPED_RECORDS, TRANSCRIPT_FACTS),
    parse_transcripts,
)


@cache
def _redactor(*patterns: str) -> Redactor:
    return Redactor(patterns)


def _row_type(table: Table) -> type[msgspec.Struct]:
    bounded: dict[object, Any] = {int: Annotated[int, msgspec.Meta(ge=-(2**62), le=2**62)]}
    fields = [(column.name, bounded.get(column.type, column.type) | None) for column in table.columns]
    return msgspec.defstruct(table.name, fields, array_like=True)


def _checked(table: Table, row: tuple[Any, ...]) -> tuple[Any, ...]:
    """A value of the wrong type is refused here, where it costs one row and not the day's file."""
    return msgspec.structs.astuple(msgspec.convert(row, _ROW_TYPES[table.name]))


_ROW_TYPES = {table.name: _row_type(table) for table in STAGE.tables}


class _RowWriter:
    def __init__(self, entry: Entry, redactor: Redactor, forgotten: dict[str, str], out: LakeWriter) -> None:
        self._entry, self._redactor, self._forgotten, self._out = entry, redactor, forgotten, out
        self._owner = (entry.transcript_id, entry.identity.session_id)
        self._turns, self._calls, self._replies = SeenIds(), SeenIds(), SeenIds()
        self._usage: OrderedDict[str, tuple[Any, ...]] = OrderedDict()
        self._facts: dict[str, object] = {"headless": False}

    def add_generation(self, generation: Generation, events: Iterator[Event]) -> None:
        self._generation, self._time, self._blocks_on_line = generation, self._entry.started_at, array("I")
        facts, place = dict[str, object](), _NO_PLACE
        for event in events:
            try:
                match event:
                    case Turn():
                        self._add_turn(event, place := event.place)
                    case ToolCall():
                        self._add_call(event)
                    case Usage():
                        self._add_usage(event)
                    case SessionFacts():
                        facts |= self._checked_facts(event)
                    case Skipped():
                        self._add_skipped(event)
            except (*SHAPE_ERRORS, msgspec.ValidationError):
                self._add_skipped(Skipped(place, "unknown", "a value of unexpected type"))
        self._facts |= facts if generation is self._entry.generations[-1] else {}

    def close(self) -> None:
        self._write_usage(keep=0)
        self._add(TRANSCRIPT_FACTS, self._entry.transcript_id, *(self._facts.get(column.name) for column in FACTS))

    def _add_turn(self, turn: Turn, place: Place) -> None:
        if not (key := self._claim(turn.key, self._turns)):
            return
        text = stored_text(turn, self._redactor)
        where = (self._seq(place.line), self._generation.source_path, self._generation.number, *place)
        time: datetime = turn.ts or self._time
        self._add(TURNS, key, *self._owner, *where, time, turn.speaker, turn.kind, text, len(turn.text), turn.action)
        self._time = time
        for mention in mentioned_paths(text) if turn.speaker == "human" else ():
            self._add(
                FILE_MENTIONS, key, *self._owner, mention, self._label(absolute(mention, self._entry.identity.cwd))
            )

    def _add_call(self, call: ToolCall) -> None:
        if not (key := self._claim(call.turn_key, self._calls)):
            return
        cwd = call.cwd or self._entry.identity.cwd
        self._add(
            TOOL_CALLS,
            key,
            *self._owner,
            call.result_key and turn_id(self._entry.agent, call.result_key),
            call.ts or self._time,
            self._label(call.tool),
            call.command and _shortened(self._redactor, call.command, _KEPT_CHARS["tool_call"]),
            call.outcome,
            call.outcome == "failed",
            call.exit_code,
            call.seconds,
            call.output_chars,
            [self._label(absolute(path, cwd) or path) for path in call.reads],
            [self._label(absolute(path, cwd) or path) for path in call.writes],
        )

    def _add_usage(self, usage: Usage) -> None:
        counts = (usage.input_tokens, usage.output_tokens, usage.cache_read_tokens, usage.cache_write_tokens)
        if earlier := self._usage.get(usage.key):
            row = (*earlier[: -len(counts)], *map(max, earlier[-len(counts) :], counts))
        else:
            key = stable_id(self._entry.agent, "usage", usage.key)
            row = (key, *self._owner, usage.ts or self._time, self._label(usage.model), *counts)
        self._usage[usage.key] = _checked(TOKEN_USAGE, row)
        self._write_usage(keep=_OPEN_REPLIES)

    def _write_usage(self, keep: int) -> None:
        while len(self._usage) > keep:
            _, row = self._usage.popitem(last=False)
            if self._replies.add(row[0]):
                self._out[TOKEN_USAGE].add(row)

    def _checked_facts(self, facts: SessionFacts) -> dict[str, object]:
        values = ((column, getattr(facts, column.name)) for column in FACTS)
        return {
            column.name: self._label(value) if column.type is str else value
            for column, value in values
            if isinstance(value, column.type)
        }

    def _add_skipped(self, skipped: Skipped) -> None:
        where = (self._entry.agent, self._generation.source_path, skipped.place.line)
        self._add(
            SKIPPED_RECORDS, *self._owner, *where, skipped.problem, *map(self._label, (skipped.reason, skipped.shape))
        )

    def _label(self, text: str | None) -> str | None:
        return text and _shortened(self._redactor, text, _LABEL_CHARS)

    def _claim(self, key: str, taken: SeenIds) -> str | None:
        """The turn's id, unless this transcript gave it already, or copied it from a forgotten one."""
        hashed = turn_id(self._entry.agent, key)
        is_forgotten = hashed in self._forgotten and self._forgotten[hashed] < self._entry.claim
        return hashed if not is_forgotten and taken.add(hashed) else None

    def _seq(self, line: int) -> int:
        """Generation, line and block in one number that sorts, and that no later record changes."""
        if line >= len(self._blocks_on_line):
            self._blocks_on_line.extend([0] * (line + 1000 - len(self._blocks_on_line)))
        self._blocks_on_line[line] += 1
        return (self._generation.number << 44) + (line << 18) + self._blocks_on_line[line]

    def _add(self, table: Table, *row: object) -> None:
        self._out[table].add(_checked(table, row))
