import click

from harvest_assets.cli.lesson_text import show_lessons
from harvest_assets.cli.options import chosen_project, confidence_option, limit_option, project_option
from harvest_assets.cli.output import json_option
from harvest_assets.store.home import Home

_STATUSES = ("promoted", "pending", "rejected", "expired", "superseded")
_KINDS = ("rule", "fix", "decision", "insight", "takeaway")
_OPEN_KINDS = ("question", "todo", "hypothesis")


@click.command("lessons")
@project_option
@click.option("--status", type=click.Choice([*_STATUSES, "all"]), help="By default, promoted and pending.")
@confidence_option
@click.option("--kind", type=click.Choice([*_KINDS, *_OPEN_KINDS, "open"]), help="Only this kind.")
@limit_option
@json_option
@click.pass_obj
def command(
    home: Home, project: str | None, status: str | None, confidence: str, kind: str | None, limit: int, as_json: bool
) -> None:
    """List the lessons: promoted ones first, then those that wait, best first.

    The kinds question, todo and hypothesis list what sessions left open, newest first, and `open` lists all three.
    These are findings, and never become lessons.
    """
    from harvest_assets.cli.session_text import show_open_findings
    from harvest_assets.curate.search import list_findings, list_lessons
    from harvest_assets.store.lineage import read_lineage

    if kind and kind not in _KINDS:
        if status:
            raise click.UsageError("Questions, todos and hypotheses have no --status.")
        with read_lineage(home) as db:
            findings = list_findings(db, chosen_project(home, project), _OPEN_KINDS if kind == "open" else [kind])
        show_open_findings(findings, limit, as_json)
        return
    statuses = _STATUSES if status == "all" else (status,) if status else _STATUSES[:2]
    with read_lineage(home) as db:
        lessons = list_lessons(db, chosen_project(home, project), statuses, confidence, kind)
    show_lessons(lessons, limit, as_json, "No such lessons. For the doubtful ones too: --confidence low")
