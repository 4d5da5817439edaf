"""Some agents rewrite a whole file at every turn. A version of it is kept only if it holds something of its own."""

from collections.abc import Iterator

from harvest_assets.sources.events import Skipped, Turn, Usage
from harvest_assets.sources.protocol import Identity, Source
from harvest_assets.sources.reading import read_events
from harvest_assets.sources.registry import installed_sources
from harvest_assets.store.archive import Generation, UnreadableError, open_archived
from harvest_assets.store.home import Home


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
