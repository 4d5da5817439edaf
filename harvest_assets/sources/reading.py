"""Drives a source's reader over a stream, so that no record can cost more than itself."""

import re
from collections.abc import Iterable, Iterator
from typing import IO

from harvest_assets.sources.events import Event, Record, SessionFacts, Skipped, ToolCall, Turn
from harvest_assets.sources.jsonl import read_excerpt
from harvest_assets.sources.protocol import Identity, Reader, Source
from harvest_assets.sources.speech import speech_in
from harvest_assets.store.own_output import PLACEHOLDER

# Blanks the part of a session in which the agent read Harvest's packets.
#
# A packet quotes other sessions. Mined, it would count their words twice, and keep them after a `forget`.

# The skill as it is typed: with a slash in most agents, with a dollar in Codex, and as a link in Codex's app.
_SKILL = re.compile(r"\s*(?:<command-\w+>|\[)?[/$](?:harvest:)?harvest-read\b")
_CALL = re.compile(
    r"""harvest[\w.-]{0,20}(?:read|answer)_packet\b
      | (?:^|[;&|(]\ ?|\bcmd\W{1,5})(?:[\w./~-]{0,200}/)?harvest\ read\b""",
    re.VERBOSE | re.MULTILINE,
)
_PAGE = re.compile(r"harvest:begin -->(?:\\n|\s)Page \d+ of \d+ of packet|harvest:answer\\?\",\s*\\?\"packet")


def without_packet_reading(events: Iterable[Event]) -> Iterator[Event]:
    """The events, blanked from the skill's command, a call or a page, until the person speaks again."""
    is_reading, blanked = False, set[str]()
    for event in events:
        if isinstance(event, Turn) and isinstance(event.text, str):
            if _starts_reading(event):
                is_reading = True
                if event.speaker == "human":
                    event.speaker, event.kind, event.action = "harness", "notice", "command"
            elif event.speaker == "human":
                is_reading = False
            if is_reading:
                event.text = PLACEHOLDER
                blanked.add(event.key)
        if not (isinstance(event, ToolCall) and blanked and event.turn_key in blanked):
            yield event


def _starts_reading(turn: Turn) -> bool:
    if "harvest" not in turn.text:
        return False
    if turn.kind in ("tool_call", "tool_result"):
        return bool((_CALL if turn.kind == "tool_call" else _PAGE).search(turn.text))
    return turn.speaker != "assistant" and bool(_SKILL.match(turn.text))


# What code written for one shape of record raises on another.
SHAPE_ERRORS = (AttributeError, LookupError, TypeError, ValueError, ArithmeticError, RecursionError)

_SPEECH_FIELD = re.compile(
    r"(?:(?<!con)text|content|message|prompt|body|words|answer|feedback|command|cmd|input|output|arguments|args)s?$",
    re.I,
)
_CALL_FIELD = re.compile(r"(?:input|arguments|args|tool_?call|tool_?use)s?$", re.IGNORECASE)
_LABEL_FIELD = re.compile(r"(?:title|name|label|summary|description|reason|path|dir|cwd|url)s?$", re.IGNORECASE)
_SPACES_IN_PROSE = 3


def read_events(source: Source, identity: Identity, stream: IO[bytes]) -> Iterator[Event]:
    records = read_excerpt(stream) if identity.excerpt else source.records(stream, identity)
    return without_packet_reading(events_of(source.reader(identity), records))


def events_of(reader: Reader, records: Iterable[Record | Skipped]) -> Iterator[Event]:
    """A reader says what came in the user role. Whether the person typed it is decided here, under the same key."""
    scheduled = typed = False
    for event in _as_read(reader, records):
        if isinstance(event, Turn):
            if event.speaker == "human" and isinstance(event.text, str):
                event.speaker, event.kind, event.text, action = speech_in(event.text, event.kind)
                event.action = action or event.action
            scheduled, typed = scheduled or event.kind == "scheduled", typed or event.speaker == "human"
        yield event
    if scheduled and not typed:
        yield SessionFacts(headless=True)


def _as_read(reader: Reader, records: Iterable[Record | Skipped]) -> Iterator[Event]:
    for record in records:
        if isinstance(record, Skipped):
            yield record
            continue
        try:
            yield from list(reader.feed(record))
        except SHAPE_ERRORS:
            yield unknown(record, "a record of unexpected shape")
    yield from reader.finish()


def unknown(record: Record, reason: str) -> Skipped:
    """Counts a record that a reader does not understand, keeping its shape for a bug report."""
    return Skipped(record.place, "unknown", reason, shape_of(record.data))


def new_type(record: Record, noun: str = "record") -> Skipped:
    """Agents add kinds of bookkeeping all the time. Only one that may hold words or a tool call raises the alarm."""
    if _may_hold_speech(record.data):
        return unknown(record, f"an unknown type of {noun}")
    return Skipped(record.place, "ignored", f"a new type of {noun}, with no words or tool calls", shape_of(record.data))


def _may_hold_speech(value: object, field: str = "", depth: int = 6) -> bool:
    if isinstance(value, str):
        is_prose = value.count(" ") >= _SPACES_IN_PROSE and not _LABEL_FIELD.search(field)
        return is_prose or bool(value and _SPEECH_FIELD.search(field))
    if not depth or not isinstance(value, dict | list):
        return False
    if isinstance(value, list):
        return any(_may_hold_speech(item, field, depth - 1) for item in value)
    return bool(value and _CALL_FIELD.search(field)) or any(
        _may_hold_speech(item, name, depth - 1) for name, item in value.items()
    )


def shape_of(value: object, depth: int = 3) -> str:
    """Keys and types with no content. A key that does not look like a field name may be content, and is masked."""
    if isinstance(value, dict) and depth:
        fields = sorted({f"{_field_name(key)}: {shape_of(item, depth - 1)}" for key, item in value.items()})
        return "{" + ", ".join(fields[:30]) + "}"
    if isinstance(value, list) and value and depth:
        return f"[{shape_of(value[0], depth - 1)}]"
    return type(value).__name__


def _field_name(key: str) -> str:
    return key if len(key) <= 32 and key.isascii() and key.replace("_", "").lstrip("$").isalpha() else "*"
