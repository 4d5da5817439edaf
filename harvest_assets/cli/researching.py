"""Runs the research job through the asset graph, for `research run` and the timer."""

from harvest_assets.cli.output import progress_bar
from harvest_assets.cli.running import taking_turns
from harvest_assets.research.queue import PassReport, due_targets, passes_since, scheduled_work_is_due
from harvest_assets.store.clock import stamp
from harvest_assets.store.home import Home
from harvest_assets.store.ledger import open_ledger


def run_research(home: Home, limit: int | None = None, unattended: bool = False) -> list[PassReport]:
    """Runs the research that is due. With nothing due, Dagster is not even imported."""
    with taking_turns(home), open_ledger(home) as ledger:
        if not (scheduled_work_is_due(home, ledger) if unattended else due_targets(ledger, 1)):
            return []
        started = stamp()
        with progress_bar():
            from harvest_assets.definitions import defs
            from harvest_assets.defs.launch import run_graph
            from harvest_assets.defs.research import research_arguments

            run_graph(home, defs.resolve_job_def("research"), research_arguments(limit, unattended))
        return passes_since(ledger, started)
