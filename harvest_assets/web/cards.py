"""What a lesson's card shows, wherever it stands."""

from collections.abc import Sequence
from dataclasses import dataclass

from harvest_assets.curate.audit.findings import AuditFinding, DatedQuote, sightings_of
from harvest_assets.curate.review import Card, cards_of
from harvest_assets.deliver.guards import Guard, active_guards
from harvest_assets.deliver.pins import pinned_ids
from harvest_assets.store.home import Home
from harvest_assets.store.ledger import open_ledger
from harvest_assets.store.lineage import Row, read_lineage


@dataclass(frozen=True)
class Cards:
    """Each by learning id."""

    of: dict[str, Card]
    quotes: dict[str, list[DatedQuote]]
    pinned: list[str]
    guards: dict[str, Guard]


def cards_for(home: Home, lessons: Sequence[Row] = ()) -> Cards:
    """The cards, with the evidence of these lessons, and of their rivals."""
    with read_lineage(home) as db:
        cards = cards_of(db, lessons)
        cards += cards_of(db, [rival for card in cards for rival in card.rivals])
        seen = sightings_of(db, [card.learning for card in cards])
    quotes = {key: AuditFinding("missing", "", "", sightings).quotes for key, sightings in seen.items()}
    with open_ledger(home) as ledger:
        guards = {guard.learning_id: guard for guard in active_guards(ledger)}
        return Cards({card.learning["learning_id"]: card for card in cards}, quotes, pinned_ids(ledger), guards)
