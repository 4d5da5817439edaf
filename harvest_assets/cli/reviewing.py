"""The review dialogue: a card, then one key."""

import os
from collections.abc import Callable

import click

from harvest_assets.cli.lesson_text import day, facts, say, show_evidence, show_outcome
from harvest_assets.cli.output import note, show
from harvest_assets.curate import decisions
from harvest_assets.curate.impact.advice import backtest_in_words
from harvest_assets.curate.review import Card, current_card
from harvest_assets.curate.scope import is_unresolved
from harvest_assets.store.errors import HarvestError
from harvest_assets.store.home import Home
from harvest_assets.store.phrases import plain

_INDENT = "  "
_END_OF_INPUT = ("", "\x04")


def show_card(card: Card, heading: str) -> None:
    lesson = card.learning
    show()
    say(f"{lesson['learning_id']} · {facts(lesson)}", f"{heading}  ", dim=True)
    say(lesson["text"], _INDENT, bold=True)
    if card.candidate:
        show_evidence(card.candidate, _INDENT)
    if card.backtest:
        say(backtest_in_words(card.backtest), f"{_INDENT}history ", dim=True)
    for rival in card.rivals:
        say(f"{rival['text']} ({rival['status']}, last said {day(rival['last_seen'])})", f"{_INDENT}against ")
    if lesson["also_in"]:
        say(", ".join(lesson["also_in"]), f"{_INDENT}also in ")
    if not lesson["standalone"]:
        say("These words may not be clear without their context. Edit them before you promote.", f"{_INDENT}note    ")


def review_cards(home: Home, cards: list[Card]) -> None:
    """Each card is read again when its turn comes, since the decision before it may have settled it."""
    for number, first_seen in enumerate(cards, 1):
        while card := current_card(home, first_seen.learning["learning_id"]):
            show_card(card, f"{number}/{len(cards)}")
            key = _ask(card)
            if key == "q":
                return
            try:
                if key == "s" or _ACTIONS[key](home, card):
                    break
            except HarvestError as error:
                note(error)


def _ask(card: Card) -> str:
    lesson = card.learning
    unresolved = is_unresolved(lesson["project"])
    offered = {
        "p": None if unresolved else "promote this over the other" if card.rivals else "promote",
        "a": "promote for all projects" if lesson["offer_user_scope"] or unresolved else None,
        "b": "both hold" if card.rivals else None,
        "e": "edit",
        "r": "reject",
        "s": "skip",
        "q": "quit",
    }
    say("  ".join(f"[{key}] {label}" for key, label in offered.items() if label), _INDENT)
    while True:
        try:
            key = click.getchar().lower()
        except EOFError:
            return "q"
        if key in _END_OF_INPUT:
            return "q"
        if offered.get(key):
            return key


def _promote(home: Home, card: Card) -> bool:
    lesson = card.learning["learning_id"]
    waiting = [rival["learning_id"] for rival in card.rivals if rival["status"] == "pending"]
    show_outcome(decisions.promote(home, lesson, over=waiting))
    return True


def _promote_everywhere(home: Home, card: Card) -> bool:
    show_outcome(decisions.promote(home, card.learning["learning_id"], user_scope=True))
    return True


def _reject(home: Home, card: Card) -> bool:
    show_outcome(decisions.reject(home, card.learning["learning_id"]))
    return True


def _keep_both(home: Home, card: Card) -> bool:
    for rival in card.rivals:
        decisions.keep_both(home, card.learning["learning_id"], rival["learning_id"])
    return False


def _edit(home: Home, card: Card) -> bool:
    if text := _ask_for_wording(card.learning["text"]):
        decisions.edit(home, card.learning["learning_id"], text)
    return False


def _ask_for_wording(current: str) -> str | None:
    """In the user's editor if they have named one. None when the words stay as they are."""
    if os.environ.get("VISUAL") or os.environ.get("EDITOR"):
        text = click.edit(plain(current)) or ""
    else:
        text = click.prompt("New wording (Enter keeps it)", default="", show_default=False)
    return text.strip() if text.strip() not in ("", current) else None


# Each returns whether the card is settled; otherwise it is shown again.
_ACTIONS: dict[str, Callable[[Home, Card], bool]] = {
    "p": _promote,
    "a": _promote_everywhere,
    "r": _reject,
    "b": _keep_both,
    "e": _edit,
}
