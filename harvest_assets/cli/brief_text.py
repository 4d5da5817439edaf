"""Briefs and research passes, as the terminal shows them."""

from collections.abc import Mapping, Sequence
from itertools import groupby
from operator import itemgetter
from typing import Any

from harvest_assets.cli.lesson_text import say
from harvest_assets.cli.output import show
from harvest_assets.curate.search import source_label
from harvest_assets.research.queue import PassReport
from harvest_assets.store.tables.research import CRITERIA

_LISTS = {"new_events": "New", "potential_consequences": "May follow", "entities": "Names", "connections": "Linked to"}


def show_brief(brief: dict[str, Any]) -> None:
    criteria = ", ".join(f"{column.name.replace('_', ' ')} {brief[column.name]:g}" for column in CRITERIA)
    say(f"{brief['brief_id']}  {brief['term']}, {brief['status']}, from {source_label(brief)}", "\n", bold=True)
    if brief["executive_summary"] != brief["statements"][0]["text"]:
        say(brief["executive_summary"], "  ")
    for citation, statements in groupby(brief["statements"], itemgetter("citation")):
        for statement in statements:
            change = "" if statement["change"] == "new" else f" ({statement['change']})"
            say(statement["text"] + change, "  - ")
        say(f"[{citation}]", "    ", dim=True)
    for name, label in _LISTS.items():
        if brief.get(name):
            say("; ".join(brief[name]), f"  {label}: ")
    say(criteria, f"  Score {brief['score']:g}: ", dim=True)


def show_target(target: Mapping[str, Any], briefs: Sequence[dict[str, Any]]) -> None:
    due = target["due_at"] and f"due {target['due_at'].astimezone():%Y-%m-%d %H:%M}"
    facts = (target["status"], target["project"], target["domain"], due, f"{target['tokens_spent']:,} tokens spent")
    show(f"{target['term']} ({target['target_id']}): {', '.join(filter(None, facts))}")
    if target["problem"]:
        show(f"Waiting for {target['problem']}")
    say(target["summary"] or "No brief of it is ingested.", "\n")
    for brief in briefs:
        show_brief(brief)


def show_pass(report: PassReport) -> None:
    show(f"{report.term} ({report.target_id}): {'new briefs' if report.briefs else 'nothing new'}")
    for brief in report.briefs:
        show_brief(brief)
    if report.counts:
        show("\n" + "\n".join(f"  {name.capitalize()}: {number:,}" for name, number in report.counts.items()))
    if report.problem:
        show(f"  Still in the queue, waiting for {report.problem}\n")
    elif report.status == "known":
        show(f"  Due again in {report.interval_days:.3g} days.\n")
