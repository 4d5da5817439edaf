"""Settings for model calls: which extractor, what it may spend, and how fast."""

from importlib.metadata import entry_points
from pathlib import Path

from pydantic import Field, NonNegativeFloat, field_validator

from harvest_assets.store.settings import Section

LOCAL = "local"
EXTRACTOR_GROUP = "harvest.extractors"


class ExtractorSettings(Section):
    table = ""
    extractor: str = Field(
        LOCAL, description="What reads transcripts besides the local ranker: `anthropic`, `claude-cli` or `codex-cli`."
    )

    @field_validator("extractor")
    @classmethod
    def _installed(cls, name: str) -> str:
        if name != LOCAL and name not in (installed := entry_points(group=EXTRACTOR_GROUP).names):
            raise ValueError(f"choose one of {', '.join(sorted(installed))}")
        return name


class BudgetSettings(Section):
    table = "budget"
    daily_usd: float | None = Field(None, ge=0, description="The most that model calls may cost in a day.")
    monthly_usd: float | None = Field(None, ge=0, description="The most that they may cost in a calendar month.")
    daily_calls: int | None = Field(None, ge=0, description="The most calls a day through `claude-cli` or `codex-cli`.")


class ModelSettings(Section):
    table = "models"
    name: str = Field("", description="The model that reads transcripts. Empty means the extractor's default.")
    judge: str = Field("", description="A stronger model to settle conflicts and the shortlist. Empty means none.")
    prices: dict[str, tuple[NonNegativeFloat, NonNegativeFloat]] = Field(
        {}, description='Dollars per million tokens, in and out, by model: `{"my-model" = [1, 5]}`.'
    )
    api_key_file: Path | None = Field(None, description="A file that holds the API key, in place of the variable.")
    skip_projects: list[str] = Field([], description="Folders whose sessions are never sent to a model.")
    skip_sessions: list[str] = Field([], description="Sessions that are never sent, by their id or the start of it.")
    quiet_minutes: float = Field(30, ge=0, le=10_000, description="How long a session rests before it is sent.")
    concurrency: int = Field(2, ge=1, le=32, description="Calls at once.")
    seconds_apart: float = Field(1, ge=0, le=3600, description="The least time between the starts of two calls.")
    calls_per_minute: int = Field(30, ge=1, description="The most calls started in any minute.")
    backoff_seconds: float = Field(2, ge=0, le=30, description="The first wait after an outage. Each next one doubles.")
    timeout_seconds: float = Field(180, gt=0, le=3600, description="How long one call may take.")
