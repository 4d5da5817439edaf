"""Settings for research: where it looks, how much it takes on, and how often it returns."""

from importlib.metadata import entry_points

from harvest_assets.store.settings import Section
from harvest_assets.store.settings.values import setting

PROVIDER_GROUP = "harvest.research_providers"


def _installed(names: list[str]) -> list[str]:
    installed = entry_points(group=PROVIDER_GROUP).names
    if not names or not installed.issuperset(names):
        raise ValueError(f"choose among {', '.join(sorted(installed))}")
    return list(dict.fromkeys(names))


class ResearchSettings(Section):
    table = "research"
    providers: list[str] = setting(["archive"], 'Where to look. `["archive", "web"]` adds paid web search.', _installed)
    schedule: bool = setting(False, "Let the daemon or the timer work on the queue.")
    limit: int = setting(3, "Targets that one run takes.", ge=1, le=1000)
    statements: int = setting(10, "The most sentences that `archive` chooses in one pass.", ge=1, le=100)
    redundant_cosine: float = setting(0.92, "From this cosine on, a statement may be redundant.", gt=0, le=1)
    entities_per_brief: int = setting(2, "The most unknown entities that one brief may queue.", ge=0, le=50)
    floor_days: float = setting(0.5, "The shortest interval between two passes on a term.", gt=0, le=3650)
    ceiling_days: float = setting(90, "The longest. The floor wins if it is higher.", gt=0, le=3650)
    web_searches: int = setting(3, "The most searches that `web` makes in one pass.", ge=1, le=20)
    model_reads_archive: bool = setting(
        False, "Send sentences chosen from sessions to your model extractor, to complete their briefs."
    )
