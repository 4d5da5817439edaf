"""Notices pending work and asks for a run."""

import dagster as dg
import msgspec

from harvest_assets.admin.daemon.pacing import Memory, Wait, decide
from harvest_assets.defs.jobs import NO_DAEMON, SENSOR_STATUS, UNDER_WAY, harvest_job, run_arguments
from harvest_assets.defs.runs import end_orphans, is_from_cli
from harvest_assets.pipeline.pending import pending_work
from harvest_assets.pipeline.unattended import end_back_off, read_activity, record_error, record_run
from harvest_assets.store.clock import now
from harvest_assets.store.errors import HarvestError
from harvest_assets.store.home import Home
from harvest_assets.store.ledger import open_ledger
from harvest_assets.store.locks import is_held
from harvest_assets.store.settings.sections import DaemonSettings


# Dagster looks every five seconds, and would skip every other look if the minimum were five too.
@dg.sensor(job=harvest_job, minimum_interval_seconds=3, default_status=SENSOR_STATUS)
def new_transcripts(context: dg.SensorEvaluationContext) -> dg.RunRequest | dg.SkipReason:
    """Asks for the days of new and changed transcripts, and for whatever else is pending.

    Its switch has an effect only while the daemon runs: `harvest daemon start`.
    """
    if NO_DAEMON is not None:
        return NO_DAEMON
    home = Home.from_env()
    if is_held(home.lock_path("run")):
        return dg.SkipReason("A run is under way.")
    try:
        settings, pending = DaemonSettings.load(home), pending_work(home)
    except HarvestError as error:
        record_error(home, str(error))
        return dg.SkipReason(str(error))
    # Dagster opens its storage anew for `context.instance`, which an idle tick is spared.
    if pending and _is_run_under_way(home, context.instance):
        return dg.SkipReason("A run is under way.")
    with open_ledger(home) as ledger:
        activity = read_activity(ledger)
        if activity.failed_in_a_row and not pending:  # The user mended the fault, and ran it by hand.
            end_back_off(ledger)
    verdict, memory = decide(
        pending, activity, msgspec.json.decode(context.cursor or "{}", type=Memory), settings, now()
    )
    context.update_cursor(msgspec.json.encode(memory).decode())
    if isinstance(verdict, Wait):
        return dg.SkipReason(verdict.reason)
    # No run key: Dagster never repeats one, even after a failure, and the ledger already says what is done.
    return dg.RunRequest(**run_arguments(verdict.days, unattended=True))


def _is_run_under_way(home: Home, instance: dg.DagsterInstance) -> bool:
    """Whether a run is under way.

    Also notes a run that was killed before it could do so itself, so that the next one backs off.
    """
    end_orphans(home, instance)
    if instance.get_runs_count(dg.RunsFilter(statuses=UNDER_WAY)):
        return True
    with open_ledger(home) as ledger:
        noted = read_activity(ledger).last_run_at
    for last in instance.get_run_records(limit=1):
        run = last.dagster_run
        is_noted = noted and not noted < last.create_timestamp <= now()
        if run.is_failure and run.job_code_origin and not is_from_cli(run) and not is_noted:
            record_run(home, run.job_name, "Its process ended before it did.")
    return False
