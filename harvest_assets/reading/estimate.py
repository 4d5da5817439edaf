"""What a model would be sent and what that would cost, worked out on this machine."""

from collections.abc import Callable
from dataclasses import dataclass, field

from harvest_assets.curate.scope import is_unresolved
from harvest_assets.models.anthropic_api import AnthropicExtractor
from harvest_assets.models.choice import Choice, chosen_model
from harvest_assets.models.prices import Price, UnknownPrice
from harvest_assets.models.protocol import Fault, Request, Usage
from harvest_assets.models.withheld import withheld_transcripts
from harvest_assets.reading.packets.answers import request_for
from harvest_assets.reading.packets.packet import Packet
from harvest_assets.reading.planning import (
    mined_transcripts,
    packets_of,
    project_ranks,
    room_of,
    unread_lines,
    with_background,
)
from harvest_assets.store import lake
from harvest_assets.store.errors import HarvestError
from harvest_assets.store.home import Home
from harvest_assets.store.lake_views import open_lake
from harvest_assets.store.ledger import open_ledger

_BYTES_PER_TOKEN = 2.7  # From version 5, Claude counts about 30% more tokens than the 3.5 bytes a token before.
_THINKING_TOKENS = 300
_OUTPUT_SHARE = 0.1  # Of the input. The answer cites many of the packet's lines.
_SIGNALS = "SELECT session_id, list_sort(list_distinct(flatten(list(signals)))) FROM lake.candidates GROUP BY ALL"


@dataclass
class SessionEstimate:
    session_id: str
    project: str | None
    signals: list[str]
    rank: float = 0  # Its project's.
    calls: int = 0  # The packets that hold it, which other sessions share.
    prompts: int = 0
    shortened_prompts: int = 0
    input_tokens: int = 0  # Its share of them.
    usd: float | None = None


@dataclass
class Estimate:
    extractor: str
    model: str
    calls: int = 0
    input_tokens: int = 0
    usd: float | None = None  # None on a subscription or a local server, and when the price is unknown.
    problem: str | None = None
    left_out_sessions: int = 0
    sessions: list[SessionEstimate] = field(default_factory=list)  # Best first.


def estimate(
    home: Home,
    batched: bool = False,
    reread: bool = False,
    on_request: Callable[[Packet, Request], object] = lambda *_: None,
) -> Estimate:
    """What would be sent and what it would cost, for all that is mined and unread, with the chosen model or else the
    default.
    """
    choice = chosen_model(home) or Choice(AnthropicExtractor(), AnthropicExtractor.default_model)
    result, sessions = Estimate(choice.extractor.name, choice.model), dict[str, SessionEstimate]()
    price = _price(home, choice, batched, result)
    try:
        room = room_of(home, choice)
    except Fault as fault:
        raise HarvestError(f"The size of the packets is not known: {fault}.") from fault
    with (
        home.run_lock(),
        open_ledger(home) as ledger,
        open_lake(home, all_days := lake.read_listing(home, lake.ALL_DAYS)) as db,
    ):
        mined, withheld = mined_transcripts(db, ledger, all_days), withheld_transcripts(home, ledger)
        result.left_out_sessions = len({mined[key].session_id for key in withheld & mined.keys()})
        ranks, signals = project_ranks(db), dict(db.execute(_SIGNALS).fetchall())
        projects = {transcript.project for transcript in mined.values()}
        unread = unread_lines(db, ledger, mined, projects, reread)
        for name in sorted(unread, key=lambda name: (-ranks.get(name, 0), name)):
            lines = [line for line in unread[name] if line.transcript_id not in withheld]
            for line in lines:
                where = (None if is_unresolved(name) else name, signals.get(line.session_id, []), ranks.get(name, 0))
                sessions.setdefault(line.session_id, SessionEstimate(line.session_id, *where))
            for bare in packets_of(name, lines, None, room.size):
                packet = with_background(home, ledger, bare, room.size)
                on_request(packet, request := request_for(choice.model, packet, room.answer_tokens))
                _add(result, sessions, packet, request, price)
    result.sessions = list(sessions.values())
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


def _add(
    result: Estimate, sessions: dict[str, SessionEstimate], packet: Packet, request: Request, price: Price | None
) -> None:
    tokens = round(len(request.text.encode()) / _BYTES_PER_TOKEN)
    usd = price.usd(Usage(tokens, _THINKING_TOKENS + round(tokens * _OUTPUT_SHARE))) if price else None
    result.calls, result.input_tokens = result.calls + 1, result.input_tokens + tokens
    whole = sum(len(line.text) for line in packet.lines)
    for session_id in {line.session_id for line in packet.lines}:
        sessions[session_id].calls += 1
    for line in packet.lines:
        session, share = sessions[line.session_id], len(line.text) / whole
        session.prompts += line.is_prompt
        session.shortened_prompts += line.is_shortened
        session.input_tokens += round(tokens * share)
        session.usd = None if usd is None else (session.usd or 0) + usd * share
