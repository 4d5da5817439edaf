import shlex
from pathlib import Path

import click

from harvest_assets.cli.nested import harvest
from harvest_assets.cli.output import show


@click.command("demo")
@click.option(
    "--folder", type=click.Path(file_okay=False, path_type=Path), help="Where. By default, in the cache folder."
)
def command(folder: Path | None) -> None:
    """Show the whole loop on a bundled sample, in a store of its own.

    It reads none of your transcripts and changes none of your settings.
    """
    from platformdirs import user_cache_path

    from harvest_assets.cli.commands.impact import show_impact
    from harvest_assets.curate.impact.measure import measure_impact
    from harvest_assets.store.lineage import fetch, read_lineage
    from harvest_assets.work.demo.sample import Sample
    from harvest_assets.work.demo.stage import backdate_deliveries, demo_stage

    folder = (folder or user_cache_path("harvest", appauthor=False) / "demo").resolve()
    with demo_stage(folder) as (home, user_home):
        sample = Sample(user_home)
        show("This is a sample: a fortnight of two made-up projects, written for this demo.")
        _heading(f"1. The first week: {sample.write_first_week()} sessions of Claude Code and Codex")
        harvest("track", "--all")
        harvest("backfill")
        _heading("2. The lessons in it")
        harvest("lessons")
        with read_lineage(home) as db:
            [most_said] = fetch(db, "SELECT learning_id FROM learnings ORDER BY sessions DESC, learning_id LIMIT 1")
        _heading("3. Each can be traced to the lines that said it")
        harvest("why", most_said["learning_id"])
        _heading("4. The promoted ones go to the agents, at the start of the second week")
        for project in sample.projects:
            harvest("export", "rules", "--project", str(project), "--to", "AGENTS.md")
        backdate_deliveries(home, sample.delivered_at)
        _heading(f"5. The second week: {sample.write_second_week()} more sessions")
        harvest("backfill")
        show(f"\nTo look around afterwards: HARVEST_HOME={shlex.quote(str(home.root))} harvest web (or ui, or digest)")
        show("For your own history: harvest setup")
        _heading("6. Did the mistakes stop?")
        with read_lineage(home) as db:
            for impact in reversed(measure_impact(db)):
                show_impact(impact)


def _heading(text: str) -> None:
    click.secho(f"\n{text}", bold=True)
