"""The lines that end a run: what was read, what was skipped and why, what was found, and what to do next."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from harvest_assets.admin import overview
from harvest_assets.cli.output import megabytes, show, show_json
from harvest_assets.cli.running import do_pending_work
from harvest_assets.pipeline.features import FEATURES, waiting_features
from harvest_assets.pipeline.pending import History
from harvest_assets.store import lake
from harvest_assets.store.home import Home
from harvest_assets.store.ledger import open_ledger
from harvest_assets.store.lifecycle import Waiting
from harvest_assets.store.phrases import counted
from harvest_assets.store.tracking import Tracking

_LISTED = 5


@dataclass(frozen=True)
class RunReport:
    tracking: bool
    files_read: int
    transcripts_mined: int
    days: list[str]
    unreadable_files: list[dict[str, str]]
    archived: overview.Archived
    mined: overview.Mined | None  # None when there was nothing to do.
    failed_checks: list[str]  # Those that only warn. One that blocks fails the command.
    warnings: list[str]
    waiting: list[str]
    advice: list[str]


def run_and_report(
    home: Home, history: History | None, as_json: bool, asked: Sequence[Waiting] = (), **scope: object
) -> None:
    before = lake.read_listing(home, lake.PUBLISHED).fingerprints
    outcome = do_pending_work(home, history, asked, **scope)
    after = lake.read_listing(home, lake.PUBLISHED).fingerprints if outcome.done else before
    redone = {key for key, fingerprint in after.items() if before.get(key) != fingerprint} - {lake.ALL_DAYS}
    with open_ledger(home) as ledger:
        waiting = waiting_features(home, ledger) if outcome.done else outcome.done.waiting
        report = RunReport(
            bool(Tracking(ledger)),
            len(outcome.done.files),
            len(redone),
            outcome.done.days,
            overview.unreadable_files(ledger),
            overview.archived(ledger),
            overview.mined(home, redone) if outcome.done else None,
            list(outcome.failed_checks),
            outcome.warnings,
            [item.reason for item in waiting],
            [line for feature in FEATURES if outcome.done for line in feature.advice(home, ledger)],
        )
    if as_json:
        show_json(report)
    else:
        show("\n".join(_lines(report)))


def skipped_lines(unreadable_files: list[dict[str, str]], skipped: list[dict[str, Any]]) -> Iterator[str]:
    for file in unreadable_files[:_LISTED]:
        yield f"Could not read {file['path']}: {file['problem']}."
    if unreadable_files[_LISTED:]:
        yield f"Could not read {counted(len(unreadable_files) - _LISTED, 'more file')}. See: harvest status --json"
    for group in skipped[:_LISTED]:
        place = f"{'first at ' if group['records'] > 1 else ''}{group['path']}:{group['line']}"
        yield f"Skipped {counted(group['records'], 'record')} ({group['reason']}): {place}"
    if rest := sum(group["records"] for group in skipped[_LISTED:]):
        yield f"Skipped {counted(rest, 'more record')}. See: harvest sql 'from skipped_records'"


def found_line(mined: overview.Mined) -> str:
    return (
        f"{counted(mined.sessions, 'session')} with {counted(mined.human_turns, 'prompt')} gave "
        f"{counted(mined.candidates, 'candidate')}: {counted(mined.promoted, 'lesson')} promoted, "
        f"{mined.to_review:,} to review."
    )


def older_history_line(archived: overview.Archived) -> str:
    older = f"{counted(archived.unmined_sessions, 'older session')} ({megabytes(archived.unmined_bytes)})"
    return f"Archived but not mined: {older}. To add them: harvest backfill"


def _lines(report: RunReport) -> Iterator[str]:
    mined = report.mined
    if report.files_read or report.transcripts_mined:
        read, done = counted(report.files_read, "new or changed file"), counted(report.transcripts_mined, "transcript")
        yield f"Read {read}, and mined {done} of {counted(len(report.days), 'day')}."
    elif not report.tracking:
        yield "Nothing is tracked, so nothing was read. Run: harvest track PATH, or harvest track --all"
    elif not report.archived.transcripts:
        yield "No transcript of a tracked project was found. See: harvest projects"
    else:
        yield "No new transcripts."
    yield from skipped_lines(report.unreadable_files, mined.skipped if mined else [])
    if mined and mined.sessions:
        yield f"In all, {found_line(mined)}"
    yield from report.warnings
    if report.archived.unmined_sessions:
        yield older_history_line(report.archived)
    yield from (f"Waiting: {reason}" for reason in report.waiting)
    yield from report.advice
    if mined and (mined.to_review or mined.promoted):
        yield f"Next: harvest {'review' if mined.to_review else 'lessons'}"
