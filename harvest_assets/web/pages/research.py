"""Queues and runs research, and shows its briefs with their sources."""

import json
import os
import subprocess

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from harvest_assets.admin.daemon.process import PYTHON_MODULE
from harvest_assets.curate.search import list_briefs, list_targets
from harvest_assets.research.decisions import approve, discard, quarantine, queue_suggestions, queue_term
from harvest_assets.research.queue import due_targets
from harvest_assets.research.suggestions import suggestions
from harvest_assets.store.errors import HarvestError
from harvest_assets.store.ids import stable_id
from harvest_assets.store.ledger import open_ledger
from harvest_assets.store.lineage import Row, fetch, read_lineage
from harvest_assets.store.phrases import counted, shortened
from harvest_assets.store.tables.research import CRITERIA
from harvest_assets.web.forms import Form, posted
from harvest_assets.web.site import Notice, asked, paged, render, site_of
from harvest_assets.web.text import link

_QUARANTINED_SHOWN = 10
_PER_RUN = 10
_INTO = {"ingested": approve, "discarded": discard, "quarantined": quarantine}
_VERDICTS = {"approve": "ingested", "discard": "discarded"}


def research(request: Request) -> Response:
    site, project = site_of(request), asked(request, "project")
    with open_ledger(site.home) as ledger, read_lineage(site.home) as db:
        targets, quarantined = list_targets(db, project), list_briefs(db, "quarantined", project=project)
        due = len(due_targets(ledger))
    return render(
        request,
        "research.html",
        projects=site.projects(),
        page=paged(request, targets),
        briefs=quarantined[:_QUARANTINED_SHOWN],
        quarantined=len(quarantined),
        criteria=CRITERIA,
        due=due,
        per_run=_PER_RUN,
    )


def one_target(request: Request) -> Response:
    key = request.path_params["target"]
    with read_lineage(site_of(request).home) as db:
        if not (targets := fetch(db, "FROM research_targets WHERE target_id = $id", {"id": key})):
            raise HTTPException(404, "That term is not in the research queue.")
        briefs = list_briefs(db, *_INTO, target_id=key)
    return render(request, "target.html", target=targets[0], briefs=briefs, criteria=CRITERIA)


def suggested(request: Request) -> Response:
    site = site_of(request)
    rows = [row | {"key": _key(row)} for row in suggestions(site.home, asked(request, "project"))]
    return render(request, "suggestions.html", projects=site.projects(), page=paged(request, rows))


def queue_typed(request: Request, form: Form) -> Notice:
    home, project = site_of(request).home, form.get("project") or None
    added = queue_term(home, form.get("text", ""), project, again="again" in form)
    said = "Queued" if added.outcome == "queued" else f"Already {added.outcome.replace('_', ' ')}"
    return Notice(f"{said}: {added.term}", subject="term", links=[("Open it", f"/research/{added.target_id}")])


def queue_suggested(request: Request, form: Form) -> Notice:
    home, project, keys = site_of(request).home, form.get("project") or None, form.get("chosen", "").split()
    if not (rows := [row for row in suggestions(home, project) if _key(row) in keys]):
        raise HarvestError("Tick a question that is not queued yet.")
    queue_suggestions(home, rows)
    return Notice(f"Queued {counted(len(rows), 'term')}.", leads_to=link("/research", project=project))


def run(request: Request, _form: Form) -> Notice:
    """Runs research as a command of its own, which goes through the asset graph and takes turns with other runs."""
    command = [*PYTHON_MODULE, "harvest_assets", "research", "run", "--json", "--limit", str(_PER_RUN)]
    variables = os.environ | {"HARVEST_HOME": str(site_of(request).home.root)}
    ended = subprocess.run(command, env=variables, stdin=subprocess.DEVNULL, capture_output=True, check=False)
    if ended.returncode:
        reason = ended.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        raise HarvestError(f"The research run failed. {reason}")
    reports = json.loads(ended.stdout)
    briefs = sum(len(report["briefs"]) for report in reports)
    problems = "".join(f" “{report['term']}” waits: {report['problem']}" for report in reports if report["problem"])
    return Notice(
        f"Researched {counted(len(reports), 'term')}, and found {counted(briefs, 'new brief')}.{problems}",
        links=[(shortened(each["term"], 30), f"/research/{each['target_id']}") for each in reports if each["briefs"]],
    )


def decide(request: Request, form: Form) -> Notice:
    if not (verdict := _VERDICTS.get(request.path_params["action"])):
        raise HTTPException(404)
    home, key = site_of(request).home, request.path_params["brief"]
    with read_lineage(home) as db:
        if not (briefs := fetch(db, "FROM briefs WHERE brief_id = $id", {"id": key})):
            raise HarvestError("There is no such brief. It may have been forgotten.")
    term, before = briefs[0]["term"], form.get("seen") or str(briefs[0]["status"])
    _INTO[verdict](home, key, before)
    links = [("Open it", f"/research/{briefs[0]['target_id']}#b{key}")]

    def undo() -> Notice:
        _INTO[before](home, key, verdict)
        return Notice(f"Undone. The brief on “{term}” is {before}.", subject=key, links=links)

    return Notice(f"{verdict.capitalize()} the brief on “{term}”.", undo=undo, links=links)


def _key(suggestion: Row) -> str:
    return stable_id(suggestion["term"], suggestion["project"])


ROUTES = [
    Route("/research", research),
    Route("/research/queue", posted(queue_typed), methods=["POST"]),
    Route("/research/run", posted(run), methods=["POST"]),
    Route("/research/suggestions", suggested),
    Route("/research/suggestions", posted(queue_suggested), methods=["POST"]),
    Route("/research/{target}", one_target),
    Route("/research/{brief}/{action}", posted(decide), methods=["POST"]),
]
