"""Reads records as the pipeline does: as bytes, identified by their head."""

import io
import json
from dataclasses import dataclass
from pathlib import Path

from harvest_assets.sources.events import Record, SessionFacts, Skipped, ToolCall, Turn, Usage
from harvest_assets.sources.jsonl import read_records
from harvest_assets.sources.protocol import Identity
from harvest_assets.sources.reading import read_events


@dataclass
class Replay:
    identity: Identity
    turns: list[Turn]
    calls: list[ToolCall]
    usage: list[Usage]
    facts: list[SessionFacts]
    skipped: list[Skipped]

    @property
    def human(self):
        return [(turn.kind, turn.text) for turn in self.turns if turn.speaker == "human"]

    @property
    def keys(self):
        return [turn.key for turn in self.turns]

    def text_of(self, key):
        return next(turn.text for turn in self.turns if turn.key == key)

    def fact(self, name):
        return [getattr(facts, name) for facts in self.facts if getattr(facts, name) is not None][-1]


def replay(source, path, records):
    content = "".join(json.dumps(record) + "\n" for record in records).encode()
    head = (record for record in read_records(io.BytesIO(content)) if isinstance(record, Record))
    identity = source.identify(Path(path), head)
    events = list(read_events(source, identity, io.BytesIO(content)))
    kinds = (Turn, ToolCall, Usage, SessionFacts, Skipped)
    turns, *rest = ([event for event in events if isinstance(event, kind)] for kind in kinds)
    return Replay(identity, sorted(turns, key=lambda turn: turn.place), *rest)


def damaged(value, random):
    """A copy in which a few values have the wrong type."""
    if random.random() < 0.06:
        return random.choice([None, 7, -1.5, "", "x", [], [None], {}, {"type": []}, True, 10**30])
    if isinstance(value, dict):
        return {key: damaged(item, random) for key, item in value.items()}
    return [damaged(item, random) for item in value] if isinstance(value, list) else value


def assert_well_formed(read):
    assert all(isinstance(turn.text, str) and isinstance(turn.key, str) for turn in read.turns)
    assert {call.turn_key for call in read.calls} <= set(read.keys)
    assert all(isinstance(call.tool, str) and isinstance(call.command, str | None) for call in read.calls)
    assert all(isinstance(path, str) for call in read.calls for path in call.reads + call.writes)
    assert all(0 <= usage.output_tokens < 2**63 for usage in read.usage)
