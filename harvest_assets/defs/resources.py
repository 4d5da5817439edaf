"""What assets are handed: the store, the scope of the run, and the run lock."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Self

import dagster as dg
from pydantic import Field

from harvest_assets.store.home import Home


class Scope(dg.ConfigurableResource["Scope"]):
    """What a run covers. The defaults suit a run started from the UI."""

    extra_days: list[str] = Field(
        default=[],
        description="Days besides the run's own partitions. A range would pay for every empty day between them.",
    )
    history_days: list[str] | None = Field(
        default=None,
        description="The days whose every transcript is mined; of the others, only recent ones are. Unset means all.",
    )
    paid: bool = Field(default=True, description="Allow model calls, within the budget, and notifications.")
    unattended: bool = Field(default=False, description="Nobody is watching: a sensor or a timer started the run.")
    one_core: bool = Field(default=False, description="Start no further processes, as in a slot of a cluster's worker.")

    @property
    def home(self) -> Home:
        return Home.from_env()


class LockedStore(dg.ConfigurableResource["LockedStore"]):
    """The store with the run lock held, for assets that use the ledger. A second run waits for the first."""

    @property
    def home(self) -> Home:
        return Home.from_env()

    @contextmanager
    def yield_for_execution(self, context: dg.InitResourceContext) -> Iterator[Self]:
        with self.home.run_lock():
            yield self


RESOURCES = {"scope": Scope(), "store": LockedStore()}
