"""Celery over Redis, configured alike for the ledger's host and for the workers."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager

from dagster_celery.launcher import CeleryRunLauncher
from kombu.exceptions import OperationalError
from redis import RedisError

from harvest_assets.store.errors import HarvestError
from harvest_assets.store.settings.sections import ClusterSettings

DAYS_QUEUE = "days"

# dagster-celery declares the same task anew for each launch.
warnings.filterwarnings("ignore", "Task name 'execute_job' is already registered")


@contextmanager
def open_launcher(settings: ClusterSettings) -> Iterator[CeleryRunLauncher]:
    # A busy worker must not reserve a run that an idle one could start.
    options = {"worker_disable_prefetch": True}
    launcher = CeleryRunLauncher(DAYS_QUEUE, settings.redis_url, settings.redis_url, config_source=options)
    try:
        with launcher.celery:
            yield launcher
    except (OperationalError, RedisError) as error:
        raise HarvestError(f"The Redis of cluster.redis_url does not answer: {error}") from error
