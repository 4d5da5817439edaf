"""What assets share: the store, the options of the run, and the way they show tables and checks."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING, Any, Self

import dagster as dg
from pydantic import Field

from harvest_assets.defs.runs import around_queued_run, is_from_cli
from harvest_assets.store.home import Home
from harvest_assets.store.ledger import open_ledger
from harvest_assets.store.phrases import counted
from harvest_assets.store.schema import Table

if TYPE_CHECKING:
    from harvest_assets.pipeline.publication import Audit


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
    allow: float | None = Field(default=None, description="Dollars, or calls, that this run may spend past a cap.")
    batch: bool = Field(default=False, description="Send model work as a batch, which a later run collects.")
    unattended: bool = Field(default=False, description="Nobody is watching: a sensor or a timer started the run.")
    one_core: bool = Field(default=False, description="Start no further processes, as in a slot of a cluster's worker.")

    @property
    def home(self) -> Home:
        return Home.from_env()

    @contextmanager
    def yield_for_execution(self, context: dg.InitResourceContext) -> Iterator[Self]:
        with ExitStack() as stack:
            if self.allow is not None:
                from harvest_assets.models.budget import allowing

                stack.enter_context(allowing(stack.enter_context(open_ledger(self.home)), self.allow))
            yield self


class LockedStore(dg.ConfigurableResource["LockedStore"]):
    """The store with the run lock held. A second run waits for the first."""

    @property
    def home(self) -> Home:
        return Home.from_env()

    @contextmanager
    def yield_for_execution(self, context: dg.InitResourceContext) -> Iterator[Self]:
        instance, run = context.instance, context.run
        # The command line holds the lock already, on behalf of a cluster's workers too.
        if not instance or not run or is_from_cli(run):
            yield self
        else:
            with around_queued_run(self.home, instance, run):
                yield self


RESOURCES = {"scope": Scope(), "store": LockedStore()}


def table_metadata(table: Table) -> dict[str, Any]:
    columns = [dg.TableColumn(column.name, column.sql_type, column.doc) for column in table.columns]
    return {"dagster/column_schema": dg.TableSchema(columns), "dagster/table_name": table.name}


def check_results(audit: "Audit", asset: str) -> list[dg.AssetCheckResult]:
    severity = dg.AssetCheckSeverity.WARN if audit.lets_through else dg.AssetCheckSeverity.ERROR
    outcome = ", and went through so that text could be purged" if audit.lets_through else ""
    return [
        dg.AssetCheckResult(
            asset_key=asset,
            check_name=name,
            passed=not rows,
            severity=severity,
            metadata={"failing_rows": rows},
            description=f"{counted(rows, 'row')} failed{outcome}." if rows else None,
        )
        for name, rows in audit.failing_rows.items()
    ]
