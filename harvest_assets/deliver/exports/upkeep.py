"""Sets exports up, refreshes them and removes them."""

import json
from collections.abc import Iterable
from contextlib import AbstractContextManager
from pathlib import Path

from harvest_assets.deliver import deliveries
from harvest_assets.deliver.editing import change
from harvest_assets.deliver.editing.change import made_folders
from harvest_assets.deliver.exports import rules, tables, vault
from harvest_assets.deliver.exports.model import FOR_AGENTS, Export, Rendering
from harvest_assets.deliver.exports.obstacles import remember_obstacles
from harvest_assets.deliver.exports.planning import Plan, Written, plan_changes
from harvest_assets.ingest.manifest import is_redaction_due
from harvest_assets.store.errors import HarvestError
from harvest_assets.store.home import Home
from harvest_assets.store.ledger import Ledger, transaction
from harvest_assets.store.locks import hold
from harvest_assets.store.tracking import DRAFT_REFUSED

_REGISTER = """
INSERT INTO exports (path, kind, project, max_tokens, set_up_for) VALUES (?, ?, ?, ?, ?)
ON CONFLICT DO UPDATE SET project = excluded.project, max_tokens = excluded.max_tokens, set_up_for = excluded.set_up_for
"""


def exports_in(ledger: Ledger) -> list[Export]:
    rows = ledger.execute("SELECT kind, path, project, max_tokens, set_up_for FROM exports ORDER BY kind, path")
    return [Export(kind, Path(path), *rest) for kind, path, *rest in rows]


def share(ledger: Ledger, path: Path, agent: str) -> None:
    """Another agent reads what `connect` set up, so that must outlast the first one's `disconnect`."""
    add = "UPDATE exports SET set_up_for = set_up_for || ' ' || ?1 WHERE path = ?2 AND NOT instr(set_up_for, ?1)"
    ledger.execute(add, (agent, str(path)))


def unshare(ledger: Ledger, agent: str) -> None:
    drop = "UPDATE exports SET set_up_for = trim(replace(' ' || set_up_for, ' ' || ?1, '')) WHERE set_up_for != ?1"
    ledger.execute(drop, (agent,))


def plan_export(home: Home, ledger: Ledger, export: Export) -> Plan:
    if is_redaction_due(home, ledger):
        raise HarvestError("The lessons are not yet redacted by the new rules. First: harvest run")
    for other in exports_in(ledger):
        is_taken = other.kind != export.kind or (export.kind in FOR_AGENTS and other.project != export.project)
        if other.path == export.path and is_taken:
            raise HarvestError(f"{export.path} holds another export. First: harvest export remove {export.path}")
    if export.kind in FOR_AGENTS:
        rendering = rules.render(ledger, export)
    else:
        rendering = (vault if export.kind == "vault" else tables).render(home, export)
    return plan_changes(export, rendering, _written(ledger, export))


def plan_removal(ledger: Ledger, export: Export) -> Plan:
    return plan_changes(export, Rendering(), _written(ledger, export))


def set_up(home: Home, ledger: Ledger, export: Export) -> Plan:
    """Writes it, and keeps it current from now on. A file in the way stops it before anything is written."""
    with _lock(home):
        plan = plan_export(home, ledger, export)
        refuse_problems(plan)
        change.check(plan.changes)
        ledger.execute(_REGISTER, (str(export.path), export.kind, export.project, export.max_tokens, export.set_up_for))
        _carry_out(ledger, plan)
    refuse_problems(plan)
    return plan


def refresh_all(home: Home, ledger: Ledger) -> list[Plan]:
    """One that cannot be written keeps its problem, for `status`, and makes a run due once its obstacle changes."""
    with _lock(home):
        return [_refresh(home, ledger, export) for export in exports_in(ledger)]


def refresh_now(home: Home, ledger: Ledger, only_for_agents: bool = False) -> list[str]:
    """Refreshes exports where no check has just passed, as after a decision. Returns why some could not follow."""
    with _lock(home):
        exports = [export for export in exports_in(ledger) if export.kind in FOR_AGENTS or not only_for_agents]
        if exports and DRAFT_REFUSED.get(ledger):
            return ["the last run failed a check. See: harvest run"]
        plans = [_refresh(home, ledger, export) for export in exports]
    return [plan.problems[0] for plan in plans if plan.problems]


def remove(home: Home, ledger: Ledger, export: Export) -> Plan:
    """Takes out what Harvest wrote, and leaves what the user did."""
    with _lock(home):
        plan = plan_removal(ledger, export)
        _carry_out(ledger, plan)
        refuse_problems(plan)
        give_up(ledger, [str(export.path)])
    return plan


def give_up(ledger: Ledger, paths: Iterable[str]) -> int:
    """Stops keeping these current, and leaves their files as they are. Returns how many there were."""
    return ledger.executemany("DELETE FROM exports WHERE path = ?", [(path,) for path in paths]).rowcount


def move_export(ledger: Ledger, path: str, project: str) -> None:
    ledger.execute("UPDATE exports SET project = ? WHERE path = ?", (project, path))


def refuse_problems(plan: Plan) -> None:
    if plan.problems:
        raise HarvestError(_summary(plan.problems))


def _refresh(home: Home, ledger: Ledger, export: Export) -> Plan:
    # A decision made meanwhile sets `due` back to 1. A crash leaves it at 2.
    ledger.execute("UPDATE exports SET due = 2 WHERE path = ?", (str(export.path),))
    try:
        _check_still_there(ledger, export)
        plan = plan_export(home, ledger, export)
        _carry_out(ledger, plan)
    except (HarvestError, OSError) as error:
        plan = Plan(export, Rendering(), problems=[str(error)], obstacles=[export.path])
        _note_problems(ledger, plan)
    ledger.execute("UPDATE exports SET due = 0 WHERE path = ? AND due = 2", (str(export.path),))
    return plan


def _carry_out(ledger: Ledger, plan: Plan) -> None:
    export, done = plan.export, []
    files = [edit.path for step in plan.steps for edit in step.changes]
    folders = {*_own_folders(ledger, export), *made_folders(ledger, *files)}
    for step in plan.steps:
        with plan.noting_problems(*(edit.path for edit in step.changes)):
            change.apply(step.changes)
            done.append(step)
    change.remove_empty_folders(folders)
    target, written = str(export.path), {step.written.path for step in done if step.written}
    with transaction(ledger):
        ledger.executemany("DELETE FROM exported_files WHERE export = ? AND key = ?", [(target, s.key) for s in done])
        ledger.executemany(
            "INSERT INTO exported_files VALUES (?, ?, ?, ?)",
            [(target, step.key, str(step.written.path), step.written.fingerprint) for step in done if step.written],
        )
        existing = json.dumps(sorted(name for name in folders if Path(name).is_dir()))
        ledger.execute("UPDATE exports SET folders = ? WHERE path = ?", (existing, target))
        if export.kind in FOR_AGENTS and not (plan.problems and not written):
            delivered = [key for key, path in plan.rendering.lessons.items() if path in written]
            deliveries.record_export(ledger, delivered, _channel(export), export.project, target)
        _note_problems(ledger, plan)


def _check_still_there(ledger: Ledger, export: Export) -> None:
    """A vault on a disk that is not mounted, or in a folder that was moved, is not built anew."""
    folder = export.path if export.kind == "vault" else export.path.parent
    if export.kind not in FOR_AGENTS and _written(ledger, export) and not folder.is_dir():
        raise HarvestError(f"{folder} is gone.")


def _note_problems(ledger: Ledger, plan: Plan) -> None:
    problem = _summary(plan.problems) if plan.problems else None
    ledger.execute("UPDATE exports SET problem = ? WHERE path = ?", (problem, str(plan.export.path)))
    remember_obstacles(ledger, plan.export.path, plan.obstacles)


def _summary(problems: list[str]) -> str:
    return problems[0] + (f" ({len(problems) - 1} more files have problems.)" if problems[1:] else "")


def _channel(export: Export) -> str:
    return "skill" if export.kind == "skill" else "rules"


def _written(ledger: Ledger, export: Export) -> dict[str, Written]:
    rows = ledger.execute("SELECT key, path, fingerprint FROM exported_files WHERE export = ?", (str(export.path),))
    return {key: Written(Path(path), fingerprint) for key, path, fingerprint in rows}


def _own_folders(ledger: Ledger, export: Export) -> list[str]:
    row = ledger.execute("SELECT folders FROM exports WHERE path = ?", (str(export.path),)).fetchone()
    return list(json.loads(row[0])) if row else []


def _lock(home: Home) -> AbstractContextManager[None]:
    return hold(home.lock_path("exports"))
