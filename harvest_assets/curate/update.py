"""The `learnings` asset's work: from the lake's candidates to merged, checked and promoted learnings."""

from harvest_assets.curate.aging import age
from harvest_assets.curate.comparer import Comparer
from harvest_assets.curate.known import mark_known
from harvest_assets.curate.merging import compare_new
from harvest_assets.curate.model_outage import noting_outage
from harvest_assets.curate.promotion import promote_earned, withdraw_unearned
from harvest_assets.curate.redacting import redact_again
from harvest_assets.curate.sync import apply_changes, find_changes
from harvest_assets.curate.tuning import tune_scores
from harvest_assets.store.home import Home
from harvest_assets.store.lake_views import open_lake
from harvest_assets.store.ledger import open_ledger, transaction
from harvest_assets.store.settings.curation import LessonSettings
from harvest_assets.store.settle import settle


def update_learnings(home: Home) -> dict[str, int]:
    """Returns the number of learnings of each status. Each step commits whole, so a killed run can be resumed."""
    settings, mined = LessonSettings.load(home), settle(home).fingerprints
    with open_ledger(home) as ledger:
        with open_lake(home) as db:
            changes = find_changes(db, ledger, mined)
        with transaction(ledger):
            apply_changes(ledger, changes)
            tune_scores(ledger)
            redact_again(home, ledger)
        with noting_outage(ledger):
            comparer = Comparer(ledger, settings.embedding_model)
            compare_new(ledger, comparer)
            mark_known(ledger, comparer)
        with transaction(ledger):
            withdraw_unearned(ledger)
            age(ledger, settings)
            if settings.self_promotion:
                promote_earned(ledger)
        return dict(map(tuple, ledger.execute("SELECT status, count(*) FROM learnings GROUP BY status")))
