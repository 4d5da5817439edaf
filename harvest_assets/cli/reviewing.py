"""Shows audit findings in the terminal, and holds the dialogue of `review` and of the audit's sweep."""

import os
import shutil
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import click

from harvest_assets.cli.changes import show_changes
from harvest_assets.cli.lesson_text import confirm_retiring, day, say, show_outcome
from harvest_assets.cli.output import note, one_line, show
from harvest_assets.cli.running import harvest
from harvest_assets.curate import decisions
from harvest_assets.curate.audit.findings import RECURS, AuditFinding, Kind
from harvest_assets.curate.audit.report import Report, closest_lessons, finding_of
from harvest_assets.curate.impact import backtest_in_words
from harvest_assets.curate.lesson_commands import commands_in
from harvest_assets.curate.review import Card, cards_of
from harvest_assets.curate.scope import is_unresolved, scope_name
from harvest_assets.curate.statements import Statement
from harvest_assets.deliver.agents import AGENT_NAMES
from harvest_assets.deliver.sweep import Sweep
from harvest_assets.store.errors import HarvestError
from harvest_assets.store.home import Home
from harvest_assets.store.lineage import Row, fetch, read_lineage
from harvest_assets.store.phrases import counted, plain

# Findings and the audit's report, as the terminal shows them.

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


_END_OF_INPUT = ("", "\x04")
_OPEN = "FROM learnings WHERE learning_id = $id AND status IN ('pending', 'promoted')"
_TO_JOIN = 9


class Dialogue:
    def __init__(self, home: Home, findings: Sequence[AuditFinding], project: str | None, folder: str = ".") -> None:
        self._home, self._findings, self._project = home, list(findings), project
        self._sweep = Sweep(home, folder)

    def show(self) -> None:
        """Every card, with no question."""
        with read_lineage(self._home) as db:
            lessons = [found.lesson for found in self._findings if found.lesson and found.finding == "missing"]
            cards = {card.learning["learning_id"]: card for card in cards_of(db, lessons)}
        for number, finding in enumerate(self._findings):
            card = cards.get(finding.lesson["learning_id"]) if finding.lesson else None
            show_card(finding, card, self._heading(number), self._project)

    def run(self) -> None:
        if self._findings:
            show()
            show_overview(self._findings)
            with suppress(KeyboardInterrupt):  # What was decided so far is still offered as a diff.
                all(self._ask_about(number) for number in range(len(self._findings)))
            self._write()

    def _heading(self, number: int) -> str:
        return f"{number + 1}/{len(self._findings)}"

    def _ask_about(self, number: int) -> bool:
        """Shows the card until it is dealt with. False when the person quits."""
        while current := self._current(number):
            finding, card = current
            show_card(finding, card, self._heading(number), self._project)
            if (key := _ask(_keys(finding, card))) in "sq":
                return key == "s"
            try:
                if self._act(key, finding, card):
                    break
            except (HarvestError, click.ClickException) as error:
                note(error)
            except click.Abort:
                note("Left as it was.")
        return True

    def _current(self, number: int) -> tuple[AuditFinding, Card | None] | None:
        """A lesson is read again when its turn comes, since an earlier decision may have changed or decided it."""
        finding = self._findings[number]
        if finding.finding != "missing" or not finding.lesson:
            return None if finding.statement in self._sweep.replacements else (finding, None)
        with read_lineage(self._home) as db:
            cards = cards_of(db, fetch(db, _OPEN, {"id": finding.lesson["learning_id"]}))
        if not cards or cards[0].learning["learning_id"] in self._sweep.additions:
            return None
        now = finding_of(self._home, cards[0].learning | {"known_in": None})
        return replace(now, nearby=finding.nearby), cards[0]

    def _act(self, key: str, finding: AuditFinding, card: Card | None) -> bool:
        """Whether that deals with the finding. Otherwise it is shown again."""
        rivals = card.rivals if card else []
        outcome, done = None, True
        if key in "yg" and finding.lesson and not card:  # Only a card shows a lesson's rivals.
            confirm_retiring(decisions.retired_by(self._home, finding.lesson["learning_id"]))
        match key:
            case "y":
                waiting = [rival["learning_id"] for rival in rivals if rival["status"] == "pending"]
                outcome = self._sweep.accept(finding, waiting)
            case "r":
                outcome = self._sweep.reject(finding)
            case "e":
                words = finding.statement.source if finding.statement else finding.text
                text = _reworded(words)
                outcome = self._sweep.reword(finding, text) if text else None
                done = bool(text) and not card
            case "g" if finding.lesson:
                self._guard(finding, finding.lesson)
            case "a" if card:
                outcome = decisions.promote(self._home, card.learning["learning_id"], user_scope=True)
            case "b" if card:
                for rival in rivals:
                    decisions.keep_both(self._home, card.learning["learning_id"], rival["learning_id"])
                done = False
            case "j" if card:
                outcome, done = self._join(card), False
        if outcome:
            show_outcome(outcome)
        return done

    def _join(self, card: Card) -> decisions.Outcome | None:
        others = closest_lessons(self._home, card.learning, _TO_JOIN)
        for number, (_, text) in enumerate(others, 1):
            say(one_line(text), f"{INDENT}{number}  ")
        answer = click.prompt("Join with which? (a number or an id; Enter for none)", "", show_default=False).strip()
        other = {str(number): key for number, (key, _) in enumerate(others, 1)}.get(answer, answer)
        return decisions.merge(self._home, card.learning["learning_id"], other) if other else None

    def _guard(self, finding: AuditFinding, lesson: Row) -> None:
        wrong, right = commands_in(finding.text) or commands_in(lesson["text"]) or ("", "")
        wrong, right = _typed("Stop the command: ", wrong), _typed("Name in its place: ", right)
        if not (wrong and right):
            raise click.Abort
        key = decisions.promote(self._home, lesson["learning_id"]).learning_id  # A guard holds only while it is.
        harvest("guard", key, f"--wrong={wrong}", f"--right={right}")
        self._sweep.reject(finding)  # It is dealt with, unless it goes on.

    def _write(self) -> None:
        plan = self._sweep.plan()
        if any(plan.changes):
            show()
            show_changes(plan.changes)
            if click.confirm("Write this?", default=True):
                self._sweep.write(plan)
                show(f"Wrote {', '.join(str(change.path) for change in plan.changes if change)}.")
                return
            show("No file was changed.")
        if accepted := len(self._sweep.additions):
            show(f"Promoted, and in no file: {counted(accepted, 'lesson')}. To hand them over: harvest connect AGENT")


def _keys(finding: AuditFinding, card: Card | None) -> dict[str, str]:
    if card:
        unresolved = is_unresolved(card.learning["project"])
        own = {
            "y": None if unresolved else "add this, not the other" if card.rivals else "add",
            "a": "for all projects" if card.learning["offer_user_scope"] or unresolved else None,
            "b": "both hold" if card.rivals else None,
            "j": "join",
        }
    else:
        own = {
            "y": "add the lesson too" if finding.lesson else None if finding.proposal is None else "accept",
            "g": "guard a command" if finding.finding == "ignored" else None,
        }
    return {key: label for key, label in own.items() if label} | {
        "e": "reword",
        "r": "reject",
        "s": "skip",
        "q": "quit",
    }


def _ask(keys: dict[str, str]) -> str:
    show(INDENT + "  ".join(f"[{key}] {label}" for key, label in keys.items()))
    while True:
        try:
            key = click.getchar().lower()
        except EOFError:
            return "q"
        if key in _END_OF_INPUT:
            return "q"
        if (key := "y" if key == "p" else key) in keys:  # `p` stands for promote.
            return key


def _reworded(current: str) -> str | None:
    """Asks for new words, in the user's editor if they have named one. None when the words stay as they are."""
    if os.environ.get("VISUAL") or os.environ.get("EDITOR"):
        text = (click.edit(plain(current)) or "").strip()
    else:
        text = _typed("New wording: ", current)
    return None if text in ("", plain(current)) else text


def _typed(question: str, start: str) -> str:
    from prompt_toolkit import prompt

    try:
        return prompt(question, default=plain(start)).strip()
    except (EOFError, KeyboardInterrupt) as error:
        raise click.Abort from error
