import click

from harvest_assets.cli.lesson_text import confirm_retiring, show_outcome
from harvest_assets.cli.options import chosen_project, reason_option
from harvest_assets.cli.output import json_option
from harvest_assets.store.errors import HarvestError
from harvest_assets.store.home import Home


@click.command("promote")
@click.argument("lesson", metavar="ID")
@click.option("--user", "user_scope", is_flag=True, help="For all projects.")
@click.option("--project", metavar="PATH", help="For this project, in place of the one in which it was found.")
@reason_option
@json_option
@click.pass_obj
def command(home: Home, lesson: str, user_scope: bool, project: str | None, reason: str | None, as_json: bool) -> None:
    """Hand a lesson to your agents.

    It supersedes any promoted lesson that it conflicts with: that one is named first, and a terminal asks.
    `harvest undo` takes it back.
    """
    from harvest_assets.curate.decisions import promote, retired_by
    from harvest_assets.curate.update import catch_up_with_decisions

    if user_scope and project:
        raise HarvestError("Give either --user or --project PATH.")
    project = chosen_project(home, project)
    confirm_retiring(retired_by(home, lesson, project))
    show_outcome(promote(home, lesson, reason, user_scope=user_scope, project=project), as_json)
    catch_up_with_decisions(home)
