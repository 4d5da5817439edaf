"""What to put before the person next."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass

from harvest_assets.curate.impact import History
from harvest_assets.curate.search import list_lessons, quoted_candidates
from harvest_assets.store.clock import stamp
from harvest_assets.store.home import Home
from harvest_assets.store.lake_views import Database
from harvest_assets.store.ledger import open_ledger, transaction
from harvest_assets.store.lineage import Row, fetch, read_lineage
from harvest_assets.store.publish import publish

BATCH = 5
_RIVALS = "FROM learnings WHERE list_contains($ids, learning_id) ORDER BY status = 'promoted' DESC, learning_id"
_FIRST_SHOWN = "UPDATE learnings SET first_shown_at = ? WHERE learning_id = ? AND first_shown_at IS NULL"


@dataclass(frozen=True)
class Card:
    learning: Row
    candidate: Row | None  # The one that gave the text, with its `context` and `quotes`.
    rivals: list[Row]  # The learnings that contradict it.
    backtest: int  # Earlier sessions in which it would have applied.


def waiting_lessons(
    db: Database, project: str | None = None, confidence: str = "medium", stale: bool = False
) -> list[Row]:
    """The lessons that wait for review.

    With the defaults, the rows of `review_queue`. `confidence` is the lowest that is shown.

    Promoted lessons that contradict each other come first.
    """
    lessons = list_lessons(db, project, ("promoted", "pending"), confidence)
    return [
        row
        for row in lessons
        if row["contested"] or (row["status"] == "pending" and not row["known"] and (stale or not row["stale"]))
    ]


def each_conflict_once(lessons: Iterable[Row]) -> list[Row]:
    """The lessons, without those that an earlier one's card shows as its rivals."""
    kept, shown = [], set()
    for lesson in lessons:
        if lesson["learning_id"] not in shown:
            kept.append(lesson)
            shown.update(lesson["conflicts"])
    return kept


def next_to_review(
    home: Home,
    project: str | None = None,
    limit: int = BATCH,
    confidence: str = "medium",
    *,
    stale: bool = False,
    skipped: Collection[str] = (),
) -> list[Card]:
    """The best that wait. They count as shown from now, which starts their time to expiry."""
    with read_lineage(home) as db:
        waiting = each_conflict_once(waiting_lessons(db, project, confidence, stale))
        cards = cards_of(db, [row for row in waiting if row["learning_id"] not in skipped][:limit])
    _mark_shown(home, [card.learning["learning_id"] for card in cards if not card.learning["first_shown_at"]])
    return cards


def cards_of(db: Database, lessons: Sequence[Row]) -> list[Card]:
    """`lessons` are rows of `learnings`."""
    sources = {row["candidate_id"]: row for row in quoted_candidates(db, [row["text_from"] for row in lessons])}
    history, rivals = History(db), fetch(db, _RIVALS, {"ids": [key for row in lessons for key in row["conflicts"]]})
    return [
        Card(
            row,
            sources.get(row["text_from"]),
            [rival for rival in rivals if rival["learning_id"] in row["conflicts"]],
            history.backtest(row),
        )
        for row in lessons
    ]


def _mark_shown(home: Home, learning_ids: Iterable[str]) -> None:
    if rows := [(stamp(), learning_id) for learning_id in learning_ids]:
        with open_ledger(home) as ledger, transaction(ledger):
            ledger.executemany(_FIRST_SHOWN, rows)
        publish(home)
