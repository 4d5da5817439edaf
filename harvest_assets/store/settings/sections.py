"""The settings, with their defaults and their help: one class per table of `config.toml`."""

from datetime import tzinfo
from importlib.metadata import entry_points
from pathlib import Path
from typing import Self
from urllib.parse import urlsplit
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from dateutil.tz import tzlocal

from harvest_assets.store import redaction
from harvest_assets.store.errors import HarvestError
from harvest_assets.store.home import Home
from harvest_assets.store.ids import stable_id
from harvest_assets.store.redaction import REDACTION_VERSION
from harvest_assets.store.settings import Section
from harvest_assets.store.settings.values import Amount, Count, setting

# Settings for archiving, redacting and chunking.


def _compiling(patterns: list[str]) -> list[str]:
    try:
        redaction.Redactor(patterns)
    except HarvestError as error:
        raise ValueError(str(error).rstrip(".")) from error
    return patterns


class ArchiveSettings(Section):
    table = "archive"
    mirror_deletions: bool = setting(False, "Drop a transcript, and all it gave, when its agent deletes it.")


class RedactionSettings(Section):
    table = "redaction"
    patterns: list[str] = setting([], "Your own regular expressions; what they match is redacted.", _compiling)

    @property
    def mark(self) -> str:
        """Changes whenever stored text has to be redacted again."""
        return stable_id(REDACTION_VERSION, self.patterns)

    def redactor(self) -> "redaction.Redactor":
        return redaction.Redactor(self.patterns)


class ChunkSettings(Section):
    table = "chunks"
    max_tokens: int = setting(8000, "The size of a chunk.", ge=500, le=50_000)
    token_counter: str = setting(
        "harvest_assets.extract.chunking:estimate_tokens",
        "`module:function` that counts the tokens of a text. The default is characters / 4.",
        pattern=r"^[\w.]+:\w+$",
    )


# Settings for merging, promoting and reviewing lessons.


class LessonSettings(Section):
    table = "lessons"
    self_promotion: bool = setting(True, "Let high-confidence lessons promote themselves.")
    expire_days: int = setting(30, "Days that a lesson waits after review first shows it.", ge=1, le=36_500)
    stale_days: int = setting(183, "Days that a project goes on without a lesson until that is stale.", ge=1, le=36_500)
    embedding_model: str = setting(
        "", "A sentence-transformers model that finds neighbours, in place of the built-in MiniLM."
    )


# Settings for model calls: which extractor, what it may spend, and how fast.

LOCAL = "local"
EXTRACTOR_GROUP = "harvest.extractors"


def _installed_extractor(name: str) -> str:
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
        _installed_extractor,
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


# Settings for the daily digest.


def _existing_zone(name: str) -> str:
    try:
        return name and ZoneInfo(name).key
    except (ZoneInfoNotFoundError, ValueError, OSError) as error:
        raise ValueError(f"{name} is not a time zone, such as Europe/Berlin or UTC") from error


class DigestSettings(Section):
    table = "digest"
    time_zone: str = setting(
        "", "Where your days begin, such as `Europe/Berlin`. Empty is this machine's.", _existing_zone
    )
    hour: int = setting(7, "From this hour on, runs write the digest of the day before.", ge=0, le=23)

    @property
    def zone(self) -> tzinfo:
        return ZoneInfo(self.time_zone) if self.time_zone else tzlocal()


# Settings for research: where it looks, how much it takes on, and how often it returns.

PROVIDER_GROUP = "harvest.research_providers"


def _installed_providers(names: list[str]) -> list[str]:
    installed = entry_points(group=PROVIDER_GROUP).names
    if not names or not installed.issuperset(names):
        raise ValueError(f"choose among {', '.join(sorted(installed))}")
    return list(dict.fromkeys(names))


class ResearchSettings(Section):
    table = "research"
    providers: list[str] = setting(
        ["archive"], 'Where to look. `["archive", "web"]` adds paid web search.', _installed_providers
    )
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


# Settings for notifications.


class NotifySettings(Section):
    table = "notify"
    urls: list[str] = setting([], "Apprise addresses to notify, such as `ntfys://TOPIC` or `dbus://`.")


# Settings for the sensor, and for how much of its history Dagster keeps.


class DaemonSettings(Section):
    table = "daemon"
    still_seconds: float = setting(2, "How long a file must be unchanged before it is read.", ge=0, le=3600)
    patience_seconds: float = setting(
        30, "A file that keeps growing is read after this long all the same.", ge=0, le=86_400
    )
    rest_seconds: float = setting(
        15, "The least time between the end of one run and the sensor's next.", ge=0, le=86_400
    )
    keep_runs: int = setting(200, "How many runs the Dagster UI remembers.", ge=1, le=10_000)


# Settings for running on more than one machine.


class ClusterSettings(Section):
    table = "cluster"
    postgres_url: str = setting(
        "", "Keep Dagster's runs and events in this PostgreSQL database.", pattern=r"^(postgresql://.+)?$"
    )
    redis_url: str = setting("", "Hand a backfill's days to the workers of this Redis.", pattern=r"^(rediss?://.+)?$")
    lost_after_seconds: float = setting(
        60, "A worker that is silent for this long loses its days to another.", ge=3, le=3600
    )

    @classmethod
    def usable(cls, home: Home) -> Self:
        """These settings, if they fit together. Checked on use, since `config set` takes one key at a time."""
        from importlib.util import find_spec

        settings = cls.load(home)
        if settings.redis_url and not settings.postgres_url:
            raise HarvestError("cluster.redis_url needs cluster.postgres_url, where workers report their runs. Set it.")
        if settings.postgres_url and not (find_spec("dagster_postgres") and find_spec("dagster_celery")):
            raise HarvestError('The cluster settings need an extra. In Harvest\'s folder: pip install ".[cluster]"')
        return settings
