import shlex
from pathlib import Path

import click

from harvest_assets.cli.output import show
from harvest_assets.cli.running import harvest
from harvest_assets.store.home import Home


@click.command("demo")
@click.option(
    "--folder", type=click.Path(file_okay=False, path_type=Path), help="Where. By default, in the cache folder."
)
def command(folder: Path | None) -> None:
    """Show the whole loop on a bundled sample, in a store of its own.

    It reads none of your transcripts and changes none of your settings.
    """
    from platformdirs import user_cache_path

    from harvest_assets.admin.demo import Sample, backdate_deliveries, demo_stage
    from harvest_assets.models.hub import NLI, without_download

    folder = (folder or user_cache_path("harvest", appauthor=False) / "demo").resolve()
    with demo_stage(folder) as (home, user_home), without_download(NLI):
        sample = Sample(user_home)
        project = str(sample.projects[0])
        show("This is a sample: a fortnight of two made-up projects, model-written for this demo.")
        _heading(f"1. The first week: {sample.write_first_week()} sessions of Claude Code and Codex")
        harvest("track", "--all")
        _heading("2. The audit of one project")
        harvest("audit", "--project", project, "--report")
        _heading("3. In a terminal, one key decides each. Accepting what is missing and outdated writes this")
        _accept_all(home, project)
        backdate_deliveries(home, sample.delivered_at)
        _heading(f"4. The second week: {sample.write_second_week()} more sessions")
        harvest("backfill")
        _heading("5. Did the mistakes stop?")
        harvest("impact", "--project", project)
        show(f"\nTo look around: HARVEST_HOME={shlex.quote(str(home.root))} harvest web (or ui, or digest)")
        show("For your own history, in one of your repositories: harvest audit")


def _accept_all(home: Home, project: str) -> None:
    from harvest_assets.cli.changes import show_changes
    from harvest_assets.curate.audit.report import audit
    from harvest_assets.deliver.sweep import Sweep

    sweep = Sweep(home)
    for finding in audit(home, project).findings:
        if finding.finding == "missing" or finding.proposal is not None:
            sweep.accept(finding)
    plan = sweep.plan()
    show_changes(plan.changes)
    sweep.write(plan)


def _heading(text: str) -> None:
    click.secho(f"\n{text}", bold=True)
