"""Search hits, open findings and the turns of a session, as the terminal shows them."""

import shlex
from typing import TYPE_CHECKING, Any

import click

from harvest_assets.cli.lesson_text import day, note_limit, say
from harvest_assets.cli.output import note, show, show_json
from harvest_assets.store.phrases import counted, plain

if TYPE_CHECKING:
    from harvest_assets.search.reading import OpenedSession
    from harvest_assets.search.sessions import Found, Hit

_LABELS = {
    "prompt": "you",
    "answer": "agent",
    "command": "ran",
    "error": "error",
    "call": "tool",
    "delegation": "orders",
}
_WHO = {"human": "you", "assistant": "agent", "choice": "you chose", "shell": "you ran", "command": "you ran"}
_FOLDED_LINES = 8


def show_hits(found: "Found") -> None:
    for hit in found.hits:
        say(hit.title or hit.session_id, bold=True)
        say(" · ".join(filter(None, (day(hit.ts), hit.agent, hit.project))), "  ", dim=True)
        click.echo(f"  {_LABELS[hit.part]}: {_highlighted(hit)}")
        say(_opening_command(hit.session_id, hit.turn_id), "  ", dim=True)
        show()
    if not found.hits:
        show("No session has any of those words. To see what was read: harvest sessions")


def note_left_out(found: "Found", advice: str) -> None:
    if found.left_out:
        note(f"Showing {len(found.hits):,} of {len(found.hits) + found.left_out:,} sessions. For all: {advice}")
    if found.capped:
        note("These words are so common that only their newest turns were ranked. Add a word, or --until DATE.")


def show_open_findings(findings: list[dict[str, Any]], limit: int, as_json: bool) -> None:
    listed = findings[: limit or None]
    if as_json:
        show_json(listed)
    elif not listed:
        show("None is open. Only a model finds questions, todos and hypotheses. See: harvest read --help")
    else:
        for finding in listed:
            indent = " " * len(label := f"{finding['kind']:12}")
            say(finding["text"], label)
            say(" · ".join(filter(None, (day(finding["ts"]), finding["title"], finding["project"]))), indent, dim=True)
            say(_opening_command(finding["session_id"], finding["turn_id"]), indent, dim=True)
    note_limit(limit, len(findings), "findings")


def show_opened_session(opened: "OpenedSession") -> None:
    session = opened.session
    say(session["title"] or session["session_id"], bold=True)
    say(" · ".join(filter(None, (session["session_id"], session["agent"], session["project"]))), dim=True)
    for turn in opened.turns:
        _show_turn(turn, turn["turn_id"] == opened.turn_id)
    for count, side, edge in ((opened.earlier, "earlier", 0), (opened.later, "later", -1)):
        if count:
            command = _opening_command(session["session_id"], opened.turns[edge]["turn_id"])
            note(f"{counted(count, f'{side} turn')}: {command}")


def _show_turn(turn: dict[str, Any], is_chosen: bool) -> None:
    who = _WHO.get(turn["action"] or turn["speaker"], turn["speaker"])
    failed = turn["failed"] and turn["speaker"] == "tool" and "failed"
    facts = (who, turn["tool"], failed, f"{turn['ts'].astimezone():%Y-%m-%d %H:%M}", turn["turn_id"])
    show()
    say(" · ".join(filter(None, facts)), "▶ " if is_chosen else "", bold=is_chosen, dim=not is_chosen)
    lines = plain(turn["text"]).splitlines()
    is_speech = turn["speaker"] == "human" or turn["kind"] == "message"
    shown = lines if is_chosen or is_speech else lines[:_FOLDED_LINES]
    for line in shown:
        show(f"  │ {line}".rstrip())  # The bar keeps a transcript's line from posing as one of Harvest's.
    if len(shown) < len(lines):
        say(f"{counted(len(lines) - len(shown), 'more line')}", "  ", dim=True)


def _highlighted(hit: "Hit") -> str:
    text, shown, done = plain(hit.snippet), "", 0
    for start, end in hit.marks:
        shown += text[done:start] + click.style(text[start:end], bold=True, fg="yellow")
        done = end
    return shown + text[done:]


def _opening_command(session_id: str, turn_id: str) -> str:
    return f"harvest sessions {shlex.quote(session_id)} --turn {turn_id}"
