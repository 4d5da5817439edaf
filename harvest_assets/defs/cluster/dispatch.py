"""Hands batches of days to the workers, and hands on those of a worker that fails or falls silent.

Celery never reports a task whose whole worker was killed. So no more runs are sent than there are free slots, and
one that no worker owns up to is lost, not merely waiting. Redoing days is harmless: their files never change.
"""

import time
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass

import dagster as dg
from dagster_celery.launcher import CeleryRunLauncher
from dagster_celery.tags import DAGSTER_CELERY_TASK_ID_TAG

from harvest_assets.admin.daemon.hosting import DEFINITIONS_MODULE
from harvest_assets.defs.internals import launch_run
from harvest_assets.defs.jobs import days_job, run_arguments
from harvest_assets.defs.runs import FROM_CLI, QUIET, first_failure
from harvest_assets.store import progress
from harvest_assets.store.errors import HarvestError

_BATCHES_PER_SLOT = 3  # Enough to even out heavy days; each run costs a second or two of bookkeeping.
_ATTEMPTS = 3
_REPLY_SECONDS = 0.5


@dataclass
class _Batch:
    days: Sequence[str]
    attempts: int = 0
    run_id: str = ""
    task_id: str = ""
    heard_at: float = 0  # When a worker last said that it has this run.


class Dispatcher:
    def __init__(
        self, instance: dg.DagsterInstance, launcher: CeleryRunLauncher, history_days: Sequence[str], lost_after: float
    ) -> None:
        self._instance, self._launcher = instance, launcher
        self._history_days, self._lost_after = history_days, lost_after
        self._workers = launcher.celery.control.inspect(timeout=_REPLY_SECONDS)
        self._waiting: deque[_Batch] = deque()
        self._sent: list[_Batch] = []

    def mine(self, days: Sequence[str]) -> None:
        slots = self._slots()
        count = min(len(days), slots * _BATCHES_PER_SLOT)
        self._waiting.extend(_Batch(days[first::count]) for first in range(count))
        try:
            while self._waiting or self._sent:
                left = sum(len(batch.days) for batch in (*self._waiting, *self._sent))
                progress.report("Mining days on the workers", len(days) - left, len(days))
                while self._waiting and len(self._sent) < slots:
                    self._send(self._waiting.popleft())
                if self._collect_lost_or_finished():
                    slots = self._slots()
        finally:
            for batch in self._sent:
                self._launcher.terminate(batch.run_id)
                self._instance.report_run_canceled(self._run_of(batch), "The backfill ended before this run did.")

    def _slots(self) -> int:
        deadline = time.monotonic() + self._lost_after
        while not (workers := self._workers.stats()):
            if time.monotonic() > deadline:
                raise HarvestError("No worker answers. Start one with `harvest worker`, or unset cluster.redis_url.")
        return sum(worker["pool"]["max-concurrency"] for worker in workers.values())

    def _send(self, batch: _Batch) -> None:
        history_days = [day for day in batch.days if day in self._history_days]
        arguments = run_arguments(batch.days, history_days, one_core=True)
        arguments = {"run_config": arguments["run_config"] | QUIET, "tags": arguments["tags"] | FROM_CLI}
        batch.run_id = launch_run(self._instance, self._launcher, DEFINITIONS_MODULE, days_job.name, arguments)
        batch.heard_at = time.monotonic()
        batch.task_id = self._run_of(batch).tags[DAGSTER_CELERY_TASK_ID_TAG]
        batch.attempts += 1
        self._sent.append(batch)

    def _collect_lost_or_finished(self) -> bool:
        """Returns whether any batch has to be sent again."""
        replies = self._workers.query_task(*(batch.task_id for batch in self._sent)) or {}
        held = {task_id for tasks in replies.values() for task_id in tasks}
        waiting_before = len(self._waiting)
        for batch in list(self._sent):
            run = self._run_of(batch)
            if run.is_finished:
                self._sent.remove(batch)
                if not run.is_success:
                    self._retry(batch)
            elif batch.task_id in held:
                batch.heard_at = time.monotonic()
            elif time.monotonic() - batch.heard_at > self._lost_after:
                self._instance.report_run_failed(run, "Its worker stopped answering.")
        return len(self._waiting) > waiting_before

    def _retry(self, batch: _Batch) -> None:
        if batch.attempts == _ATTEMPTS:
            reason = first_failure(self._instance, batch.run_id) or "it was canceled"
            raise HarvestError(f"Workers failed {_ATTEMPTS} times at the days that include {batch.days[0]}: {reason}")
        self._waiting.append(batch)

    def _run_of(self, batch: _Batch) -> dg.DagsterRun:
        run = self._instance.get_run_by_id(batch.run_id)
        if run is None:
            raise HarvestError(f"Run {batch.run_id} was deleted while a worker had it. Run the backfill again.")
        return run
