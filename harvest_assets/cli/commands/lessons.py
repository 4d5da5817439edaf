"""Listing and adding lessons, and showing where one came from and whether it worked."""

import re
from typing import TYPE_CHECKING, BinaryIO

import click

from harvest_assets.cli.lesson_text import Row, day, facts, say, show_evidence, show_lessons
from harvest_assets.cli.options import chosen_project, confidence_option, limit_option, project_option
from harvest_assets.cli.output import json_option, note, progress_bar, show, show_json
from harvest_assets.store.errors import HarvestError
from harvest_assets.store.home import Home
from harvest_assets.store.phrases import counted

if TYPE_CHECKING:
    from harvest_assets.curate.impact import Impact
    from harvest_assets.curate.own_lessons import Added
    from harvest_assets.curate.search import Trace


_STATUSES = ("promoted", "pending", "rejected", "expired", "superseded")
_KINDS = ("rule", "fix", "decision", "insight", "takeaway")
_OPEN_KINDS = ("question", "todo", "hypothesis")


@click.command("lessons")
@project_option
@click.option("--status", type=click.Choice([*_STATUSES, "all"]), help="By default, promoted and pending.")
@confidence_option
@click.option("--kind", type=click.Choice([*_KINDS, *_OPEN_KINDS, "open"]), help="Only this kind.")
@limit_option
@json_option
@click.pass_obj
def lessons_command(
    home: Home, project: str | None, status: str | None, confidence: str, kind: str | None, limit: int, as_json: bool
) -> None:
    """List the lessons: promoted ones first, then those that wait, best first.

    The kinds question, todo and hypothesis list what sessions left open, newest first, and `open` lists all three.
    These are findings, and never become lessons.
    """
    from harvest_assets.cli.session_text import show_open_findings
    from harvest_assets.curate.search import list_findings, list_lessons
    from harvest_assets.store.lineage import read_lineage

    if kind and kind not in _KINDS:
        if status:
            raise click.UsageError("Questions, todos and hypotheses have no --status.")
        with read_lineage(home) as db:
            findings = list_findings(db, chosen_project(home, project), _OPEN_KINDS if kind == "open" else [kind])
        show_open_findings(findings, limit, as_json)
        return
    statuses = _STATUSES if status == "all" else (status,) if status else _STATUSES[:2]
    with read_lineage(home) as db:
        lessons = list_lessons(db, chosen_project(home, project), statuses, confidence, kind)
    show_lessons(lessons, limit, as_json, "No such lessons. For the doubtful ones too: --confidence low")


_LARGEST_FILE = 10_000_000
_ITEM = re.compile(r"\s*(?:[-*+]|\d{1,9}[.)])\s+(?:\[[ xX]\]\s+)?(?=\S)")
_NO_LESSON = re.compile(r"#{1,6}\s.*|<!--.*-->|[-=*_]{3,}|.*:")


@click.command("add")
@click.argument("text", required=False)
@click.option(
    "--file",
    type=click.File("rb"),
    help="A UTF-8 file: a Markdown list, or one lesson per line. - reads standard input.",
)
@click.option("--project", metavar="PATH", help="The project that it holds for. Without this, it holds for all.")
@json_option
@click.pass_obj
def add_command(home: Home, text: str | None, file: BinaryIO | None, project: str | None, as_json: bool) -> None:
    """Add lessons of your own. Each is promoted, unless a promoted lesson contradicts it."""
    from harvest_assets.curate.own_lessons import add_lessons

    if (text is None) == (file is None):
        raise HarvestError("Give either a TEXT or --file FILE.")
    texts = _lines(file) if file else [text or ""]
    with progress_bar():
        added = _add_to_folder(home, texts, project) if project else add_lessons(home, texts, None)
    if as_json:
        show_json(added)
    else:
        for lesson in added:
            _show(lesson)
    if not all(lesson.compared for lesson in added):
        note("Not yet checked for paraphrases and conflicts: a local model is missing. See: harvest status")


def _add_to_folder(home: Home, texts: list[str], path: str) -> list["Added"]:
    """The folder is noted, so that the lessons follow it when it is moved, parted or forgotten."""
    from harvest_assets.curate.own_lessons import add_lessons
    from harvest_assets.ingest.repositories import note_repositories
    from harvest_assets.store.ledger import open_ledger, transaction
    from harvest_assets.store.projects import MadeFor, note_made_for, own_project, project_of

    with open_ledger(home) as ledger:
        folder = own_project(ledger, path)
        note_repositories(ledger, [folder])
        added = add_lessons(home, texts, project := project_of(ledger, folder))
        with transaction(ledger):
            for lesson in added:
                note_made_for(ledger, MadeFor("members", lesson.candidate_id, folder, project))
    return added


def _lines(file: BinaryIO) -> list[str]:
    content = file.read(_LARGEST_FILE + 1)
    if len(content) > _LARGEST_FILE:
        raise HarvestError(f"{file.name} is larger than {_LARGEST_FILE // 10**6} MB, the most that `add` reads.")
    try:
        lines = _lessons_in(content.decode("utf-8-sig"))
    except UnicodeDecodeError as error:
        raise HarvestError(f"{file.name} is not UTF-8 text. Save it again as UTF-8.") from error
    if not lines:
        raise HarvestError(f"{file.name} holds no lesson.")
    return lines


def _lessons_in(text: str) -> list[str]:
    """The lessons in a text.

    In a list, each item is one lesson with its wrapped lines, and headings and lead-ins are none.
    """
    lines = [line for line in text.splitlines() if line.strip()]
    if not any(map(_ITEM.match, lines)):
        return lines
    lessons, is_open = list[str](), False
    for line in text.splitlines():
        if item := _ITEM.match(line):
            lessons.append(line[item.end() :].strip())
        elif is_open and line[:1].isspace() and line.strip():
            lessons[-1] += f" {line.strip()}"
        elif line.strip() and not _NO_LESSON.fullmatch(line.strip()):
            lessons.append(line.strip())
        is_open = bool(item) or (is_open and line[:1].isspace())
    return lessons


def _show(lesson: "Added") -> None:
    verb = "Promoted" if lesson.status == "promoted" else "Waiting"
    say(f"{verb} {lesson.learning_id}{' (merged)' if lesson.merged else ''}: {lesson.text}")
    if lesson.sessions:
        say(f"It came up in {counted(lesson.sessions, 'earlier session')}. See: harvest why {lesson.learning_id}", "  ")
    for rival, text in lesson.conflicts.items():
        say(f"It conflicts with {rival}: {text}", "  ")
        say(f"To prefer the new one: harvest resolve {lesson.learning_id} {rival}", "  ")


@click.command("why")
@click.argument("lesson", metavar="ID")
@json_option
@click.pass_obj
def why_command(home: Home, lesson: str, as_json: bool) -> None:
    """Trace a lesson to the files and lines that said it.

    ID is a lesson's or a candidate's id, or the start of one.
    """
    from harvest_assets.curate.search import why
    from harvest_assets.store.lineage import read_lineage

    with read_lineage(home) as db:
        trace = why(db, lesson)
    if as_json:
        show_json(trace)
        return
    if trace.learning:
        _show_learning(trace.learning, trace.aliases, trace.candidates)
    _show_candidates(trace)
    _show_history(trace)


def _show_learning(lesson: Row, aliases: list[str], candidates: list[Row]) -> None:
    say(lesson["text"], bold=True)
    say(f"{lesson['learning_id']} · {facts(lesson)}")
    notes = {
        "Worded by ": _author(lesson, candidates),
        "High confidence: ": lesson["earned"],
        "Already stated at ": lesson["known_in"],
        "Also found in ": ", ".join(lesson["also_in"]),
        "Files: ": ", ".join(lesson["files"]),
        "Merged into it: ": ", ".join(aliases),
    }
    for label, text in notes.items():
        if text:
            say(text, label)


def _author(lesson: Row, candidates: list[Row]) -> str | None:
    author: str | None = lesson["worded_by"]
    if author in (None, "you"):
        return author
    # A model extractor's version is its model, if that is known, and then a hash of the instructions.
    versions = [found["extractor_version"] for found in candidates if found["candidate_id"] == lesson["text_from"]]
    model = "".join(versions[:1]).rpartition(" ")[0]
    return f"a model: {author} ({model})" if model else f"a model: {author}"


def _show_candidates(trace: "Trace") -> None:
    show("\nEvidence")
    for found in trace.candidates:
        marks = [mark for mark in ("headless", "imported") if found[mark]]
        where = [f"{found['agent']} session {found['session_id']}", *marks] if found["session_id"] else []
        say(" · ".join([f"candidate {found['candidate_id']}", day(found["ts"]), *where]), "  ")
        rating = f"{found['origin']} {found['kind']}, {found['confidence']} ({found['score']:.2f})"
        signals = [signal.replace("_", " ") for signal in found["signals"]]
        say(" · ".join([rating, found["category"], *signals, f"extractor {found['extractor']}"]), "    ", dim=True)
        if not any(found["text"].casefold() in quote["quote"].casefold() for quote in found["quotes"]):
            say(found["text"], "    as      ")
        show_evidence(found, "    ")
    if not trace.candidates:
        show("  No extractor finds it now. It stays because you decided on it.")


def _show_history(trace: "Trace") -> None:
    from harvest_assets.curate.search import relation_in_words

    if trace.related:
        show("\nRelated")
    for other in trace.related:
        say(f"{relation_in_words(other)} {other['learning_id']} ({other['status']}): {other['text']}", "  ")
    if trace.decisions:
        show("\nDecisions")
    for made in trace.decisions:
        what = f"{made['action'].replace('_', ' ')} by {made['actor']}{' (undone)' if made['undone'] else ''}"
        say(f"{what}: {made['reason']}" if made["reason"] else what, f"  {made['decided_at'].astimezone():%F %R}  ")


@click.command("impact")
@click.argument("lesson", metavar="[ID]", required=False)
@project_option
@json_option
@click.pass_obj
def impact_command(home: Home, lesson: str | None, project: str | None, as_json: bool) -> None:
    """Show, per lesson, whether the mistake stopped after it was delivered."""
    from harvest_assets.curate.impact import CAVEAT
    from harvest_assets.deliver.impact import current_impact, has_news

    impacts = current_impact(home, chosen_project(home, project), lesson)
    if as_json:
        show_json(impacts)
        return
    shown = [impact for impact in impacts if has_news(impact) or lesson]
    for impact in shown:
        show_impact(impact)
    if undelivered := len(impacts) - len(shown):
        show(
            f"Not delivered yet: {counted(undelivered, 'promoted lesson')}. See: harvest connect, harvest export rules"
        )
    if not impacts:
        show(f"{'That lesson is not promoted' if lesson else 'No lesson is promoted yet'}. See: harvest review")
    elif shown:
        say(CAVEAT, dim=True)


def show_impact(impact: "Impact") -> None:
    from harvest_assets.curate.impact import counts_in_words, suggestion

    label = f"{impact.learning_id}  "
    say(f"{impact.verdict.upper()}: {impact.text}", label, bold=True)
    for line in filter(None, (counts_in_words(impact), suggestion(impact))):
        say(line, " " * len(label))
    show()
