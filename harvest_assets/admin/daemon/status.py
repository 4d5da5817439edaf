"""The daemon in figures, for `daemon status` and `doctor`."""

from dataclasses import dataclass, field

from harvest_assets.admin import overview
from harvest_assets.admin.daemon.process import running_daemon
from harvest_assets.admin.daemon.service import Installed, installed_service
from harvest_assets.ingest.file_identity import is_read_under
from harvest_assets.ingest.survey import present_roots
from harvest_assets.pipeline.pending import pending_work
from harvest_assets.pipeline.unattended import Activity, read_activity
from harvest_assets.sources.registry import installed_sources
from harvest_assets.store.clock import now
from harvest_assets.store.errors import HarvestError
from harvest_assets.store.home import Home
from harvest_assets.store.ledger import open_ledger
from harvest_assets.store.tracking import Tracking


@dataclass(frozen=True)
class DaemonStatus:
    running: bool
    pid: int | None
    uptime_seconds: int | None
    installed: Installed | None
    watched_paths: list[str]
    files_processed: int  # This and the next two count the whole store.
    candidates_found: int
    lessons_promoted: int
    activity: Activity
    waiting: list[str]
    switched_off: list[str] = field(default_factory=list)  # Only Dagster knows, so the command fills it in.


def daemon_status(home: Home) -> DaemonStatus:
    running, mined = running_daemon(home), overview.mined(home)
    with open_ledger(home) as ledger:
        tracking, archived, activity = Tracking(ledger), overview.archived(ledger), read_activity(ledger)
    sources = [source for source in installed_sources().values() if is_read_under(source, tracking)]
    return DaemonStatus(
        running is not None,
        running.pid if running else None,
        int((now() - running.started_at).total_seconds()) if running else None,
        installed_service(home),
        [str(root) for source in sources for root in present_roots(source, tracking)],
        archived.transcripts,
        mined.candidates,
        mined.promoted,
        activity,
        _waiting(home),
    )


def _waiting(home: Home) -> list[str]:
    try:
        pending = pending_work(home)
    except HarvestError as error:  # A bad setting, say: just when the status is wanted.
        return [str(error)]
    counts = {"new or changed files": len(pending.files), "days to mine": len(pending.days)}
    return [f"{what}: {count:,}" for what, count in counts.items() if count] + [item.reason for item in pending.waiting]
