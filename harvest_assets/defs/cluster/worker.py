"""A Celery worker. It is handed only the daily assets, so it needs no ledger."""

import importlib
import os

from dagster_celery.tasks import create_execute_job_task

from harvest_assets.admin.daemon.hosting import DEFINITIONS_MODULE
from harvest_assets.defs.cluster.broker import DAYS_QUEUE, open_launcher
from harvest_assets.defs.instance import open_instance
from harvest_assets.store.home import Home
from harvest_assets.store.settings.sections import ClusterSettings


def work(home: Home, settings: ClusterSettings, slots: int | None, name: str | None) -> None:
    open_instance(home).dispose()  # Writes the configuration that each run reads.
    os.environ["DAGSTER_HOME"] = str(home.dagster)
    importlib.import_module(DEFINITIONS_MODULE)  # Once, before the slots are forked.
    with open_launcher(settings) as launcher:
        create_execute_job_task(launcher.celery)
        options = {
            "queues": DAYS_QUEUE,
            "concurrency": slots or os.cpu_count(),
            "hostname": f"{name or os.getpid()}@%h",
        }
        arguments = [f"--{option}={value}" for option, value in options.items()]
        launcher.celery.worker_main(["worker", *arguments, "--without-gossip", "--without-mingle"])
