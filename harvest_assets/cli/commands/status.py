"""Reporting on the store and on what Harvest sees."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import click

from harvest_assets.cli.output import json_option, megabytes, note, progress_bar, show, show_json
from harvest_assets.store.home import Home
from harvest_assets.store.phrases import counted

if TYPE_CHECKING:
    from harvest_assets.admin.doctor import AgentReport, BugReport, Diagnosis


@click.command("status")
@json_option
@click.pass_obj
def status_command(home: Home, as_json: bool) -> None:
    """Show what is tracked, what was found, and what is waiting."""
    from harvest_assets.admin import overview
    from harvest_assets.cli.run_report import found_line, older_history_line, skipped_lines
    from harvest_assets.pipeline.pending import pending_work
    from harvest_assets.store.config_file import unknown_keys
    from harvest_assets.store.ledger import open_ledger
    from harvest_assets.store.tracking import Tracking

    pending, mined = pending_work(home), overview.mined(home)
    with open_ledger(home) as ledger:
        rules = Tracking(ledger).rules
        archived, unreadable = overview.archived(ledger), overview.unreadable_files(ledger)
    for key in unknown_keys(home):
        note(f"{home.config} sets {key}, which is not a setting.")
    if as_json:
        show_json(
            {
                "store": home.root,
                "tracked": [{"path": r.path or None, "agent": r.agent or None, "included": r.included} for r in rules],
                "archived": archived,
                "mined": mined,
                "unreadable_files": unreadable,
                "pending": {"files": len(pending.files), "days": pending.days, "waiting": pending.waiting},
            }
        )
        return
    tracked = [(r.path or "every project") + (f" ({r.agent})" if r.agent else "") for r in rules if r.included]
    show(f"Store: {home.root}")
    show(f"Tracked: {', '.join(tracked) or 'nothing yet. Run: harvest track PATH, or harvest track --all'}")
    stored = f"{megabytes(archived.bytes)} kept as {megabytes(archived.stored_bytes)}"
    show(f"Archive: {counted(archived.transcripts, 'transcript')}, {stored}")
    show(f"Mined: {found_line(mined)}")
    if mined.unresolved_sessions:
        show(f"Without a project: {counted(mined.unresolved_sessions, 'session')}. See: harvest sessions --unresolved")
    for line in skipped_lines(unreadable, mined.skipped):
        show(line)
    if archived.unmined_sessions:
        show(older_history_line(archived))
    if pending.files or pending.days:
        work = f"{counted(len(pending.files), 'new or changed file')}, {counted(len(pending.days), 'day')}"
        show(f"Pending: {work}. Run: harvest run")
    for item in pending.waiting:
        show(f"Waiting: {item.reason}")


@click.command("doctor")
@click.option("--report", is_flag=True, help="Print the shapes of unknown records, with no content, for a bug report.")
@json_option
@click.pass_obj
def doctor_command(home: Home, report: bool, as_json: bool) -> None:
    """Check what is read of each agent, and the store, models, disk and daemon.

    It exits with 1 if there is a problem. Advice alone does not count as one.
    """
    from harvest_assets.admin.doctor import bug_report, diagnose

    if report:
        shapes = bug_report(home)
        show_json(shapes) if as_json else show("\n".join(_report_lines(shapes)))
        return
    with progress_bar():
        diagnosis = diagnose(home)
    show_json(diagnosis) if as_json else show("\n".join(_diagnosis_lines(diagnosis)))
    if not diagnosis.healthy:
        raise SystemExit(1)


def _diagnosis_lines(diagnosis: "Diagnosis") -> Iterator[str]:
    for agent in diagnosis.agents:
        yield agent.agent
        yield from (f"  {line}" for line in _agent_lines(agent))
    yield ""
    for level in ("ok", "advice", "problem"):
        for finding in diagnosis.findings:
            if finding.level == level:
                yield f"{level:<8} {finding.subject}: {finding.text}"
                yield from [f"{'':<8} {finding.remedy}"] if finding.remedy else ()


def _agent_lines(agent: "AgentReport") -> Iterator[str]:
    for folder, exists in agent.looked_in.items():
        yield f"Looked in {folder}{'' if exists else ' (not there)'}"
    if not agent.files and not agent.versions:
        return
    yield (
        f"{counted(agent.files, 'file')}: {agent.tracked_files:,} tracked, {agent.untracked_files:,} untracked, "
        f"{agent.files_without_session:,} with no session"
    )
    yield f"Versions seen: {', '.join(agent.versions) or 'none recorded'}"
    strays = f", and {counted(agent.stray_lines, 'line')} of no session" if agent.stray_lines else ""
    yield f"Records not understood: {agent.unknown_share:.1%}{strays}"
    yield f"Sessions with no human turn: {agent.sessions_without_human_turn:,}"
    at_risk = agent.deleted_within_week_unarchived
    yield f"To be deleted within a week: {agent.deleted_within_week:,} ({at_risk:,} not archived)"


def _report_lines(report: "BugReport") -> Iterator[str]:
    readers = ", ".join(f"{name} {version}" for name, version in report.reader_versions.items())
    yield f"Harvest {report.harvest_version}; readers: {readers}"
    for found in report.shapes:
        yield f"{' '.join([found.agent, *found.agent_versions])}: {found.reason} ({found.count:,})\n  {found.shape}"
    if not report.shapes:
        yield "Every record was understood."
