"""The review queue, a project's rulebook and audit, and the diff that writes them to its files."""

from collections.abc import Mapping, Sequence

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from harvest_assets.curate.audit.findings import AuditFinding, Kind
from harvest_assets.curate.audit.report import Report, audit, targets_of
from harvest_assets.curate.known import undismiss
from harvest_assets.curate.review import BATCH, each_conflict_once, next_to_review, waiting_lessons
from harvest_assets.curate.search import list_lessons
from harvest_assets.curate.similarity import ModelsUnavailable
from harvest_assets.curate.statements import Statement
from harvest_assets.deliver.editing.change import Change
from harvest_assets.deliver.impact import current_impact
from harvest_assets.deliver.sweep import Sweep, lines_in, stating_lines
from harvest_assets.store.errors import HarvestError
from harvest_assets.store.ids import stable_id
from harvest_assets.store.ledger import open_ledger
from harvest_assets.store.lineage import Row, read_lineage
from harvest_assets.store.phrases import shortened
from harvest_assets.store.publish import publish
from harvest_assets.web.cards import cards_for
from harvest_assets.web.forms import Form, posted
from harvest_assets.web.site import Notice, Site, asked, paged, render, site_of
from harvest_assets.web.text import line_key, link, short_path

# The review queue.


def queue(request: Request) -> Response:
    site, project = site_of(request), asked(request, "project")
    skipped, widened = request.query_params.get("skip", "").split(), "all" in request.query_params
    confidence = "low" if widened else "medium"
    best = next_to_review(site.home, project, confidence=confidence, stale=widened, skipped=skipped)
    lessons = [card.learning for card in best]
    with read_lineage(site.home) as db:
        waiting = waiting_lessons(db, project, confidence, widened)
        held_back = len(waiting_lessons(db, project, "low", stale=True)) - len(waiting)
    seen = [*skipped, *(row["learning_id"] for row in lessons)]
    return render(
        request,
        "review.html",
        projects=site.projects(),
        lessons=lessons,
        cards=cards_for(site.home, lessons),
        waiting=len(waiting),
        held_back=held_back,
        skipped=skipped,
        seen=seen,
        later=sum(row["learning_id"] not in seen for row in each_conflict_once(waiting)),
    )


_MOST_CARDS = 10  # Of lessons, so that the rulebook stays within reach. Review has the rest.


def rulebook(request: Request) -> Response:
    site = site_of(request)
    projects, here = site.projects(), site.project_here()
    project = asked(request, "project") or (here if here in projects else next(iter(projects), None))
    if not project or request.query_params.keys() & {"all", "skip"}:  # Review had this address first.
        return queue(request)
    home, folder = site.home, site.folder_of(project)
    impacts = {impact.learning_id: impact for impact in current_impact(home, project)}
    try:
        report, audited = audit(home, folder), True
    except ModelsUnavailable as error:
        report, audited = Report(folder, {}, [], [], [str(error)]), False
    with read_lineage(home) as db:
        waiting = waiting_lessons(db, project)
    rules, lines, unwritten = _rules(site, project, folder)
    on_lines = [finding for finding in report.findings if finding.statement]
    missing = {row["learning_id"]: found for found in report.findings if not found.statement and (row := found.lesson)}
    pending = [row for found in missing.values() if (row := found.lesson) and row["status"] == "pending"]
    urgent = each_conflict_once([*(row for row in waiting if row["contested"]), *pending])[:_MOST_CARDS]
    shown = {key for row in urgent for key in (row["learning_id"], *row["conflicts"])}
    shown |= {finding.lesson["learning_id"] for finding in on_lines if finding.lesson}
    # A quiet audit leaves room for what was said only once.
    more = [card.learning for card in next_to_review(home, project, max(BATCH - len(urgent), 0), skipped=shown)]
    more = [row for row in more if shown.isdisjoint(row["conflicts"])]
    shown |= {key for row in more for key in (row["learning_id"], *row["conflicts"])}
    return render(
        request,
        "rulebook.html",
        project=project,
        projects=projects,
        report=report,
        audited=audited,
        on_lines=on_lines,
        missing=missing,
        urgent=urgent,
        more=more,
        unshown=sum(row["learning_id"] not in shown for row in waiting),
        cards=cards_for(home, urgent + more),
        page=paged(request, [row for row in rules if not row["contested"]]),
        lines=lines,
        unwritten=unwritten,
        impacts=impacts,
    )


def diff(request: Request) -> Response:
    """The diff of one line if the address names it, and else of the rules that are in no file."""
    site, query = site_of(request), request.query_params
    project = query.get("project", "")
    folder = site.folder_of(project)
    offered = [] if "line" in query else _rules(site, project, folder)[2]
    chosen = query.getlist("add") if "chosen" in query else [row["learning_id"] for row in offered]
    changes, problem = list[Change](), None
    try:
        changes = list(filter(None, _sweep(site, folder, chosen, query).plan().changes))
    except HarvestError as error:
        problem = str(error)
    shown = {"changes": changes, "problem": problem, "offered": offered, "chosen": chosen, "folder": folder}
    return render(request, "diff.html", 200, **shown, diff_mark=mark_of(changes))


def write(request: Request, form: Form) -> Notice:
    site, project = site_of(request), form.get("project", "")
    folder = site.folder_of(project)
    sweep = _sweep(site, folder, form.get("add", "").split(), form)
    require_as_shown((plan := sweep.plan()).changes, form)
    sweep.write(plan)
    names = " and ".join(short_path(change.path, folder) for change in plan.changes if change)

    def undo() -> Notice:
        sweep.take_back(plan)
        return Notice(f"Undone: {names} is as it was.")

    return Notice(f"Wrote {names}.", undo=undo, subject=form.get("draft"), leads_to=link("/", project=project))


def dismiss(request: Request, form: Form) -> Notice:
    site, key = site_of(request), form.get("line", "")
    line = find_line(site.folder_of(form.get("project", "")), key)
    kind: Kind = "ignored" if form.get("finding") == "ignored" else "outdated"
    Sweep(site.home).reject(AuditFinding(kind, line.text, "", statement=line))

    def undo() -> Notice:
        with open_ledger(site.home) as ledger:
            undismiss(ledger, kind, line)
        publish(site.home)
        return Notice(f"Undone: the finding is back on “{shortened(line.text, 120)}”")

    return Notice(f"Dismissed until later sessions show it again: {shortened(line.text, 120)}", undo=undo)


def find_line(folder: str, key: str) -> Statement:
    for line in lines_in(folder):
        if line_key(line) == key and not line.exported:
            return line
    raise HarvestError("That line has changed or moved since you saw it. Find it again in the rulebook.")


def mark_of(changes: Sequence[Change]) -> str:
    return stable_id(*(change.diff() for change in changes if change))


def require_as_shown(changes: Sequence[Change], form: Form) -> None:
    if mark_of(changes) != form.get("diff"):
        raise HarvestError("The diff has changed since you saw it, so nothing was written. This is how it is now.")


def _rules(site: Site, project: str, folder: str) -> tuple[list[Row], dict[str, Statement], list[Row]]:
    """The promoted lessons, the lines that say them, and those of the project that could be added to its files."""
    with read_lineage(site.home) as db:
        rules, writable = list_lessons(db, project, ("promoted",)), targets_of(db, project, folder)
    lines = stating_lines(site.home, folder, rules)
    unwritten = [row for row in rules if row["project"] and not row["contested"] and row["learning_id"] not in lines]
    return rules, lines, unwritten if writable else []


def _sweep(site: Site, folder: str, additions: list[str], fields: Mapping[str, str]) -> Sweep:
    replacements = {find_line(folder, fields["line"]): fields.get("text", "")} if fields.get("line") else {}
    return Sweep(site.home, folder, additions, replacements)


ROUTES = [
    Route("/review", queue),
    Route("/", rulebook),
    Route("/diff", diff),
    Route("/diff", posted(write), methods=["POST"]),
    Route("/dismiss", posted(dismiss), methods=["POST"]),
]
