"""What the default model would cost on the whole history, from stored counts. `estimate` is the exact way."""

from harvest_assets.extract.budget.prices import Price, dollars
from harvest_assets.extract.models.anthropic_api import AnthropicExtractor
from harvest_assets.extract.models.protocol import Usage
from harvest_assets.store.home import Home
from harvest_assets.store.ledger import Ledger
from harvest_assets.store.lineage import read_lineage
from harvest_assets.work.overview import archived

# Given here, since loading the price list would slow down every run.
DEFAULT_PRICE = Price(AnthropicExtractor.default_model, (0.10, 0.50))
# Fitted to the exact estimate on public sessions.
_PER_SESSION = Usage(1100, 300)
_PER_PROMPT = Usage(300, 5)
_COUNTS = "SELECT count(*) FILTER (human_turns > 0), coalesce(sum(human_turns), 0) FROM sessions"


def rough_usd(home: Home, ledger: Ledger) -> float:
    """History that is archived but not mined is taken to be like the rest, byte for byte."""
    with read_lineage(home) as db:
        ((sessions, prompts),) = db.execute(_COUNTS).fetchall()
    held = archived(ledger)
    mined_usd: float = sessions * DEFAULT_PRICE.usd(_PER_SESSION) + prompts * DEFAULT_PRICE.usd(_PER_PROMPT)
    return mined_usd * held.bytes / max(held.bytes - held.unmined_bytes, 1)


def cost_line(home: Home, ledger: Ledger) -> str | None:
    if not (usd := rough_usd(home, ledger)):
        return None
    cost = "under a cent" if usd < 0.01 else f"about {dollars(round(usd, 2))}"
    return (
        f"A language model finds more lessons. On this history, {DEFAULT_PRICE.model} would cost {cost}. "
        "See what it would be sent: harvest run --dry-run"
    )
