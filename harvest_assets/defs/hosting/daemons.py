"""Dagster's daemons, as threads of this process, with the code location loaded beside them."""

import logging
import sys
import time
from collections.abc import Callable, Container, Iterator
from contextlib import ExitStack, contextmanager
from itertools import count
from threading import Event

import dagster as dg
from dagster._core.remote_origin import InProcessCodeLocationOrigin
from dagster._core.scheduler.instigation import ScheduleInstigatorData, SensorInstigatorData
from dagster._core.types.loadable_target_origin import LoadableTargetOrigin
from dagster._core.workspace.context import WorkspaceProcessContext
from dagster._core.workspace.load_target import InProcessWorkspaceLoadTarget
from dagster._daemon.controller import DagsterDaemonController, create_daemon_of_type
from dagster._daemon.daemon import SchedulerDaemon, SensorDaemon

from harvest_assets.defs.instance import CODE_LOCATION, DEFINITIONS_MODULE, open_instance
from harvest_assets.defs.rebuilding import rebuild_if_damaged, rebuilding_history
from harvest_assets.store.errors import HarvestError
from harvest_assets.store.home import Home
from harvest_assets.store.locks import hold
from harvest_assets.work.daemon.log import log, trim_log
from harvest_assets.work.daemon.process import running_daemon

_AUTOMATION = (SensorDaemon.daemon_type(), SchedulerDaemon.daemon_type())
_POLL_SECONDS = 1
_POLLS_PER_CHECK = 120  # A check reads the whole history.
_STEP_SECONDS = 5
_CATCH_UP_SECONDS = 24 * 3600

# It says so whenever it makes up only the last of several missed ticks, which is all that is wanted.
logging.getLogger("dagster.daemon.SchedulerDaemon").addFilter(
    lambda record: "not trying to catch up" not in record.getMessage()
)


@contextmanager
def open_workspace(home: Home) -> Iterator[WorkspaceProcessContext]:
    module = LoadableTargetOrigin(executable_path=sys.executable, module_name=DEFINITIONS_MODULE)
    target = InProcessWorkspaceLoadTarget(InProcessCodeLocationOrigin(module, location_name=CODE_LOCATION))
    rebuild_if_damaged(home)
    instance = rebuilding_history(home, lambda: open_instance(home))
    with instance, WorkspaceProcessContext(instance, target, dg.__version__) as workspace:
        if error := workspace.get_current_workspace().code_location_entries[CODE_LOCATION].load_error:
            raise HarvestError(f"The asset graph does not load: {(error.cause or error).message.strip()}")
        yield workspace


def run_all_daemons(home: Home) -> None:
    """With every sensor and schedule on, until interrupted."""
    with open_workspace(home) as workspace:
        while True:
            log(home, rebuilding_history(home, lambda: _watch(home, workspace)))


def _watch(home: Home, workspace: WorkspaceProcessContext) -> str:
    """Runs the daemons until they have to start afresh, and returns why."""
    with _automation_on(workspace), _daemons(home, workspace) as controller:
        log(home, "Watching for new transcripts.")
        stepped_back, history = _clock_watcher(), _history_files(home)
        for poll in count(1):
            controller.check_daemon_threads()
            trim_log(home)
            time.sleep(_POLL_SECONDS)
            if poll % _POLLS_PER_CHECK == 0:
                rebuild_if_damaged(home)
            if _history_files(home) != history:
                break
            if stepped_back():
                return "The clock was set back, so the daemon starts afresh."
    return "The run history is new, so the daemon starts afresh."


def _history_files(home: Home) -> set[int]:
    with hold(home.lock_path("dagster-instance")):
        return {path.stat().st_ino for path in home.dagster.glob("[!.]*/*.db")}


def _clock_watcher() -> Callable[[], bool]:
    """Says whether the clock was set back since the last call. Dagster's daemons would sleep until it caught up."""
    offset = time.time() - time.monotonic()

    def stepped_back() -> bool:
        nonlocal offset
        before, offset = offset, time.time() - time.monotonic()
        return before - offset > _STEP_SECONDS

    return stepped_back


def stand_in_for_daemon(home: Home, workspace: WorkspaceProcessContext, stopping: Event) -> None:
    """Works off what the UI queues, whenever the daemon is not there to. It starts nothing by itself."""

    def needed() -> bool:
        return not stopping.wait(_POLL_SECONDS) and not running_daemon(home)

    while not stopping.is_set():
        if needed():
            with _daemons(home, workspace, without=_AUTOMATION):
                stepped_back = _clock_watcher()
                while needed() and not stepped_back():
                    pass


@contextmanager
def _daemons(
    home: Home, workspace: WorkspaceProcessContext, without: Container[str] = ()
) -> Iterator[DagsterDaemonController]:
    instance = workspace.instance
    kinds = [kind for kind in instance.get_required_daemon_types() if kind not in without]
    with ExitStack() as stack:
        stack.enter_context(hold(home.lock_path("dagster-daemons")))  # Dagster supports one set at a time.
        daemons = [stack.enter_context(create_daemon_of_type(kind, instance)) for kind in kinds]
        yield stack.enter_context(DagsterDaemonController(workspace, daemons))


@contextmanager
def _automation_on(workspace: WorkspaceProcessContext) -> Iterator[None]:
    instance = workspace.instance
    (repository,) = workspace.create_request_context().get_code_location(CODE_LOCATION).get_repositories().values()
    # Nothing ticks again before its last tick's time, which a wrong clock may have put far ahead.
    for state in instance.all_instigator_state():
        ids = (state.instigator_origin_id, state.selector_id)
        if instance.get_ticks(*ids, after=time.time(), limit=1):
            instance.purge_ticks(*ids, before=instance.get_ticks(*ids, limit=1)[0].timestamp + 1)
    for sensor in repository.get_sensors():
        unticked = SensorInstigatorData(min_interval=sensor.min_interval_seconds, sensor_type=sensor.sensor_type)
        instance.update_instigator_state(instance.start_sensor(sensor).with_data(unticked))
    for schedule in repository.get_schedules():
        # Counted from a day ago, so that the last tick missed while the machine was off is made up at once.
        since = ScheduleInstigatorData(schedule.cron_schedule, time.time() - _CATCH_UP_SECONDS)
        instance.update_instigator_state(instance.start_schedule(schedule).with_data(since))
    try:
        yield
    finally:
        for sensor in repository.get_sensors():
            instance.stop_sensor(sensor.get_remote_origin_id(), sensor.selector_id, sensor)
        for schedule in repository.get_schedules():
            instance.stop_schedule(schedule.get_remote_origin_id(), schedule.selector_id, schedule)
