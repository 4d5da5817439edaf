"""Takes files in and reads them back from the archive, without the rest of the graph, for tests that do so often."""

from collections import defaultdict

from harvest_assets.admin.overview import unreadable_files
from harvest_assets.ingest.manifest import entries_by_day
from harvest_assets.pipeline.days.turns import archived_events
from harvest_assets.pipeline.intake import take_in
from harvest_assets.sources.events import Turn
from harvest_assets.store.ledger import open_ledger
from harvest_assets.store.tracking import EVERYTHING, track


def take_all_in(home):
    """Returns the problem of each file that has one."""
    with open_ledger(home) as ledger:
        track(ledger, EVERYTHING)
        take_in(home)
        return {file["path"]: file["problem"] for file in unreadable_files(ledger)}


def entries(home):
    with open_ledger(home) as ledger:
        return [entry for day in entries_by_day(ledger).values() for entry in day]


def events_by_file(home):
    events = defaultdict(list)
    for entry in entries(home):
        for generation in entry.generations:
            events[generation.source_path] += archived_events(home, entry, generation)
    return events


def turns_by_file(home):
    return {
        path: sorted((event for event in events if isinstance(event, Turn)), key=lambda turn: turn.place)
        for path, events in events_by_file(home).items()
    }
