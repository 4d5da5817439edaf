"""What the features add to a run's housekeeping. A module here defines any of these functions:

`waiting(home, ledger) -> Iterable[Waiting]`
    Work that no changed file announces. Called by every `run`, `status` and sensor tick, so it must be quick.
`advice(home, ledger) -> Iterable[str]`
    Lines for the end of a run that did something.
`before_removal(home, ledger, removal) -> None`
    Purges the ledger, inside the transaction in which the transcripts leave it.
`after_removal(home, ledger, removal) -> None`
    Purges files, once tables without the transcripts are published. After a crash it is called again.

Every run imports every module here, so what only a purge or advice needs is imported inside that function.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from harvest_assets.store.discovery import modules_in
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


def chores(name: str) -> Iterator[Callable[..., Any]]:
    return (getattr(module, name) for module in modules_in(__name__) if hasattr(module, name))


def waiting_chores(home: Home, ledger: Ledger) -> list[Waiting]:
    return [item for find in chores("waiting") for item in find(home, ledger)]
