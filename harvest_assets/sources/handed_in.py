"""What is imported or put in the inbox needs no tracking, but a folder that the user left out stays out."""

from harvest_assets.store.ledger import Ledger
from harvest_assets.store.tracking import ANY_AGENT, EVERYTHING, Rule, Tracking


def tracking_of_handed_in(ledger: Ledger) -> Tracking:
    tracking = Tracking(ledger)
    tracking.rules.append(Rule(EVERYTHING, ANY_AGENT, included=True, first_run_at=None))
    return tracking
