"""Registers Harvest in an agent's settings, and takes it out again."""

import json
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from harvest_assets.deliver.agents import AGENT_NAMES
from harvest_assets.deliver.connect.entries import Entry
from harvest_assets.deliver.connect.settings import settings_of
from harvest_assets.deliver.editing import change
from harvest_assets.deliver.editing.change import Change
from harvest_assets.store.errors import HarvestError
from harvest_assets.store.home import Home
from harvest_assets.store.ledger import Ledger

_FILE = "file"


@dataclass(frozen=True)
class Step:
    agent: str
    role: str
    change: Change
    created: set[str]  # What Harvest made to hold its entry: the file, and containers in it.
    folders: list[str]  # And the folders that it made for the file.


def connected_agents(home: Home, ledger: Ledger) -> list[str]:
    """By the ledger, or by their settings when the store is a new one."""
    agents = {agent for (agent,) in ledger.execute("SELECT agent FROM connected_files")}
    for agent in AGENT_NAMES.keys() - agents:
        with suppress(HarvestError):  # Settings that Harvest never edited, and cannot read.
            agents |= {step.agent for step in plan_disconnect(home, ledger, agent) if step.change}
    return sorted(agents)


def plan_connect(home: Home, ledger: Ledger, agent: str, with_guard: bool = False) -> list[Step]:
    """The guard's hook, once added, stays until `disconnect`."""
    steps = []
    for role, (path, entry) in settings_of(home, agent, with_guard).items():
        created, folders = _made_for(ledger, path)
        edit = change.plan(path, partial(_added, entry, created))
        steps.append(Step(agent, role, edit, created, sorted({*folders, *change.missing_folders(path)})))
    return steps


def connect(ledger: Ledger, steps: Sequence[Step]) -> None:
    change.apply((step.change for step in steps), new_file_mode=0o600)  # The agent may put keys there later.
    ledger.executemany(
        "INSERT OR REPLACE INTO connected_files VALUES (?, ?, ?, ?, ?)",
        [(str(s.change.path), s.agent, s.role, json.dumps(sorted(s.created)), json.dumps(s.folders)) for s in steps],
    )


def plan_disconnect(home: Home, ledger: Ledger, agent: str) -> list[Step]:
    """Where it was connected, and where the agent's settings are now, in case the store is a new one."""
    settings = settings_of(home, agent)
    recorded = ledger.execute("SELECT path, role FROM connected_files WHERE agent = ?", (agent,))
    places = {path: role for role, (path, _) in settings.items()} | {Path(path): role for path, role in recorded}
    steps = []
    for path, role in places.items():
        created, folders = _made_for(ledger, path)
        edit = change.plan(path, partial(_removed, settings[role][1], created))
        steps.append(Step(agent, role, edit, created, folders))
    return steps


def disconnect(ledger: Ledger, steps: Sequence[Step]) -> None:
    change.apply(step.change for step in steps)
    change.remove_empty_folders(folder for step in steps for folder in step.folders)
    if any(step.role == "hooks" for step in steps):
        ledger.execute("DELETE FROM guards")  # Their hook is gone.
    ledger.executemany("DELETE FROM connected_files WHERE path = ?", [(str(step.change.path),) for step in steps])


def _made_for(ledger: Ledger, path: Path) -> tuple[set[str], list[str]]:
    row = ledger.execute("SELECT created, folders FROM connected_files WHERE path = ?", (str(path),)).fetchone()
    return (set(json.loads(row["created"])), json.loads(row["folders"])) if row else (set(), [])


def _added(entry: Entry, created: set[str], text: str | None) -> str:
    if text is None:
        created.add(_FILE)
    return entry.add(text or "", created)


def _removed(entry: Entry, created: set[str], text: str | None) -> str | None:
    if text is None:
        return None
    rest = entry.remove(text, created)
    return None if _FILE in created and not rest.strip() else rest
