"""The `model_answers` asset's work."""

from harvest_assets.extract.budget.standing import notify_at_cap, why_calls_wait
from harvest_assets.extract.excerpts import EXTRACTION
from harvest_assets.extract.models.choice import Choice, chosen_extractor, chosen_model
from harvest_assets.extract.models.protocol import ModelExtractor
from harvest_assets.store import lake
from harvest_assets.store.home import Home
from harvest_assets.store.lake_views import open_lake
from harvest_assets.store.ledger import Ledger, open_ledger, set_state
from harvest_assets.store.settle import settle
from harvest_assets.work.model_reading.asking import take_wishes
from harvest_assets.work.model_reading.planning import queue_new_excerpts
from harvest_assets.work.model_reading.queue import CUT_FOR, SHELF, drop_answered_text, read_queue
from harvest_assets.work.model_reading.redacting import redact_again
from harvest_assets.work.model_reading.sending import collect_batches, send_batched, send_each
from harvest_assets.work.model_reading.shelf import update_shelf
from harvest_assets.work.model_reading.transcripts import mined_transcripts


def read_with_model(home: Home, paid: bool, unattended: bool) -> lake.Listing:
    """Returns the shelf of answers and their candidates. No fault of a model stops the run."""
    extractor, choice = chosen_extractor(home), chosen_model(home)
    plug_in = None if isinstance(extractor, ModelExtractor) else extractor
    with open_ledger(home) as ledger:
        as_batch = take_wishes(ledger)
        set_state(ledger, CUT_FOR, plug_in.name if plug_in else None)
        if paid:
            collect_batches(home, ledger, unattended)
        redact_again(home, ledger)
        if not extractor and not ledger.execute("SELECT 1 FROM excerpts").fetchone():
            lake.delete_listing(home, SHELF)
            return lake.Listing()
        settled = settle(home)
        with open_lake(home, settled) as db:
            transcripts = mined_transcripts(db, ledger, settled)
            if choice:
                queue_new_excerpts(db, ledger, choice, transcripts)
            if choice and paid:
                _send(home, ledger, choice, as_batch, unattended)
            drop_answered_text(ledger)
            return update_shelf(home, db, ledger, transcripts, plug_in)


def _send(home: Home, ledger: Ledger, choice: Choice, as_batch: bool, unattended: bool) -> None:
    if ready := read_queue(home, ledger, unattended).ready:
        wait = why_calls_wait(home, ledger, choice, EXTRACTION, unattended) or (
            send_batched(home, ledger, choice, ready)
            if as_batch
            else send_each(home, ledger, choice, ready, unattended)
        )
        notify_at_cap(home, ledger, wait)
