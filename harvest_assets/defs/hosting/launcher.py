"""Gives each queued run a process of its own, which hands its memory back when it ends.

Dagster's default launcher needs a code server: a second resident process, started anew every minute.
"""

import subprocess
from collections.abc import Mapping
from contextlib import suppress
from threading import Thread
from typing import Any, Self

import dagster as dg
import psutil
from dagster._core.launcher import CheckRunHealthResult, LaunchRunContext, RunLauncher, WorkerStatus
from dagster._serdes import ConfigurableClass, ConfigurableClassData

from harvest_assets.store.home import Home
from harvest_assets.store.locks import is_held
from harvest_assets.work.daemon.activity import record_run
from harvest_assets.work.daemon.process import PYTHON_MODULE, end_process_tree

_PID_TAG = "harvest/pid"


class ProcessRunLauncher(RunLauncher[dg.DagsterInstance], ConfigurableClass):
    def __init__(self, inst_data: ConfigurableClassData) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self._inst_data = inst_data
        self._watchers: dict[str, Thread] = {}

    @property
    def inst_data(self) -> ConfigurableClassData:
        return self._inst_data

    @classmethod
    def config_type(cls) -> dict[str, Any]:
        return {}

    @classmethod
    def from_config_value(cls, inst_data: ConfigurableClassData, config_value: Mapping[str, Any]) -> Self:
        return cls(inst_data)

    def launch_run(self, context: LaunchRunContext) -> None:
        run_id = context.dagster_run.run_id
        command = [*PYTHON_MODULE, "harvest_assets.defs.hosting.run_process", run_id]
        process = subprocess.Popen(command, stdin=subprocess.DEVNULL)
        self._instance.add_run_tags(run_id, {_PID_TAG: str(process.pid)})
        watcher = self._watchers[run_id] = Thread(target=self._watch, args=(run_id, process), daemon=True)
        watcher.start()

    def terminate(self, run_id: str) -> bool:
        run = self._instance.get_run_by_id(run_id)
        if not run or run.is_finished or _PID_TAG not in run.tags:
            return False
        self._instance.report_run_canceling(run)
        with suppress(psutil.Error):
            if run_id in psutil.Process(pid := int(run.tags[_PID_TAG])).cmdline():  # The pid may be another's by now.
                end_process_tree(pid)
        self._instance.report_run_canceled(run)
        return True

    def dispose(self) -> None:
        for run_id, watcher in list(self._watchers.items()):
            self.terminate(run_id)
            watcher.join()

    @property
    def supports_check_run_worker_health(self) -> bool:
        return True

    def check_run_worker_health(self, run: dg.DagsterRun) -> CheckRunHealthResult:
        if is_held(Home.from_env().lock_path("run")):
            return CheckRunHealthResult(WorkerStatus.RUNNING)
        return CheckRunHealthResult(WorkerStatus.NOT_FOUND, "its process ended before it did")

    def _watch(self, run_id: str, process: subprocess.Popen[bytes]) -> None:
        try:
            status = process.wait()
            run = self._instance.get_run_by_id(run_id)
            if run and not run.is_finished and run.status != dg.DagsterRunStatus.CANCELING:
                error = f"Its process ended with status {status}."
                record_run(Home.from_env(), run.job_name, error)  # First, so that the sensor backs off.
                self._instance.report_run_failed(run, error)
        finally:
            del self._watchers[run_id]
