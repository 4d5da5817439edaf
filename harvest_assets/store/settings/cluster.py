"""Settings for running on more than one machine."""

from typing import Self

from harvest_assets.store.errors import HarvestError
from harvest_assets.store.home import Home
from harvest_assets.store.settings import Section
from harvest_assets.store.settings.values import setting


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
