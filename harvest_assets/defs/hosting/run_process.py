"""The process of one queued run."""

import sys

import dagster as dg
from dagster._core.execution.api import execute_run_iterator
from dagster._utils.hosted_user_process import recon_job_from_origin

from harvest_assets.defs.launch import QUIET, first_failure, sole_run
from harvest_assets.defs.rebuilding import rebuilding_history
from harvest_assets.store.home import Home
from harvest_assets.store.lake import LAKE_DAMAGED
from harvest_assets.store.upkeep import drop_damaged
from harvest_assets.work.daemon.activity import record_run


def execute(home: Home, run_id: str) -> None:
    with sole_run(home) as instance:
        run = instance.get_run_by_id(run_id)
        # It may have been given up while this process waited for the lock.
        if run and run.job_code_origin and run.status == dg.DagsterRunStatus.STARTING:
            quiet = run._replace(run_config={**run.run_config, **QUIET})
            list(execute_run_iterator(recon_job_from_origin(run.job_code_origin), quiet, instance))
            if (failure := first_failure(instance, run_id)) and drop_damaged(home):
                failure = LAKE_DAMAGED
            record_run(home, run.job_name, failure)  # Under the lock, which the sensor heeds.


if __name__ == "__main__":
    rebuilding_history(Home.from_env(), lambda: execute(Home.from_env(), sys.argv[1]))
