"""The installed sources. Built-in ones register like any plug-in."""

from functools import cache
from importlib.metadata import entry_points

from harvest_assets.sources.protocol import Source
from harvest_assets.store.errors import HarvestError


@cache
def installed_sources() -> dict[str, Source]:
    sources = {}
    for entry in sorted(entry_points(group="harvest.sources"), key=lambda entry: entry.name):
        try:
            source = entry.load()()
        except Exception as error:
            raise HarvestError(
                f"The source plug-in {entry.value} does not load ({error}). Mend or remove it."
            ) from error
        sources[source.name] = source
    return sources


def source_named(name: str) -> Source:
    if name not in installed_sources():
        raise HarvestError(f"There is no source {name}. Installed: {', '.join(installed_sources())}.")
    return installed_sources()[name]
