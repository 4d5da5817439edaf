import click

from harvest_assets.cli.lesson_options import confidence_option, limit_option
from harvest_assets.cli.lesson_text import show_lessons
from harvest_assets.cli.options import chosen_project, project_option
from harvest_assets.cli.output import json_option
from harvest_assets.store.home import Home

_STATUSES = ("promoted", "pending", "rejected", "expired", "superseded")


@click.command("lessons")
@project_option
@click.option("--status", type=click.Choice([*_STATUSES, "all"]), help="By default, promoted and pending.")
@confidence_option
@click.option("--kind", type=click.Choice(["rule", "fix", "decision", "insight", "takeaway"]), help="Only this kind.")
@limit_option
@json_option
@click.pass_obj
def command(
    home: Home, project: str | None, status: str | None, confidence: str, kind: str | None, limit: int, as_json: bool
) -> None:
    """List the lessons: promoted ones first, then those that wait, best first."""
    from harvest_assets.curate.search import list_lessons
    from harvest_assets.store.lineage import read_lineage

    statuses = _STATUSES if status == "all" else (status,) if status else _STATUSES[:2]
    with read_lineage(home) as db:
        lessons = list_lessons(db, chosen_project(home, project), statuses, confidence, kind)
    show_lessons(lessons, limit, as_json, "No such lessons. For the doubtful ones too: --confidence low")
