"""Starts a guard: its hook in the agents' settings, and its commands in the ledger."""

from dataclasses import dataclass

from harvest_assets.curate.impact.commands import runs_wrong
from harvest_assets.deliver.agents import AGENT_NAMES, claude_folder
from harvest_assets.deliver.connect import Step, connect, connected_agents, plan_connect
from harvest_assets.deliver.connect.settings import takes_hooks
from harvest_assets.deliver.editing.change import Change
from harvest_assets.deliver.guards import set_guard
from harvest_assets.extract.fixes import Commands
from harvest_assets.store.errors import HarvestError
from harvest_assets.store.home import Home
from harvest_assets.store.ledger import Ledger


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
