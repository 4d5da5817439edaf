"""Findings and the audit's report, as the terminal shows them."""

import shutil
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import click

from harvest_assets.cli.lesson_text import day, say
from harvest_assets.cli.output import one_line, show
from harvest_assets.curate.audit.findings import RECURS, AuditFinding, Kind
from harvest_assets.curate.audit.report import Report
from harvest_assets.curate.impact import backtest_in_words
from harvest_assets.curate.review import Card
from harvest_assets.curate.scope import scope_name
from harvest_assets.curate.statements import Statement
from harvest_assets.deliver.agents import AGENT_NAMES
from harvest_assets.store.phrases import counted

INDENT = "  "
_QUOTE_WIDTH = 200
_LINE_WIDTH = 400
_COLOURS: dict[Kind, str] = {"missing": "green", "ignored": "yellow", "outdated": "red"}


def show_summary(report: Report) -> None:
    kinds = Counter(finding.finding for finding in report.findings)
    say(f"{_short(Path(report.project), None)}: {counted(sum(report.sessions.values()), 'session')}", bold=True)
    for file in report.files:
        when = "" if file.loaded_by else ", not loaded at the start"
        say(f"{_short(file.path, report.project)}: {counted(file.tokens, 'token')}{when}", INDENT)
    costs = [
        f"{tokens:,} tokens in every session of {AGENT_NAMES.get(agent, agent)}"
        for agent, tokens in report.tokens_per_session.items()
    ]
    say(f"The instructions cost about {', and '.join(costs)}." if report.files else "There is no instruction file.")
    for remark in report.remarks:
        say(remark, dim=True)
    found = ", ".join(f"{kinds[kind]:,} {kind}" for kind in _COLOURS)
    nothing = "Nothing is missing, ignored or outdated." if report.sessions else "No line is outdated."
    say(f"Found: {found}." if kinds else nothing)


def show_overview(findings: Sequence[AuditFinding]) -> None:
    """One line each."""
    width = min(shutil.get_terminal_size().columns, 120)
    for number, finding in enumerate(findings, 1):
        count = counted(finding.sessions, "session") if finding.sessions else ""
        kind = click.style(f"{finding.finding:8}", fg=_COLOURS[finding.finding])
        click.echo(f"{number:3}  {kind} {count:>12}  {one_line(finding.text, max(width - 29, 30))}")


def show_card(finding: AuditFinding, card: Card | None, heading: str, project: str | None) -> None:
    """`project` is the one under audit, which need not be named."""
    lesson, line = finding.lesson, finding.statement
    is_missing = finding.finding == "missing"
    show()
    label = f"{heading} {finding.finding.upper()}  "
    say(f"{finding.why}{' Add it?' * is_missing}", label)
    say(finding.text if is_missing else one_line(finding.text, _LINE_WIDTH), INDENT, bold=True)
    said_once = card if card and finding.sessions < RECURS else None
    if said_once and said_once.candidate and said_once.candidate["context"]:
        say(one_line(said_once.candidate["context"], _QUOTE_WIDTH), f"{INDENT}before: ", dim=True)
    for seen in finding.quotes:
        say(
            f"{'the opposite: ' * seen.reverses}“{one_line(seen.quote, _QUOTE_WIDTH)}”",
            f"{INDENT}{day(seen.ts)} {seen.who:5} ",
        )
    if finding.proposal is not None:
        say(finding.proposal or "remove the line", f"{INDENT}{'becomes' if finding.proposal else 'proposed'}: ")
    if near := finding.nearby:
        label = "against" if near.relation == "opposes" else "near it"
        say(f"{one_line(near.statement.text, _QUOTE_WIDTH)} ({_place(near.statement, project)})", f"{INDENT}{label}: ")
    if lesson and not is_missing:
        say(lesson["text"], f"{INDENT}lesson: ")
    for rival in card.rivals if card else ():
        dates = " to ".join(dict.fromkeys(day(rival[end]) for end in ("first_seen", "last_seen")))
        say(f"{rival['text']} ({rival['status']}, said {dates})", f"{INDENT}against: ")
    if is_missing and lesson:
        if lesson["also_in"]:
            say(", ".join(lesson["also_in"]), f"{INDENT}also in: ")
        if not lesson["standalone"]:
            say("These words may not be clear without their context. Reword them first.", INDENT, dim=True)
    places = [
        _place(line, project) if line else None,
        lesson["learning_id"] if lesson else None,
        backtest_in_words(said_once.backtest) if said_once and said_once.backtest else None,
        "promoted" if lesson and lesson["status"] == "promoted" else None,
        scope_name(lesson["project"]) if lesson and lesson["project"] != project else None,
    ]
    say(" · ".join(filter(None, places)), INDENT, dim=True)


def _place(line: Statement, project: str | None) -> str:
    return f"{_short(line.path, project)}:{line.line}"


def _short(path: Path, project: str | None) -> str:
    if project and path.is_relative_to(project):
        return str(path.relative_to(project))
    return f"~/{path.relative_to(Path.home())}" if Path.home() in path.parents else str(path)
