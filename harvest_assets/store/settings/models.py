"""Settings for model calls: which extractor, what it may spend, and how fast."""

from importlib.metadata import entry_points
from pathlib import Path
from urllib.parse import urlsplit

from harvest_assets.store.settings import Section
from harvest_assets.store.settings.values import Amount, Count, setting

LOCAL = "local"
EXTRACTOR_GROUP = "harvest.extractors"


def _installed(name: str) -> str:
    if name != LOCAL and name not in (installed := entry_points(group=EXTRACTOR_GROUP).names):
        raise ValueError(f"choose one of {', '.join(sorted(installed))}")
    return name


def _address(url: str) -> str:
    parts = urlsplit(url)
    if url and (parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0 or parts.password):
        raise ValueError("give an address such as http://localhost:11434/v1, without a password")
    return url.rstrip("/")


class ExtractorSettings(Section):
    table = ""
    extractor: str = setting(
        LOCAL,
        "What reads besides the local ranker: `anthropic`, `claude-cli`, `codex-cli` or `openai-compatible`.",
        _installed,
    )


class BudgetSettings(Section):
    table = "budget"
    daily_usd: Amount | None = setting(None, "The most that model calls may cost in a day.")
    monthly_usd: Amount | None = setting(None, "The most that they may cost in a calendar month.")
    daily_calls: Count | None = setting(None, "The most calls a day through `claude-cli` or `codex-cli`.")


class ModelSettings(Section):
    table = "models"
    name: str = setting("", "The model that reads transcripts. Empty means the extractor's default.")
    judge: str = setting("", "A stronger model to decide conflicts and the shortlist. Empty means none.")
    prices: dict[str, tuple[Amount, Amount]] = setting(
        {}, 'Dollars per million tokens, in and out, by model: `{"my-model" = [1, 5]}`.'
    )
    api_key_file: Path | None = setting(None, "A file that holds the API key, in place of the variable.")
    base_url: str = setting("", "The server for `openai-compatible`, as `http://localhost:11434/v1`.", _address)
    base_url_key_file: Path | None = setting(None, "A file that holds that server's key, if it wants one.")
    context_tokens: Count = setting(0, "The context of its model. With 0 the server is asked, or 4,096 assumed.")
    skip_projects: list[str] = setting([], "Folders whose sessions are never sent to a model.")
    skip_sessions: list[str] = setting([], "Sessions that are never sent, by their id or the start of it.")
    quiet_minutes: float = setting(30, "How long a session rests before it is sent.", ge=0, le=10_000)
    concurrency: int = setting(2, "Calls at once.", ge=1, le=32)
    seconds_apart: float = setting(1, "The least time between the starts of two calls.", ge=0, le=3600)
    calls_per_minute: int = setting(30, "The most calls started in any minute.", ge=1)
    backoff_seconds: float = setting(2, "The first wait after an outage. Each next one doubles.", ge=0, le=30)
    timeout_seconds: float = setting(180, "How long one call may take.", gt=0, le=3600)
