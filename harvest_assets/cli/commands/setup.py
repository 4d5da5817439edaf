"""A first use: the guided set-up, and the demo."""

import shlex
import sys
from pathlib import Path
from typing import TYPE_CHECKING

import click

from harvest_assets.cli.output import note, show, show_table
from harvest_assets.cli.running import harvest
from harvest_assets.deliver.agents import AGENT_NAMES
from harvest_assets.store.errors import HarvestError
from harvest_assets.store.home import Home
from harvest_assets.store.phrases import counted

if TYPE_CHECKING:
    from harvest_assets.ingest.project_list import ProjectSummary


@click.command("setup")
@click.option("--yes", "-y", is_flag=True, help="Track every project and mine it, and decline every offer.")
@click.pass_obj
def setup_command(home: Home, yes: bool) -> None:
    """Start here: find your projects, mine them, choose what else to turn on, and audit one.

    Nothing is sent, spent, scheduled or changed outside the store unless you say yes to it.
    """
    from harvest_assets.cli.model_offer import offer_any_model
    from harvest_assets.ingest.project_list import list_projects
    from harvest_assets.models.hub import NLI, without_download
    from harvest_assets.store.ledger import open_ledger

    if not yes and not sys.stdin.isatty():
        raise HarvestError("There is no terminal to ask on. To track and mine everything: harvest setup --yes")
    with open_ledger(home) as ledger:
        projects = list_projects(home, ledger)
    if not projects:
        raise HarvestError("No agent's transcripts were found. To see where Harvest looked: harvest doctor")
    agents = sorted({agent for project in projects for agent in project.agents})
    show(f"Found {counted(sum(project.sessions for project in projects), 'session')} of {', '.join(agents)}:")
    rows = (
        (n, p.project or "(unresolved)", p.sessions, "tracked" if p.tracked else "") for n, p in enumerate(projects, 1)
    )
    show_table(("", "Project", "Sessions", ""), rows)
    for target in ["--all"] if yes else _ask_what_to_track(projects):
        harvest("track", target)
    with without_download(NLI):
        harvest("backfill")
    if yes:
        show("\nFor a model extractor, the daemon and delivery to your agents, run `harvest setup` in a terminal.")
    else:
        offer_any_model(home)
        _offer_agents_and_daemon(home, agents)
        show("\nTo undo all of this outside the store: harvest uninstall")
    _audit_one_project(home, yes)


def _audit_one_project(home: Home, yes: bool) -> None:
    """The one that the user is in, else the busiest whose folder is here."""
    from harvest_assets.ingest.project_list import list_projects
    from harvest_assets.store.ledger import open_ledger
    from harvest_assets.store.projects import project_of

    with open_ledger(home) as ledger:
        here = project_of(ledger, ".")
        mined = [p.project for p in list_projects(home, ledger) if p.project and p.tracked and p.sessions]
    if mined:
        show()
        chosen = max(mined, key=lambda project: (project == here, Path(project).is_dir()))
        harvest("audit", "--project", chosen, *["--report"] * yes)
    if mined[1:]:
        show("For another project, run `harvest audit` in its folder.")


def _ask_what_to_track(projects: list["ProjectSummary"]) -> list[str]:
    return list(click.prompt("Track which? (all, or numbers)", "all", value_proc=lambda text: _targets(text, projects)))


def _targets(answer: str, projects: list["ProjectSummary"]) -> list[str]:
    if answer.strip().lower() == "all":
        return ["--all"]
    folders = {str(number): summary.project for number, summary in enumerate(projects, 1) if summary.project}
    chosen = answer.replace(",", " ").split()
    if unknown := [word for word in chosen if word not in folders]:
        raise click.BadParameter(f"{unknown[0]} is not the number of a project with a folder.")
    return [folders[number] for number in chosen]


def _offer_agents_and_daemon(home: Home, agents: list[str]) -> None:
    """`connect` offers mining at the end of a session, which leaves a timer little to do."""
    from harvest_assets.store.settings.delivery import DeliverySettings

    for agent, name in AGENT_NAMES.items():
        if agent in agents:
            _offer(f"Hand the lessons to {name}? You will see the change first.", "connect", agent)
    if not DeliverySettings.load(home).mine_at_session_end:
        question = "Keep up in the background, with a timer that runs every five minutes?"
        _offer(question, "daemon", "install", "--every", "5m")


def _offer(question: str, *arguments: str) -> None:
    if click.confirm(f"\n{question}", default=False):
        try:
            harvest(*arguments)
        except click.ClickException as error:
            note(f"That did not work: {error.message}")
        except click.Abort:
            note("Left as it was.")


@click.command("demo")
@click.option(
    "--folder", type=click.Path(file_okay=False, path_type=Path), help="Where. By default, in the cache folder."
)
def demo_command(folder: Path | None) -> None:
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
