"""Every feature that keeps something of the user's. One that is missing here would never forget."""

from harvest_assets.curate import lifecycle as lessons
from harvest_assets.deliver import lifecycle as delivery
from harvest_assets.digest import lifecycle as digest
from harvest_assets.ingest import lifecycle as projects
from harvest_assets.pipeline import unattended
from harvest_assets.reading import lifecycle as reading
from harvest_assets.research import lifecycle as research
from harvest_assets.store.home import Home
from harvest_assets.store.ledger import Ledger
from harvest_assets.store.lifecycle import Waiting

FEATURES = [feature.LIFECYCLE for feature in (unattended, delivery, digest, lessons, reading, projects, research)]


def waiting_features(home: Home, ledger: Ledger) -> list[Waiting]:
    return [item for feature in FEATURES for item in feature.waiting(home, ledger)]
