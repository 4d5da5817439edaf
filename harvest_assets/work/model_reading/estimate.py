"""What a model would be sent and what that would cost, worked out on this machine."""

from collections.abc import Callable
from dataclasses import dataclass, field

from harvest_assets.extract.budget.prices import Price, UnknownPrice
from harvest_assets.extract.excerpts.cutting import Excerpt
from harvest_assets.extract.excerpts.question import request_for
from harvest_assets.extract.models.anthropic_api import AnthropicExtractor
from harvest_assets.extract.models.cache import cached_answer
from harvest_assets.extract.models.choice import Choice, chosen_model
from harvest_assets.extract.models.protocol import Request, Usage
from harvest_assets.extract.models.withheld import withheld_transcripts
from harvest_assets.store.home import Home
from harvest_assets.store.lake_views import open_lake
from harvest_assets.store.ledger import open_ledger
from harvest_assets.store.settle import settle
from harvest_assets.work.model_reading.planning import key_of, transcript_ranks, unread_excerpts
from harvest_assets.work.model_reading.transcripts import mined_transcripts

_BYTES_PER_TOKEN = 3.5
_OUTPUT_TOKENS = 300  # Most answers are empty, but the model thinks first.
_SIGNALS = "SELECT session_id, list_sort(list_distinct(flatten(list(signals)))) FROM lake.candidates GROUP BY ALL"


@dataclass
class SessionEstimate:
    session_id: str
    project: str | None
    signals: list[str]
    rank: float = 0
    calls: int = 0
    prompts: int = 0
    shortened_prompts: int = 0
    input_tokens: int = 0
    usd: float | None = None


@dataclass
class Estimate:
    extractor: str
    model: str
    calls: int = 0
    input_tokens: int = 0
    usd: float | None = None  # None on a subscription, and when the price is unknown.
    problem: str | None = None
    left_out_sessions: int = 0
    sessions: list[SessionEstimate] = field(default_factory=list)  # Best first.


def estimate(
    home: Home,
    batched: bool = False,
    reread: bool = False,
    on_request: Callable[[str, Request], object] = lambda *_: None,
) -> Estimate:
    """For all that is mined and unread, with the chosen model or else the default. `on_request` gets session ids."""
    choice = chosen_model(home) or Choice(AnthropicExtractor(), AnthropicExtractor.default_model)
    result, sessions = Estimate(choice.extractor.name, choice.model), dict[str, SessionEstimate]()
    price = _price(home, choice, batched, result)
    with home.run_lock(), open_ledger(home) as ledger, open_lake(home, settled := settle(home)) as db:
        mined, withheld = mined_transcripts(db, ledger, settled), withheld_transcripts(home, ledger)
        result.left_out_sessions = len({mined[key].session_id for key in withheld & mined.keys()})
        ranks, signals = transcript_ranks(db), dict(db.execute(_SIGNALS).fetchall())
        for key, excerpts in unread_excerpts(
            db, ledger, {key: mined[key] for key in sorted(mined.keys() - withheld)}, reread
        ):
            session_id, project, _ = mined[key]
            for excerpt in (e for e in excerpts if not cached_answer(ledger, key_of(choice, project, e))):
                blank = SessionEstimate(session_id, project, signals.get(session_id, []))
                request = request_for(choice.model, excerpt.text)
                _add(sessions.setdefault(session_id, blank), excerpt, request, ranks[key], price)
                on_request(session_id, request)
    result.sessions = sorted(sessions.values(), key=lambda session: (-session.rank, session.session_id))
    result.calls = sum(session.calls for session in result.sessions)
    result.input_tokens = sum(session.input_tokens for session in result.sessions)
    result.usd = sum(session.usd or 0 for session in result.sessions) if price else None
    return result


def _price(home: Home, choice: Choice, batched: bool, result: Estimate) -> Price | None:
    if choice.extractor.billing != "usd":
        return None
    try:
        (price := Price.of(home, choice.model, batched)).usd(Usage())
    except UnknownPrice as error:
        result.problem = str(error)
        return None
    return price


def _add(session: SessionEstimate, excerpt: Excerpt, request: Request, rank: float, price: Price | None) -> None:
    tokens = round(len(request.text.encode()) / _BYTES_PER_TOKEN)
    session.rank = max(session.rank, rank)
    session.calls += 1
    session.prompts += excerpt.prompts
    session.shortened_prompts += excerpt.shortened_prompts
    session.input_tokens += tokens
    session.usd = (session.usd or 0) + price.usd(Usage(tokens, _OUTPUT_TOKENS)) if price else None
