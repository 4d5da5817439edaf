"""Per agent: where Harvest looked, what it found, and how much of that it understood."""

import os
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import timedelta
from pathlib import Path

from harvest_assets.admin.doctor.findings import Finding
from harvest_assets.ingest.consent import is_read_under
from harvest_assets.ingest.project_list import KnownSession, known_sessions
from harvest_assets.ingest.survey import agent_roots, present_roots
from harvest_assets.sources.drift import (
    UNKNOWN_SHARE_LIMIT,
    PoorlyUnderstood,
    poorly_understood,
    silent_drift,
    unknown_shares,
)
from harvest_assets.sources.protocol import Source
from harvest_assets.sources.registry import installed_sources
from harvest_assets.store.clock import now
from harvest_assets.store.home import Home
from harvest_assets.store.ledger import Ledger, open_ledger
from harvest_assets.store.lineage import fetch, read_lineage
from harvest_assets.store.phrases import counted
from harvest_assets.store.tracking import Tracking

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


def examine_agents(home: Home) -> tuple[list[AgentReport], list[Finding]]:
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
        Finding(
            "problem", drift.agent, f"Its format may have changed: {drift.sign} ({drift.source_path}).", _DRIFT_REMEDY
        )
        for drift in drifts
    ]
    if not tracking:
        findings.append(
            Finding("advice", "tracking", "Nothing is tracked.", "Run: harvest track PATH, or harvest track --all")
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


def _lost_records(report: AgentReport, files: list[PoorlyUnderstood]) -> Iterator[Finding]:
    if own := [str(file) for file in files if file.agent == report.agent]:
        more = f"; and {len(own) - _NAMED_FILES} more" if own[_NAMED_FILES:] else ""
        text = f"Words or tool calls may be lost in {'; '.join(own[:_NAMED_FILES])}{more}."
        if report.unknown_share > UNKNOWN_SHARE_LIMIT:
            text = f"{report.unknown_share:.1%} of its records are not understood. {text}"
            yield Finding("problem", report.agent, text, _DRIFT_REMEDY)
        else:  # One odd file must not fail the doctor for ever.
            yield Finding("advice", report.agent, text, _DRIFT_REMEDY)


def _findings(report: AgentReport, tracking: Tracking) -> Iterator[Finding]:
    agent, unreadable = report.agent, list(report.unreadable_files.items())
    is_read = is_read_under(installed_sources()[agent], tracking)
    if unreadable:
        named = "; ".join(f"{path} ({problem})" for path, problem in unreadable[:_NAMED_FILES])
        more = f"; and {len(unreadable) - _NAMED_FILES} more, listed by --json" if unreadable[_NAMED_FILES:] else ""
        yield Finding("problem" if is_read else "advice", agent, f"Could not read {named}{more}.", _FILE_REMEDY)
    if at_risk := report.deleted_within_week_unarchived:
        text = f"Within a week it will delete {counted(at_risk, 'transcript')} that Harvest has not archived."
        yield Finding("advice", agent, text, _KEEP_REMEDY)
    if report.unresolved_sessions:
        text = f"No project is known for {counted(report.unresolved_sessions, 'session')}."
        yield Finding("advice", agent, text, "Run: harvest assign")
