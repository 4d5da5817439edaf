"""A command that needs the store to itself waits for the run under way, and says so."""

from contextlib import AbstractContextManager

from harvest_assets.cli.output import note
from harvest_assets.store.home import Home


def taking_turns(home: Home) -> AbstractContextManager[None]:
    return home.run_lock(on_wait=say_waiting)


def say_waiting() -> None:
    note("Waiting for another run to finish…")
