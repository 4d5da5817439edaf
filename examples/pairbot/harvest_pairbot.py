"""A source for Pairbot, an imaginary agent that writes `~/.pairbot/<session>.jsonl` with lines such as
`{"from": "me", "said": "Use tabs.", "at": "2026-03-01T09:00:00Z", "dir": "/srv/shop"}`.
"""

from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from harvest_assets.sources.events import Event, Record
from harvest_assets.sources.protocol import Identity, Reader, Source
from harvest_assets.sources.reading import unknown
from harvest_assets.sources.turn_maker import TurnMaker
from harvest_assets.sources.values import parse_time


class PairbotSource(Source):
    name = "pairbot"
    version = 1

    def roots(self, home: Path, env: Mapping[str, str]) -> list[Path]:
        return [home / ".pairbot"]

    def discover(self, root: Path) -> Iterable[Path]:
        return root.glob("*.jsonl")

    def identify(self, path: Path, head: Iterator[Record]) -> Identity | None:
        for _, data in head:
            return Identity(path.stem, cwd=data["dir"], started_at=parse_time(data["at"]))
        return None

    def reader(self, identity: Identity) -> Reader:
        return PairbotReader(identity)


class PairbotReader(Reader):
    def __init__(self, identity: Identity) -> None:
        self._turns = TurnMaker(identity)

    def feed(self, record: Record) -> Iterable[Event]:
        text, time = record.data["said"], parse_time(record.data["at"])
        if record.data["from"] == "me":
            return self._turns.say(record, "human", "prompt", text, time)
        if record.data["from"] == "bot":
            return self._turns.say(record, "assistant", "message", text, time)
        return [unknown(record, "an unknown speaker")]
