"""Dagster's daemons, as threads of this process, with the code location loaded beside them."""

import logging
import sys
import time
from collections.abc import Container, Iterator
from contextlib import ExitStack, contextmanager
from threading import Event

import dagster as dg
from dagster._core.remote_origin import InProcessCodeLocationOrigin
from dagster._core.scheduler.instigation import ScheduleInstigatorData
from dagster._core.types.loadable_target_origin import LoadableTargetOrigin
from dagster._core.workspace.context import WorkspaceProcessContext
from dagster._core.workspace.load_target import InProcessWorkspaceLoadTarget
from dagster._daemon.controller import DagsterDaemonController, create_daemon_of_type
from dagster._daemon.daemon import SchedulerDaemon, SensorDaemon

from harvest_assets.defs.instance import CODE_LOCATION, DEFINITIONS_MODULE, open_instance
from harvest_assets.store.errors import HarvestError
from harvest_assets.store.home import Home
from harvest_assets.store.locks import hold
from harvest_assets.work.daemon.log import log, trim_log
from harvest_assets.work.daemon.process import running_daemon

_AUTOMATION = (SensorDaemon.daemon_type(), SchedulerDaemon.daemon_type())
_POLL_SECONDS = 1
_CATCH_UP_SECONDS = 24 * 3600

# It says so whenever it makes up only the last of several missed ticks, which is all that is wanted.
logging.getLogger("dagster.daemon.SchedulerDaemon").addFilter(
    lambda record: "not trying to catch up" not in record.getMessage()
)


@contextmanager
def open_workspace(home: Home) -> Iterator[WorkspaceProcessContext]:
    module = LoadableTargetOrigin(executable_path=sys.executable, module_name=DEFINITIONS_MODULE)
    target = InProcessWorkspaceLoadTarget(InProcessCodeLocationOrigin(module, location_name=CODE_LOCATION))
    with open_instance(home) as instance, WorkspaceProcessContext(instance, target, dg.__version__) as workspace:
        if error := workspace.get_current_workspace().code_location_entries[CODE_LOCATION].load_error:
            raise HarvestError(f"The asset graph does not load: {(error.cause or error).message.strip()}")
        yield workspace


def run_all_daemons(home: Home) -> None:
    """With every sensor and schedule on, until interrupted."""
    with open_workspace(home) as workspace, _automation_on(workspace), _daemons(home, workspace) as controller:
        log(home, "Watching for new transcripts.")
        while True:
            controller.check_daemon_threads()
            trim_log(home)
            time.sleep(_POLL_SECONDS)


def stand_in_for_daemon(home: Home, workspace: WorkspaceProcessContext, stopping: Event) -> None:
    """Works off what the UI queues, whenever the daemon is not there to. It starts nothing by itself."""

    def needed() -> bool:
        return not stopping.wait(_POLL_SECONDS) and not running_daemon(home)

    while not stopping.is_set():
        if needed():
            with _daemons(home, workspace, without=_AUTOMATION):
                while needed():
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
    for sensor in repository.get_sensors():
        instance.start_sensor(sensor)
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
