"""Holding the instruction files against the history, and going through what was found."""

import shlex
import sys

import click

from harvest_assets.cli.options import chosen_own_project, chosen_project, confidence_option, project_option
from harvest_assets.cli.output import json_option, note, progress_bar, show, show_json
from harvest_assets.store.home import Home
from harvest_assets.store.phrases import counted, plain


@click.command("audit")
@project_option
@click.option("--report", "only_report", is_flag=True, help="Only report, as without a terminal.")
@json_option
@click.pass_obj
def audit_command(home: Home, project: str | None, only_report: bool, as_json: bool) -> None:
    """Hold this repository's CLAUDE.md against its history: what is missing, ignored or outdated.

    It asks to track the project, and mines it. Then one key accepts, rewords or rejects each finding, and you see
    the diff before anything is written. Without a terminal, or with --json, it asks nothing and changes no file.
    """
    from harvest_assets.cli.model_offer import offer_installed_agent, show_best_route
    from harvest_assets.cli.reviewing import Dialogue, show_summary
    from harvest_assets.curate.audit.report import audit
    from harvest_assets.deliver.sweep import withdraw_removed

    folder = project or "."
    asking = not (as_json or only_report) and sys.stdin.isatty() and sys.stdout.isatty()
    if tracked := _is_tracked(home, chosen_own_project(home, folder), asking):
        _mine(home)
    project = chosen_project(home, folder) or folder  # Mining may have joined it with another.
    if tracked and asking:
        offer_installed_agent(home, project)
    with progress_bar():
        withdraw_removed(home, project)
        report = audit(home, folder)
    if as_json:
        show_json([finding.as_row() for finding in report.findings])
        for remark in report.remarks:
            note(remark)
        return
    show_summary(report)
    dialogue = Dialogue(home, report.findings, project, folder)
    if asking:
        dialogue.run()
    elif report.findings:
        dialogue.show()
        show("\nNothing was changed. To go through these, run `harvest audit` in a terminal.")
    show_best_route(home, project)


def _is_tracked(home: Home, project: str, asking: bool) -> bool:
    from pathlib import Path

    from harvest_assets.ingest.project_list import known_sessions
    from harvest_assets.store.errors import HarvestError
    from harvest_assets.store.ledger import open_ledger
    from harvest_assets.store.tracking import Tracking, track

    with open_ledger(home) as ledger:
        tracked = Tracking(ledger).rule_for(None, project) is not None
        if tracked and Path(project).is_dir():
            return True
        sessions = sum(session.project == project for session in known_sessions(home, ledger))
        if not sessions and not Path(project).is_dir():
            raise HarvestError(f"{project} is no folder, and no session was held there. See: harvest projects")
        if tracked:
            return True
        question = f"Track {project}, and read its {counted(sessions, 'session')}? Nothing leaves this machine."
        if not sessions:
            note(f"No agent's session in {project} was found. See: harvest projects")
        elif asking and click.confirm(plain(question), default=True):
            track(ledger, project)
            return True
        else:
            note(f"Its sessions are not read until you track it: harvest track {shlex.quote(project)}")
    return False


def _mine(home: Home) -> None:
    from harvest_assets.cli.running import do_pending_work
    from harvest_assets.models.hub import NLI, without_download
    from harvest_assets.pipeline.pending import History

    with without_download(NLI):
        outcome = do_pending_work(home, History(), paid=False)
    for warning in outcome.warnings:
        note(warning)


@click.command("review")
@project_option
@confidence_option
@click.option("--stale", is_flag=True, help="Include lessons that the project went on without.")
@click.option("--limit", type=click.IntRange(min=1), default=10, show_default=True, help="How many to show.")
@json_option
@click.pass_obj
def review_command(home: Home, project: str | None, confidence: str, stale: bool, limit: int, as_json: bool) -> None:
    """Go through the lessons that wait: one key adds, rewords, joins or rejects each.

    Those that you add are promoted, and offered as a diff to the project's instruction file.
    Without a terminal it prints them and asks nothing.
    """
    from harvest_assets.cli.reviewing import Dialogue
    from harvest_assets.curate.audit.report import finding_of
    from harvest_assets.curate.review import next_to_review

    folder, project = project or ".", chosen_project(home, project)
    cards = next_to_review(home, project, limit, confidence, stale=stale)
    if as_json:
        show_json(cards)
        return
    dialogue = Dialogue(home, [finding_of(home, card.learning) for card in cards], project, folder)
    if sys.stdin.isatty() and sys.stdout.isatty():
        dialogue.run()
    elif cards:
        dialogue.show()
        note("\nTo decide: harvest promote ID, harvest edit ID TEXT, or harvest reject ID")
    show(("\n" if cards else "") + _what_is_left(home, project, confidence, stale))


def _what_is_left(home: Home, project: str | None, confidence: str, stale: bool) -> str:
    from harvest_assets.curate.review import waiting_lessons
    from harvest_assets.store.lineage import read_lineage

    with read_lineage(home) as db:
        chosen, with_stale = (len(waiting_lessons(db, project, confidence, old)) for old in (stale, True))
        doubtful = len(waiting_lessons(db, project, "low", stale)) - chosen
    hidden = {"stale (--stale)": with_stale - chosen, "of lower confidence (--confidence low)": doubtful}
    rest = ", ".join(f"{count:,} {label}" for label, count in hidden.items() if count)
    waiting = f"Waiting for review: {chosen:,}." if chosen else "Nothing waits for review."
    return f"{waiting} Left out: {rest}." if rest else waiting
