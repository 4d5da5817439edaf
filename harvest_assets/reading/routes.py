"""Which way to have a model read is best on this machine. It looks at the PATH and the store, and starts nothing."""

import shutil
from typing import NamedTuple

from harvest_assets.models.anthropic_api import AnthropicExtractor
from harvest_assets.models.choice import chosen_model
from harvest_assets.models.prices import Price, dollars
from harvest_assets.models.protocol import Usage
from harvest_assets.store.home import Home
from harvest_assets.store.ledger import Ledger
from harvest_assets.store.lineage import read_lineage

# Given here, since loading the price list would slow down every run.
DEFAULT_PRICE = Price(AnthropicExtractor.default_model, (0.10, 0.50))
# Fitted to the exact estimate on public sessions.
_PER_PROJECT = Usage(2000, 500)
_PER_PROMPT = Usage(80, 8)
_HEADLESS = {"claude-cli": ("claude", "Claude Code"), "codex-cli": ("codex", "Codex")}
_OTHER_AGENTS = ("gemini", "opencode", "copilot", "cursor-agent")
_IS_READ = "SELECT 1 FROM packets WHERE answered AND project = coalesce(?, project)"
_COUNTS = """
SELECT count(DISTINCT coalesce(project, session_id)), coalesce(sum(human_turns), 0) FROM sessions
WHERE human_turns > 0 AND ($project IS NULL OR project = $project)
"""


class InstalledAgent(NamedTuple):
    extractor: str
    name: str


def installed_agents() -> list[InstalledAgent]:
    """The installed agents that can read headless."""
    return [InstalledAgent(key, name) for key, (program, name) in _HEADLESS.items() if shutil.which(program)]


def best_route(home: Home, ledger: Ledger, project: str | None = None) -> str | None:
    """One line for the end of a result that no model has had a part in. None once one has, or is chosen."""
    if chosen_model(home) or ledger.execute(_IS_READ, (project,)).fetchone():
        return None
    with read_lineage(home) as db:
        ((projects, prompts),) = db.execute(_COUNTS, {"project": project}).fetchall()
    if not prompts:
        return None
    if installed_agents() or any(map(shutil.which, _OTHER_AGENTS)):
        route = "Best is your own agent, with no key: after `harvest connect`, run its harvest-read skill"
    else:
        usd = projects * DEFAULT_PRICE.usd(_PER_PROJECT) + prompts * DEFAULT_PRICE.usd(_PER_PROMPT)
        cost = "under a cent" if usd < 0.01 else f"about {dollars(round(usd, 2))}"
        route = f"With an API key, {DEFAULT_PRICE.model} would cost {cost} on what is mined: harvest run --dry-run"
    return f"A model finds more rules, and words them. {route}"
