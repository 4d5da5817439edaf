"""What the person who starts a run asks of it: to try again, pass a cap once, send a batch or leave something out."""

from collections.abc import Iterator
from contextlib import contextmanager

from harvest_assets.models.anthropic_api import AnthropicExtractor
from harvest_assets.models.budget.caps import allowing
from harvest_assets.models.budget.spending import why_calls_wait
from harvest_assets.models.cache import retry_given_up
from harvest_assets.models.choice import Choice, chosen_model
from harvest_assets.reading.packets import EXTRACTION
from harvest_assets.reading.queue import (
    JUDGING,
    READING_ROUND,
    has_open_batches,
    judge_of,
    read_queue,
    unjudged,
)
from harvest_assets.store.clock import stamp
from harvest_assets.store.config_file import get_value, set_value
from harvest_assets.store.errors import HarvestError
from harvest_assets.store.home import Home
from harvest_assets.store.ledger import Ledger, open_ledger, set_state
from harvest_assets.store.lifecycle import Waiting
from harvest_assets.store.tracking import typed_path


@contextmanager
def asking(
    home: Home, allow: float | None = None, retry: bool = False, batch: bool = False, reread: bool = False
) -> Iterator[list[Waiting]]:
    """Around one run, with the run lock held. Gives the work that is due now, although a timer would still wait.

    `retry` and `reread` change what is unread, so they are kept in the ledger until it has been read.
    """
    choice = chosen_model(home)
    if batch and not (choice and isinstance(choice.extractor, AnthropicExtractor)):
        raise HarvestError("--batch needs the API. Run: harvest config set extractor anthropic")
    with open_ledger(home) as ledger:
        if retry:
            retry_given_up(ledger)
        if reread:
            set_state(ledger, READING_ROUND, stamp())
        with allowing(ledger, allow):
            has_work = (choice and _can_go_ahead(home, ledger, choice)) or has_open_batches(ledger)
            yield [Waiting("model work that you asked for")] if has_work else []


def keep_from_models(home: Home, name: str) -> str:
    """Returns the setting. A name that is no path must match a session: a misspelt one would be sent after all."""
    import tomlkit  # Every run imports this module, and few leave anything out.

    from harvest_assets.ingest.session_ids import transcripts_of_project, transcripts_of_session

    with open_ledger(home) as ledger:
        if "/" in name or "\\" in name or transcripts_of_project(ledger, typed_path(name)):
            key, values = "models.skip_projects", {typed_path(name)}
        else:
            key, values = "models.skip_sessions", {row["session_id"] for row in transcripts_of_session(ledger, name)}
    set_value(home, key, tomlkit.item(sorted(values.union(get_value(home, key)))).as_string())
    return key


def _can_go_ahead(home: Home, ledger: Ledger, choice: Choice) -> bool:
    if not why_calls_wait(home, ledger, choice, EXTRACTION, False) and read_queue(home, ledger, unattended=False).ready:
        return True
    return bool(unjudged(home, ledger)) and not why_calls_wait(home, ledger, judge_of(home, choice), JUDGING, False)
