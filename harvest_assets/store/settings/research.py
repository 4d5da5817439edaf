"""Settings for research: where it looks, how much it takes on, and how often it returns."""

from importlib.metadata import entry_points

from pydantic import Field, field_validator

from harvest_assets.store.settings import Section

PROVIDER_GROUP = "harvest.research_providers"


class ResearchSettings(Section):
    table = "research"
    providers: list[str] = Field(["archive"], description='Where to look. `["archive", "web"]` adds paid web search.')
    schedule: bool = Field(False, description="Let the daemon or the timer work on the queue.")
    limit: int = Field(3, ge=1, le=1000, description="Targets that one run takes.")
    statements: int = Field(10, ge=1, le=100, description="The most sentences that `archive` chooses in one pass.")
    redundant_cosine: float = Field(0.92, gt=0, le=1, description="From this cosine on, a statement may be redundant.")
    entities_per_brief: int = Field(2, ge=0, le=50, description="The most unknown entities that one brief may queue.")
    floor_days: float = Field(0.5, gt=0, le=3650, description="The shortest interval between two passes on a term.")
    ceiling_days: float = Field(90, gt=0, le=3650, description="The longest. The floor wins if it is higher.")
    web_searches: int = Field(3, ge=1, le=20, description="The most searches that `web` makes in one pass.")
    model_reads_archive: bool = Field(
        False, description="Send sentences chosen from sessions to your model extractor, to complete their briefs."
    )

    @field_validator("providers")
    @classmethod
    def _installed(cls, names: list[str]) -> list[str]:
        if names != cls.model_fields["providers"].default:  # Listing entry points would slow every run.
            installed = entry_points(group=PROVIDER_GROUP).names
            if not names or not installed.issuperset(names):
                raise ValueError(f"choose among {', '.join(sorted(installed))}")
        return list(dict.fromkeys(names))
