from typing import TYPE_CHECKING

import click

from harvest_assets.cli.lesson_text import Row, day, facts, say, show_evidence
from harvest_assets.cli.output import json_option, show, show_json
from harvest_assets.store.home import Home

if TYPE_CHECKING:
    from harvest_assets.curate.search import Trace


@click.command("why")
@click.argument("lesson", metavar="ID")
@json_option
@click.pass_obj
def command(home: Home, lesson: str, as_json: bool) -> None:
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
