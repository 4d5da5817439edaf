"""Shows what a model would be sent, and sends nothing."""

from collections.abc import Iterator, Sequence

from harvest_assets.cli.output import show, show_json, show_table
from harvest_assets.cli.running import do_pending_work
from harvest_assets.models.prices import dollars
from harvest_assets.models.protocol import Request
from harvest_assets.pipeline.pending import History
from harvest_assets.reading.estimate import Estimate, estimate
from harvest_assets.reading.packets.packet import Packet
from harvest_assets.store.config_file import get_value
from harvest_assets.store.home import Home
from harvest_assets.store.phrases import counted


def show_dry_run(
    home: Home, history: History | None, as_json: bool, with_requests: bool, batch: bool, reread: bool
) -> None:
    """Does the local work first: what is not mined cannot be listed."""
    do_pending_work(home, history, paid=False)
    if with_requests:
        requests: list[dict[str, object]] = []
        estimate(home, batch, reread, lambda packet, request: requests.append(_as_sent(packet, request)))
        _show_requests(requests, as_json)
        return
    result = estimate(home, batch, reread)
    if as_json:
        show_json(result)
        return
    rows = [
        (
            s.session_id,
            s.project,
            " ".join(s.signals),
            s.prompts,
            f"{s.input_tokens:,}",
            s.usd and dollars(s.usd),
        )
        for s in result.sessions
    ]
    if rows:
        show_table(("Session", "Project", "Signals", "Prompts", "Tokens", "Cost"), rows)
    show("\n".join(_summary(home, result)))


def _as_sent(packet: Packet, request: Request) -> dict[str, object]:
    sessions = list(dict.fromkeys(line.session_id for line in packet.lines))
    held = {"project": packet.project, "session_id": sessions[0], "session_ids": sessions}
    return {**held, **vars(request), "schema": request.schema.model_json_schema()}


def _show_requests(requests: Sequence[dict[str, object]], as_json: bool) -> None:
    if as_json:
        show_json(requests)
        return
    show(f"=== The instructions of every request ===\n{requests[0]['system']}" if requests else "Nothing to send.")
    for request in requests:
        show(f"=== {request['project']} ===\n{request['user']}\n")


def _summary(home: Home, result: Estimate) -> Iterator[str]:
    cost = "" if result.usd is None else f", about {dollars(result.usd)}"
    yield (
        f"Nothing was sent. {result.model or result.extractor} would read {counted(len(result.sessions), 'session')}: "
        f"{counted(result.calls, 'call')}, about {result.input_tokens:,} tokens{cost}."
    )
    if result.problem:
        yield f"No cost is given, as {result.problem}"
    if shortened := sum(session.shortened_prompts for session in result.sessions):
        yield f"{counted(shortened, 'long prompt')} would be cut, pasted text first."
    if result.left_out_sessions:
        yield f"Left out or untracked: {counted(result.left_out_sessions, 'session')}."
    if result.sessions:
        yield "To see the text, add --requests. To keep something back, add --leave-out SESSION or --leave-out PATH."
    if get_value(home, "extractor") != result.extractor:
        yield "To go ahead: harvest config set extractor anthropic, then harvest config set budget.daily_usd 1"
