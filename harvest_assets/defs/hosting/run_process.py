"""The process of one queued run."""

import sys

from dagster._core.execution.api import execute_run_iterator
from dagster._utils.hosted_user_process import recon_job_from_origin

from harvest_assets.defs.launch import QUIET, sole_run
from harvest_assets.store.home import Home


def execute(home: Home, run_id: str) -> None:
    with sole_run(home) as instance:
        run = instance.get_run_by_id(run_id)
        if run and run.job_code_origin:  # It may have been deleted while this process waited for the lock.
            quiet = run._replace(run_config={**run.run_config, **QUIET})
            for _event in execute_run_iterator(recon_job_from_origin(run.job_code_origin), quiet, instance):
                pass


if __name__ == "__main__":
    execute(Home.from_env(), sys.argv[1])
