"""Holds a model's findings against the transcript. Nothing is taken on its word."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from harvest_assets.extract.excerpts.question import Answer, ModelFinding
from harvest_assets.extract.excerpts.quotes import Span, locate, overlap
from harvest_assets.extract.protocol import Confidence, Finding, Origin, Quote, SeenTurn
from harvest_assets.extract.ranker.cues import signals_in
from harvest_assets.store.file_paths import FileIndex, mentioned_paths, normalize
from harvest_assets.store.redaction import without_home_names

MOST_FINDINGS = 5
_LONGEST_TEXT = 700
_SHORTEST_ANCHOR = 8  # A quoted "yes" must not make the agent's claim the person's.
_ORIGINS: dict[str, Origin] = {"human": "human", "tool": "verified"}
# Ours, from who spoke. `high` is earned later, and from evidence.
_CONFIDENCE: dict[Origin, Confidence] = {"human": "medium", "verified": "medium", "assistant": "low"}
_SCORE: dict[Origin, float] = {"human": 0.8, "verified": 0.5, "assistant": 0.25}
_DOUBT: dict[Confidence, float] = {"high": 1, "medium": 0.75, "low": 0.3}


class LocalQuote(NamedTuple):
    """Evidence of a candidate that the local extractor found."""

    turn_id: str
    text: str
    origin: str
    score: float


class _Cited(NamedTuple):
    turn: SeenTurn
    span: Span

    @property
    def quote(self) -> Quote:
        return Quote(self.turn.turn_id, self.turn.text[slice(*self.span)])


class AnswerReader:
    """Reads the answers on one transcript, newest first: a later reading of a turn replaces an earlier one."""

    def __init__(self, turns: Mapping[str, SeenTurn], files: Collection[str], local: Iterable[LocalQuote]) -> None:
        self._turns = turns
        self._files = {without_home_names(file): file for file in files}
        self._index = FileIndex(self._files)
        self._local: dict[str, list[LocalQuote]] = defaultdict(list)
        for quote in local:
            self._local[quote.turn_id].append(quote)
        self._read: set[str] = set()
        self._anchors: dict[str, list[Span]] = defaultdict(list)

    def read(self, answer: Answer, turn_ids: Sequence[str], context_lines: int) -> tuple[list[Finding], Counter[str]]:
        """The findings that hold, and what was dropped, by the columns of `model_answers`."""
        shown = {f"t{number}": self._turns.get(turn_id) for number, turn_id in enumerate(turn_ids, 1)}
        own = set(turn_ids[context_lines:]) - self._read
        self._read |= own
        findings, dropped = [], Counter(malformed=len(answer.findings[MOST_FINDINGS:]))
        for found in _on_held_turns(answer.findings[:MOST_FINDINGS], shown):
            cited = list(_cite(found, shown))
            if not 0 < len(found.text.strip()) <= _LONGEST_TEXT:
                dropped["malformed"] += 1
            elif not cited or len(cited) < len(found.quotes):
                dropped["misquoted"] += 1
            elif self._is_repeat(cited := _anchor_first(cited), own):
                dropped["repeated"] += 1
            else:
                files = [self._file(name, filter(None, shown.values())) for name in found.files]
                dropped["unknown_files"] += files.count(None)
                findings.append(self._finding(found, cited, sorted({file for file in files if file})))
        return findings, dropped

    def _is_repeat(self, cited: Sequence[_Cited], own: set[str]) -> bool:
        anchor, turn_ids = cited[0], {one.turn.turn_id for one in cited}
        is_local_fix = anchor.turn.speaker != "human" and any(
            quote.origin == "verified" for turn_id in turn_ids for quote in self._local[turn_id]
        )
        taken = any(overlap(anchor.span, span) for span in self._anchors[anchor.turn.turn_id])
        return is_local_fix or taken or not turn_ids & own

    def _file(self, name: str, shown: Iterable[SeenTurn]) -> str | None:
        if touched := self._index.resolve(name):
            return self._files[touched]
        said = (path for turn in shown if turn.speaker == "human" for path in mentioned_paths(turn.text))
        return next((path for path in said if normalize(without_home_names(path)) == normalize(name)), None)

    def _finding(self, found: ModelFinding, cited: Sequence[_Cited], files: list[str]) -> Finding:
        self._anchors[cited[0].turn.turn_id].append(cited[0].span)
        anchor, local_score = self._joined_to_local(cited[0])
        origin = _ORIGINS.get(anchor.turn.speaker, "assistant")
        others = [one.quote for one in cited[1:] if one.turn is not anchor.turn]
        return Finding(
            kind=found.kind,
            text=" ".join(found.text.split()),
            category=found.category,
            origin=origin,
            confidence="low" if found.confidence == "low" else _CONFIDENCE[origin],
            # Two readers agree, so it outranks the local candidate, and its wording wins at equal confidence.
            score=round(1 - (1 - _SCORE[origin] * _DOUBT[found.confidence]) * (1 - local_score), 4),
            quotes=[anchor.quote, *others],
            signals=signals_in(anchor.quote.text) if origin == "human" else [],
            files=files,
        )

    def _joined_to_local(self, anchor: _Cited) -> tuple[_Cited, float]:
        """Widens the quote over a local candidate's that it overlaps. That makes the two one learning."""
        for local in self._local[anchor.turn.turn_id]:
            start = anchor.turn.text.find(local.text)
            if start >= 0 and overlap(anchor.span, (start, end := start + len(local.text))):
                return _Cited(anchor.turn, (min(start, anchor.span[0]), max(end, anchor.span[1]))), local.score
        return anchor, 0


def _on_held_turns(findings: Iterable[ModelFinding], shown: Mapping[str, SeenTurn | None]) -> Iterator[ModelFinding]:
    """An excerpt's turns may since have been split between a fork and its parent. The first quote says whose it is."""
    elsewhere = {label for label, turn in shown.items() if not turn}
    for found in findings:
        held = [quote for quote in found.quotes if quote.turn_id.strip() not in elsewhere]
        if held[:1] == found.quotes[:1]:
            yield found.model_copy(update={"quotes": held})


def _cite(found: ModelFinding, shown: Mapping[str, SeenTurn | None]) -> Iterator[_Cited]:
    for quote in found.quotes:
        if (turn := shown.get(quote.turn_id.strip())) and (span := locate(quote.quote, turn.text)):
            yield _Cited(turn, span)


def _anchor_first(cited: Iterable[_Cited]) -> list[_Cited]:
    return sorted(cited, key=lambda one: len(one.quote.text.encode()) < _SHORTEST_ANCHOR)
