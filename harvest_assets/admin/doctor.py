"""What Harvest sees of each agent and of its own parts, and what to do about anything that is wrong."""

import os
import re
import shutil
import sqlite3
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import timedelta
from importlib.metadata import version
from pathlib import Path
from typing import Literal

from harvest_assets.admin.daemon.process import running_daemon
from harvest_assets.admin.daemon.service import installed_service
from harvest_assets.curate.similarity import models_present
from harvest_assets.ingest.archive_damage import note_damage
from harvest_assets.ingest.calendar import check_clock
from harvest_assets.ingest.file_identity import is_read_under
from harvest_assets.ingest.manifest import generations_of
from harvest_assets.ingest.project_list import KnownSession, known_sessions
from harvest_assets.ingest.survey import agent_roots, present_roots, survey
from harvest_assets.pipeline.unattended import read_activity
from harvest_assets.sources.drift import (
    UNKNOWN_SHARE_LIMIT,
    PoorlyUnderstood,
    poorly_understood,
    silent_drift,
    unknown_shares,
)
from harvest_assets.sources.protocol import Source
from harvest_assets.sources.registry import installed_sources
from harvest_assets.store import lake
from harvest_assets.store.clock import now, stamp
from harvest_assets.store.config_file import check_values, misspelt, unknown_keys
from harvest_assets.store.errors import HarvestError
from harvest_assets.store.home import Home
from harvest_assets.store.ledger import Ledger, open_ledger, transaction
from harvest_assets.store.ledger_check import find_damage
from harvest_assets.store.ledger_damage import RESTORE_ADVICE, is_out_of_reach
from harvest_assets.store.lineage import fetch, read_lineage
from harvest_assets.store.phrases import counted
from harvest_assets.store.state import Key
from harvest_assets.store.tracking import Tracking
from harvest_assets.store.unfinished import FORGETTING, RESTORING, cut_off
from harvest_assets.store.upkeep import drop_damaged

_EXAMINED_AT = Key("examined_at", str)
# One line of the doctor's report.


@dataclass(frozen=True)
class Check:
    level: Literal["ok", "advice", "problem"]  # A problem is something broken now; advice is the user's to weigh.
    subject: str
    text: str
    remedy: str | None = None


# Per agent: where Harvest looked, what it found, and how much of that it understood.

_SOON = timedelta(days=7)
_NAMED_FILES = 5
_FILE_REMEDY = "Make it readable UTF-8 JSON, or move it away. If the agent wrote it so: harvest doctor --report"
_DRIFT_REMEDY = "Upgrade Harvest: a mended reader rebuilds its days. If it persists, send in: harvest doctor --report"
_KEEP_REMEDY = (
    "To keep them, track their projects (see: harvest projects), then: harvest run. "
    "Copy any that are not understood, and import the copies once Harvest reads them."
)

_FILES = """
SELECT path, identity ->> 'session_id' AS session_id, coalesce(scan ->> 'strays', 0) AS strays, problem
FROM files WHERE agent = ? ORDER BY path
"""
_EXPIRING = """
SELECT count(*), count(*) FILTER (WHERE NOT archived) FROM files
WHERE agent = ?1 AND substr(path, 1, length(?2)) = ?2 AND excerpt = '' AND mtime_ns / 1e9 < ?3
  AND (identity NOT NULL OR (shape NOT NULL AND scan IS NULL))
"""
_MINED = """
SELECT agent, list(DISTINCT agent_version ORDER BY agent_version) FILTER (agent_version IS NOT NULL) AS versions,
       count(*) FILTER (human_turns = 0 AND NOT subagent) AS silent
FROM sessions GROUP BY agent
"""


@dataclass
class AgentReport:
    agent: str
    reader_version: int
    looked_in: dict[str, bool]  # Each folder, and whether it exists.
    files: int = 0
    tracked_files: int = 0  # A shared file is tracked if any session in it is.
    untracked_files: int = 0
    files_without_session: int = 0
    unreadable_files: dict[str, str] = field(default_factory=dict)
    stray_lines: int = 0  # Of shared files: not understood, and of no session.
    unresolved_sessions: int = 0
    versions: list[str] = field(default_factory=list)  # This and the next two come from the mined sessions.
    unknown_share: float = 0
    sessions_without_human_turn: int = 0
    deleted_within_week: int = 0
    deleted_within_week_unarchived: int = 0


def examine_agents(home: Home) -> tuple[list[AgentReport], list[Check]]:
    with open_ledger(home) as ledger:
        sessions, tracking = known_sessions(home, ledger), Tracking(ledger)
        reports = [_on_disk(ledger, source, tracking, sessions) for source in installed_sources().values()]
    with read_lineage(home) as db:
        mined, shares, drifts = {row["agent"]: row for row in fetch(db, _MINED)}, unknown_shares(db), silent_drift(db)
        files = poorly_understood(db)
    for report in reports:
        if row := mined.get(report.agent):
            report.versions, report.sessions_without_human_turn = row["versions"] or [], row["silent"]
        report.unknown_share = shares.get(report.agent, 0)
    findings = [finding for report in reports for finding in _findings(report, tracking)]
    findings += [finding for report in reports for finding in _lost_records(report, files)]
    findings += [
        Check(
            "problem", drift.agent, f"Its format may have changed: {drift.sign} ({drift.source_path}).", _DRIFT_REMEDY
        )
        for drift in drifts
    ]
    if not tracking:
        findings.append(
            Check("advice", "tracking", "Nothing is tracked.", "Run: harvest track PATH, or harvest track --all")
        )
    return reports, findings


def _on_disk(ledger: Ledger, source: Source, tracking: Tracking, sessions: list[KnownSession]) -> AgentReport:
    roots, present = agent_roots(source, tracking), present_roots(source, tracking)
    report = AgentReport(source.name, source.version, {str(root): root in present for root in roots})
    own = [session for session in sessions if session.agent == source.name]
    tracked_sessions = {session.session_id for session in own if session.tracked}
    rows = ledger.execute(_FILES, (source.name,)).fetchall()
    with_session = {row["path"] for row in rows if row["session_id"]}
    report.files = len({row["path"] for row in rows})
    report.tracked_files = len({row["path"] for row in rows if row["session_id"] in tracked_sessions})
    report.untracked_files = len(with_session) - report.tracked_files
    report.files_without_session = report.files - len(with_session)
    report.unreadable_files = {row["path"]: row["problem"] for row in rows if row["problem"]}
    report.stray_lines = sum(row["strays"] for row in rows)
    report.unresolved_sessions = sum(session.project is None for session in own)
    for root in present:
        expiring, unarchived = _expiring(ledger, source, root)
        report.deleted_within_week += expiring
        report.deleted_within_week_unarchived += unarchived
    return report


def _expiring(ledger: Ledger, source: Source, root: Path) -> tuple[int, int]:
    if (retention := source.retention(root)) is None:
        return 0, 0
    modified_before = (now() + _SOON).timestamp() - retention.total_seconds()
    return tuple(ledger.execute(_EXPIRING, (source.name, f"{root}{os.sep}", modified_before)).fetchone())


def _lost_records(report: AgentReport, files: list[PoorlyUnderstood]) -> Iterator[Check]:
    if own := [str(file) for file in files if file.agent == report.agent]:
        more = f"; and {len(own) - _NAMED_FILES} more" if own[_NAMED_FILES:] else ""
        text = f"Words or tool calls may be lost in {'; '.join(own[:_NAMED_FILES])}{more}."
        if report.unknown_share > UNKNOWN_SHARE_LIMIT:
            text = f"{report.unknown_share:.1%} of its records are not understood. {text}"
            yield Check("problem", report.agent, text, _DRIFT_REMEDY)
        else:  # One odd file must not fail the doctor for ever.
            yield Check("advice", report.agent, text, _DRIFT_REMEDY)


def _findings(report: AgentReport, tracking: Tracking) -> Iterator[Check]:
    agent, unreadable = report.agent, list(report.unreadable_files.items())
    is_read = is_read_under(installed_sources()[agent], tracking)
    if unreadable:
        named = "; ".join(f"{path} ({problem})" for path, problem in unreadable[:_NAMED_FILES])
        more = f"; and {len(unreadable) - _NAMED_FILES} more, listed by --json" if unreadable[_NAMED_FILES:] else ""
        yield Check("problem" if is_read else "advice", agent, f"Could not read {named}{more}.", _FILE_REMEDY)
    if at_risk := report.deleted_within_week_unarchived:
        text = f"Within a week it will delete {counted(at_risk, 'transcript')} that Harvest has not archived."
        yield Check("advice", agent, text, _KEEP_REMEDY)
    if report.unresolved_sessions:
        text = f"No project is known for {counted(report.unresolved_sessions, 'session')}."
        yield Check("advice", agent, text, "Run: harvest assign")


# What was not understood, for a bug report: field names and types, with no content and no path.

_IN_TRANSCRIPTS = """
SELECT r.agent, reason, shape, count(*) AS count, list(DISTINCT agent_version ORDER BY agent_version) AS agent_versions
FROM skipped_records r LEFT JOIN sessions USING (session_id) WHERE problem != 'unreadable' GROUP BY ALL
"""
_IN_OTHER_FILES = """
SELECT agent, 'files with lines of no session' AS reason, coalesce(shape, scan ->> 'stray_shape') AS found, count(*)
FROM files WHERE found NOT NULL GROUP BY agent, found
"""
_VERSION = re.compile(r"\d[\w.+-]{0,30}")


@dataclass(frozen=True)
class Shape:
    agent: str
    reason: str
    shape: str
    count: int
    agent_versions: list[str]


@dataclass(frozen=True)
class BugReport:
    harvest_version: str
    reader_versions: dict[str, int]
    shapes: list[Shape]


def bug_report(home: Home) -> BugReport:
    with open_ledger(home) as ledger:
        survey(ledger, untracked_agents=True)
        shapes = [Shape(agent, why, shape, count, []) for agent, why, shape, count in ledger.execute(_IN_OTHER_FILES)]
    with read_lineage(home) as db:
        for row in fetch(db, _IN_TRANSCRIPTS):
            versions = [text for text in row["agent_versions"] if text and _VERSION.fullmatch(text)]
            shapes.append(Shape(row["agent"], row["reason"], row["shape"], row["count"], versions))
    readers = {name: source.version for name, source in installed_sources().items()}
    return BugReport(
        version("harvest"), readers, sorted(shapes, key=lambda found: (found.agent, -found.count, found.shape))
    )


# The store, the settings, the models, the disk and the daemon.

_LEAST_FREE_BYTES = 500 * 10**6  # The models alone take over 300 MB.
_OUT_OF_REACH = "That is no sign of damage. Check its disk and permissions. `harvest backup FOLDER` still works."
_MEND = "`harvest run` makes them again from tracked files of the agents. Otherwise copy them out of a backup."


def examine_store(home: Home) -> Iterator[Check]:
    yield _settings(home)
    try:
        check_clock()
    except HarvestError as error:
        yield Check("problem", "clock", str(error))
    try:
        with open_ledger(home) as ledger:
            yield _store(home, ledger)
    except HarvestError as error:
        yield Check("problem", "store", "It cannot be opened.", str(error))
    except (sqlite3.DatabaseError, OSError, UnicodeDecodeError) as error:
        if isinstance(error, OSError) or is_out_of_reach(error):
            yield Check("problem", "store", f"It cannot be used just now ({error}).", _OUT_OF_REACH)
        else:
            yield Check("problem", "store", f"{home.ledger} cannot be read ({error}).", RESTORE_ADVICE)


def examine_disk(home: Home) -> Iterator[Check]:
    if home.root.is_dir():
        yield _disk(home)


def examine_machine(home: Home, store_is_usable: bool) -> Iterator[Check]:
    yield _models()
    if store_is_usable and (mistakes := misspelt(home)):
        yield Check("problem", "settings", mistakes, "See: harvest config list")
    if store_is_usable:
        yield _daemon(home)


def _settings(home: Home) -> Check:
    try:
        check_values(home)
        unknown = unknown_keys(home)
    except HarvestError as error:
        return Check("problem", "settings", "They cannot be read.", str(error))
    if unknown and not misspelt(home):
        return Check("advice", "settings", f"Nothing reads {', '.join(unknown)}.", "See: harvest config list")
    return Check("ok", "settings", "Valid.")


def _store(home: Home, ledger: Ledger) -> Check:
    if verdict := find_damage(ledger):
        return Check("problem", "store", f"{home.ledger} is damaged ({verdict}).", RESTORE_ADVICE)
    if reason := cut_off(home, FORGETTING) or cut_off(home, RESTORING):
        return Check("problem", "store", reason)
    with transaction(ledger):  # Fails where the ledger can only be read.
        _EXAMINED_AT.set(ledger, stamp())
    if damaged := note_damage(home, ledger, read_all=True):
        text = f"The archive has {counted(len(damaged), 'file')} damaged or missing, such as {damaged[0].path(home)}."
        return Check("problem", "store", text, _MEND)
    drop_damaged(home)
    if not lake.read_listing(home, lake.PUBLISHED).is_whole(home):
        return Check("problem", "store", "A file of the lake is damaged or missing.", "To rebuild it: harvest run")
    return Check("ok", "store", f"{home.root} holds {counted(len(generations_of(ledger)), 'transcript')}.")


def _models() -> Check:
    if models_present():
        return Check("ok", "models", "Both local models are downloaded.")
    remedy = "The first run that compares lessons downloads them. Offline, point HF_HOME at a cache that has them."
    return Check("advice", "models", "The local models are not downloaded yet.", remedy)


def _disk(home: Home) -> Check:
    if not os.access(home.root, os.W_OK):
        return Check(
            "problem", "disk", f"{home.root} is read-only.", "Mend that, or back it up and restore it elsewhere."
        )
    free = shutil.disk_usage(home.root).free
    if free < _LEAST_FREE_BYTES:
        return Check("problem", "disk", f"Only {free / 1e6:,.0f} MB is free.", "Free some space, or move HARVEST_HOME.")
    return Check("ok", "disk", f"{free / 1e9:,.1f} GB is free.")


def _daemon(home: Home) -> Check:
    with open_ledger(home) as ledger:
        activity = read_activity(ledger)
    running, installed = running_daemon(home), installed_service(home)
    if activity.failed_in_a_row and (running or installed):
        text = f"Its last {counted(activity.failed_in_a_row, 'run')} failed: {activity.last_error}"
        return Check("problem", "daemon", text, "See: harvest daemon logs")
    if running:
        return Check("ok", "daemon", f"Running, as process {running.pid}.")
    if installed and installed.every_seconds:
        return Check("ok", "daemon", f"A timer runs Harvest every {installed.every_seconds} s.")
    if installed:
        return Check("problem", "daemon", "It is installed, but not running.", "Run: harvest daemon start")
    return Check(
        "advice", "daemon", "Not running, so nothing is read until you run Harvest.", "Run: harvest daemon install"
    )


@dataclass(frozen=True)
class Diagnosis:
    healthy: bool  # No finding is a problem. Advice does not count.
    agents: list[AgentReport]
    findings: list[Check]


def diagnose(home: Home) -> Diagnosis:
    store, agents = list(examine_store(home)), list[AgentReport]()
    store_is_usable = not any(finding.level == "problem" for finding in store)
    findings = [*examine_disk(home), *store]  # A full disk explains what follows.
    findings += examine_machine(home, store_is_usable)
    if store_is_usable:
        agents, of_agents = examine_agents(home)
        findings += of_agents
    return Diagnosis(not any(finding.level == "problem" for finding in findings), agents, findings)
