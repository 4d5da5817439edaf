"""Every feature that keeps something of the user's. One that is missing here would never forget."""

import json

from harvest_assets.curate import lifecycle as lessons
from harvest_assets.deliver import lifecycle as delivery
from harvest_assets.digest import lifecycle as digest
from harvest_assets.ingest import lifecycle as projects
from harvest_assets.ingest.calendar import noting_clock
from harvest_assets.ingest.manifest import REDACTED_WITH
from harvest_assets.pipeline import unattended
from harvest_assets.reading import lifecycle as reading
from harvest_assets.research import lifecycle as research
from harvest_assets.search import lifecycle as search
from harvest_assets.store.clock import stamp
from harvest_assets.store.home import Home
from harvest_assets.store.ledger import Ledger, transaction
from harvest_assets.store.lifecycle import Waiting
from harvest_assets.store.settings.sections import RedactionSettings

FEATURES = [
    feature.LIFECYCLE for feature in (unattended, delivery, digest, lessons, reading, projects, research, search)
]


def waiting_features(home: Home, ledger: Ledger) -> list[Waiting]:
    return [item for feature in FEATURES for item in feature.waiting(home, ledger)]


def redact_again(home: Home, ledger: Ledger) -> None:
    """Changed rules rebuild the lake from the archive. This applies them to the text that the ledger holds."""
    rules = RedactionSettings.load(home)
    if REDACTED_WITH.get(ledger) == rules.mark:
        return
    redact = rules.redactor().redact
    ledger.create_function("redact", 1, lambda text: text and redact(text))
    ledger.create_function("redact_each", 1, lambda texts: json.dumps(list(map(redact, json.loads(texts)))))
    with transaction(ledger):
        for feature in FEATURES:
            feature.redact(home, ledger, redact)
        REDACTED_WITH.set(ledger, rules.mark)


def follow_clock(ledger: Ledger) -> None:
    """If the clock has stepped back, ends the waits that were counted from the later time."""
    with noting_clock(ledger) as has_stepped_back:
        for feature in FEATURES if has_stepped_back else ():
            feature.end_waits(ledger, stamp())
