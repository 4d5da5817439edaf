"""Impact as of this moment, for the terminal and the page alike."""

from harvest_assets.curate.ids import find_learning
from harvest_assets.curate.impact import Impact, measure_impact
from harvest_assets.curate.update import catch_up_with_decisions
from harvest_assets.deliver.deliveries import publish_deliveries
from harvest_assets.store.home import Home
from harvest_assets.store.ledger import open_ledger
from harvest_assets.store.lineage import read_lineage


def catch_up(home: Home) -> None:
    """Takes in the decisions and the hooks' deliveries that no run has published yet."""
    catch_up_with_decisions(home)
    with open_ledger(home) as ledger:
        publish_deliveries(home, ledger)


def current_impact(home: Home, project: str | None = None, lesson: str | None = None) -> list[Impact]:
    catch_up(home)
    with open_ledger(home) as ledger:
        learning_id = lesson and find_learning(ledger, lesson)
    with read_lineage(home) as db:
        return measure_impact(db, project, learning_id)


def has_news(impact: Impact) -> bool:
    return bool(impact.delivered_at or impact.prevented)
