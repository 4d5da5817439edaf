"""Registers Harvest in an agent's settings, and takes it out again."""

import json
import shlex
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from pathlib import Path, PurePath

from harvest_assets.curate.lesson_commands import runs_wrong
from harvest_assets.deliver.agents import AGENT_NAMES, claude_folder
from harvest_assets.deliver.connect.entries import Entry, OwnFile
from harvest_assets.deliver.connect.launcher import GUARD, PAUSE, SESSION_END
from harvest_assets.deliver.connect.settings import settings_of, takes_hooks
from harvest_assets.deliver.editing import change, json_text
from harvest_assets.deliver.editing.change import Change, EditError, made_folders
from harvest_assets.deliver.guards import set_guard
from harvest_assets.extract.fixes import Commands
from harvest_assets.store.errors import HarvestError
from harvest_assets.store.home import Home
from harvest_assets.store.ledger import Ledger
from harvest_assets.store.settings.delivery import DeliverySettings

_FILE = "file"
_SKILL = "skill"  # How the role of a file starts that several agents may share.


@dataclass(frozen=True)
class Step:
    agent: str
    role: str
    change: Change
    created: set[str]  # What Harvest made to hold its entry: the file, and containers in it.
    folders: list[str]  # And the folders that it made above the file.


def connected_agents(home: Home, ledger: Ledger) -> list[str]:
    """The agents that are connected: by the ledger, or by their settings when the store is a new one."""
    agents = _recorded_agents(ledger)
    for agent in AGENT_NAMES.keys() - agents:
        with suppress(HarvestError):  # Settings that Harvest never edited, and cannot read.
            steps = plan_disconnect(home, ledger, agent)
            agents |= {agent for step in steps if step.change and not step.role.startswith(_SKILL)}
    return sorted(agents)


def plan_connect(
    home: Home, ledger: Ledger, agent: str, with_guard: bool = False, mine: bool | None = None
) -> list[Step]:
    """The guard's hook is there while any command is guarded. `mine` is by default as the settings have it."""
    chosen = DeliverySettings.load(home)
    extras = {
        GUARD: with_guard or ledger.execute("SELECT 1 FROM guards").fetchall(),
        PAUSE: chosen.pause_for_lessons,
        SESSION_END: chosen.mine_at_session_end if mine is None else mine,
    }
    steps = []
    for role, (path, entry) in settings_of(home, agent, [hook for hook in extras if extras[hook]]).items():
        if role != "hooks" or takes_hooks(agent):
            created = _created(ledger, path)
            edit = change.plan(path, partial(_added, entry, created))
            steps.append(Step(agent, role, edit, created, made_folders(ledger, path)))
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
    others = [settings_of(home, other) for other in _recorded_agents(ledger) - {agent}]
    still_read = {path for other in others for path, _ in other.values()}
    steps = []
    for path, role in places.items():
        if path not in still_read:
            created, entry = _created(ledger, path), settings[role][1] if role in settings else OwnFile("")
            edit = change.plan(path, partial(_removed, entry, created))
            steps.append(Step(agent, role, edit, created, made_folders(ledger, path)))
    return steps


def disconnect(ledger: Ledger, steps: Sequence[Step]) -> None:
    change.apply(step.change for step in steps)
    change.remove_empty_folders(folder for step in steps for folder in step.folders)
    ledger.executemany("DELETE FROM connected_files WHERE path = ?", [(str(step.change.path),) for step in steps])
    if any(step.role == "hooks" and step.change for step in steps):
        # Guards go with the last hook that could enforce them.
        ledger.execute("DELETE FROM guards WHERE NOT EXISTS (SELECT 1 FROM connected_files WHERE role = 'hooks')")


def _recorded_agents(ledger: Ledger) -> set[str]:
    rows = ledger.execute("SELECT agent, role FROM connected_files")
    return {agent for agent, role in rows if not role.startswith(_SKILL)}


def _created(ledger: Ledger, path: Path) -> set[str]:
    row = ledger.execute("SELECT created FROM connected_files WHERE path = ?", (str(path),)).fetchone()
    return set(json.loads(row["created"])) if row else set()


def _added(entry: Entry, created: set[str], text: str | None) -> str:
    if text is None:
        created.add(_FILE)
    return entry.add(text or "", created)


def _removed(entry: Entry, created: set[str], text: str | None) -> str | None:
    if text is None:
        return None
    rest = entry.remove(text, created)
    is_ours = _FILE in created or (isinstance(entry, OwnFile) and rest != text)
    return None if is_ours and not rest.strip() else rest


# Starts a guard: its hook in the agents' settings, and its commands in the ledger.


@dataclass(frozen=True)
class GuardPlan:
    commands: Commands
    agents: list[str]
    steps: list[Step]

    @property
    def changes(self) -> list[Change]:
        return [step.change for step in self.steps]

    @property
    def question(self) -> str:
        names = ", ".join(AGENT_NAMES[agent] for agent in self.agents)
        return f"Stop `{self.commands.wrong}` in {names}, and name `{self.commands.right}`?"

    @property
    def needs_trust(self) -> bool:
        """Codex runs a new hook only once the person has trusted it."""
        return any(step.agent == "codex" and step.change for step in self.steps)


def plan_guard(home: Home, ledger: Ledger, wrong: str, right: str) -> GuardPlan:
    commands = Commands(wrong, right)
    if not runs_wrong(wrong, commands):
        raise HarvestError(f"`{wrong}` cannot be told from `{right}`. Give --wrong and --right.")
    agents = list(filter(takes_hooks, connected_agents(home, ledger)))
    if "claude" not in agents and (not agents or claude_folder().is_dir()):
        agents.append("claude")
    planned = (step for agent in agents for step in plan_connect(home, ledger, agent, with_guard=True))
    return GuardPlan(commands, agents, list({step.change.path: step for step in planned}.values()))  # They may share.


def start_guard(ledger: Ledger, learning_id: str, plan: GuardPlan) -> None:
    connect(ledger, plan.steps)
    set_guard(ledger, learning_id, plan.commands)


# Takes `harvest statusline` out of Claude Code's settings, and gives the user's own status line back.


def plan_unwrapping() -> Change:
    return change.plan(claude_folder() / "settings.json", _unwrapped)


def _unwrapped(text: str | None) -> str | None:
    if text is None or "statusline" not in text:
        return text
    match json_text.parse(text):
        case {"statusLine": {"command": str(command)}}:
            wrapped = _arguments(command)
        case _:
            return text
    match wrapped:
        case None:
            return text
        case []:
            return json_text.remove(text, ["statusLine"])
        case [own_command]:
            return json_text.replace(text, ["statusLine", "command"], own_command)
        case _:
            raise EditError("runs `harvest statusline` as part of a longer command. Take it out by hand")


def _arguments(command: str) -> list[str] | None:
    """The arguments of `harvest statusline`, however it is started. None for any other command."""
    try:
        words = shlex.split(command)
    except ValueError:
        return None
    for number, (program, word) in enumerate(pairwise(words)):
        if word == "statusline" and PurePath(program).stem in ("harvest", "harvest_assets"):
            return words[number + 2 :]
    return None
