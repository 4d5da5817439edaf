"""What a feature owes every run. Each declares one `Lifecycle`, and `pipeline/features.py` lists them."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from harvest_assets.store.home import Home
from harvest_assets.store.ledger import Ledger

Redact = Callable[[str], str]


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
    """Does nothing, for a step in which a feature has nothing to do."""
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
    # Applies changed rules of redaction to the ledger. A run does so first, in one transaction for all features.
    # Its SQL may call `redact(text)`, and `redact_each(texts)` on a JSON array.
    redact: Callable[[Home, Ledger, Redact], object]
    # Applies them to files and indexes, once tables redacted by them are published. After a crash it is called again.
    after_redaction: Callable[[Home, Ledger, Redact], object]
    # The clock has stepped back to this time stamp: ends the waits that were counted from a later one.
    end_waits: Callable[[Ledger, str], object] = nothing
    # Lines for the end of a run that did something.
    advice: Callable[[Home, Ledger], Iterable[str]] = nothing
