"""Turns a model's rule and the turns that it cites into a sighting. Only the wording is taken on the model's word."""

import re
from collections.abc import Collection, Iterable, Sequence
from datetime import datetime
from typing import NamedTuple

from harvest_assets.extract.protocol import Category, Confidence, Finding, Kind, Origin, Quote
from harvest_assets.extract.ranker.cues import signals_in
from harvest_assets.extract.ranker.sentences import typed_sentences
from harvest_assets.models.account_names import with_any_names, without_account_names
from harvest_assets.store.file_paths import FileIndex, mentioned_paths, normalize
from harvest_assets.store.redaction import without_home_names

_QUOTE_CHARS = 300
_LONGEST_GIVEN_QUOTE = 2000
_SHORTEST_ANCHOR = 8  # A quoted "yes" must not make the agent's claim the person's.
_ORIGINS: dict[str, Origin] = {"human": "human", "tool": "verified"}
# Ours, from who spoke. `high` is earned later, and never from a model.
_CONFIDENCE: dict[Origin, Confidence] = {"human": "medium", "verified": "medium", "assistant": "low"}
_SCORE: dict[Origin, float] = {"human": 0.9, "verified": 0.85, "assistant": 0.25}
_DOUBT: dict[Confidence, float] = {"high": 1, "medium": 0.9, "low": 0.3}
_STEM = re.compile(r"(\w{3,5})\w*")


class CitedTurn(NamedTuple):
    turn_id: str
    speaker: str
    text: str
    ts: datetime | None
    error_line: str | None


class ModelRule(NamedTuple):
    text: str
    kind: Kind
    category: Category
    confidence: Confidence
    group_key: str | None
    learning_id: str | None


def sighting(rule: ModelRule, cited: Sequence[tuple[CitedTurn, str | None]], files: list[str]) -> Finding | None:
    """`cited` are turns of one transcript, each with the model's quote if it gave one. None if one is not there."""
    quotes = [(turn, locate(given, turn.text) if given else _best_quote(turn, rule.text)) for turn, given in cited]
    found = [(turn, Quote(turn.turn_id, quote)) for turn, quote in quotes if quote]
    if len(found) < len(quotes):
        return None
    found.sort(key=lambda one: len(one[1].text.encode()) < _SHORTEST_ANCHOR)
    origin = _ORIGINS.get(found[0][0].speaker, "assistant")
    if rule.group_key and any(turn.speaker == "tool" for turn, _ in found):
        origin = "verified"  # Its words may come from the tool's.
    return Finding(
        kind=rule.kind,
        text=rule.text,
        category=rule.category,
        origin=origin,
        confidence="low" if rule.confidence == "low" else _CONFIDENCE[origin],
        score=round(_SCORE[origin] * _DOUBT[rule.confidence], 4),
        quotes=list({quote.turn_id: quote for _, quote in reversed(found)}.values())[::-1],
        signals=signals_in(found[0][1].text) if origin == "human" else [],
        files=files,
        group_key=rule.group_key,
        joins=rule.learning_id,
    )


def known_files(names: Iterable[str], touched: Collection[str], turns: Iterable[CitedTurn]) -> list[str | None]:
    """For each name, the file that the session's tools touched or the person named. None if there is none."""
    files = {without_home_names(file): file for file in touched}
    index = FileIndex(files)
    said = {
        normalize(without_home_names(path)): path
        for turn in turns
        if turn.speaker == "human"
        for path in mentioned_paths(turn.text)
    }
    return [files[file] if (file := index.resolve(name)) else said.get(normalize(name)) for name in names]


def locate(quote: str, text: str) -> str | None:
    """A quote as the stored turn has it, with its own line breaks and account names."""
    words = quote.split()
    if not words or len(quote) > _LONGEST_GIVEN_QUOTE:
        return None
    match = re.search(r"\s+".join(map(re.escape, words)), text)
    if not match and " ".join(words) in " ".join(without_account_names(text).split()):
        match = re.search(r"\s+".join(map(with_any_names, words)), text)
    return match[0] if match else None


def _best_quote(turn: CitedTurn, rule: str) -> str:
    """The error, a short prompt whole, or else the sentence that shares most with the rule."""
    if turn.error_line or len(turn.text) <= _QUOTE_CHARS:
        return turn.error_line or turn.text.strip()
    stems = set(_STEM.findall(rule.casefold()))
    parts = [sentence.text for sentence in typed_sentences(turn.text)] + turn.text.strip().split("\n")
    parts = [part.strip()[:_QUOTE_CHARS] for part in parts if part.strip()]
    return max(
        parts,
        key=lambda part: len(stems.intersection(_STEM.findall(part.casefold()))) / (len(part) + _QUOTE_CHARS),
        default="",
    )
