"""What a feature owes every run. Each declares one `Lifecycle`, and `pipeline/features.py` lists them."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from harvest_assets.store.home import Home
from harvest_assets.store.ledger import Ledger


@dataclass(frozen=True)
class Waiting:
    reason: str  # A phrase for `status`, with the remedy if it needs the user.
    due: bool = True  # False when a run now would not move it, as at a spending cap.


@dataclass(frozen=True)
class Removal:
    transcript_ids: frozenset[str]
    session_ids: frozenset[str]
    project: str | None = None  # Set for `before_removal` when a whole project is forgotten.


def nothing(*_: object) -> tuple[()]:
    """For a step in which a feature has nothing to do."""
    return ()


@dataclass(frozen=True, kw_only=True)
class Lifecycle:
    """Every run imports each feature's declaration, so what only a purge or advice needs is imported late."""

    # Work that no changed file announces. Called by every `run`, `status` and sensor tick, so it must be quick.
    waiting: Callable[[Home, Ledger], Iterable[Waiting]]
    # Purges the ledger, inside the transaction in which the transcripts leave it.
    before_removal: Callable[[Home, Ledger, Removal], object]
    # Purges files, once tables without the transcripts are published. After a crash it is called again.
    after_removal: Callable[[Home, Ledger, Removal], object]
    # Lines for the end of a run that did something.
    advice: Callable[[Home, Ledger], Iterable[str]] = nothing
