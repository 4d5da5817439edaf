"""Having the running agent read a project, packet by packet."""

import shlex
from typing import TYPE_CHECKING, BinaryIO

import click

from harvest_assets.cli.options import chosen_project
from harvest_assets.cli.output import json_option, show, show_json
from harvest_assets.cli.running import taking_turns
from harvest_assets.reading.packets import ALL_READ
from harvest_assets.store.errors import HarvestError
from harvest_assets.store.home import Home
from harvest_assets.store.own_output import JSON_MARK, marked
from harvest_assets.store.phrases import counted

if TYPE_CHECKING:
    from harvest_assets.reading.packets.packet import Packet


@click.command("read")
@click.option("--project", metavar="PATH", help="The project that holds this folder. Default: the current one.")
@click.option("--page", type=click.IntRange(1), default=1, metavar="N", help="A further page of the packet.")
@click.option("--answer", type=click.File("rb"), metavar="FILE", help="Take the reply to a packet. `-` is stdin.")
@json_option
@click.pass_obj
def read_command(home: Home, project: str | None, page: int, answer: BinaryIO | None, as_json: bool) -> None:
    """Let your own agent read a project's history.

    Prints the next packet of unread prompts and recurring errors, with instructions, in pages that fit an agent's
    tool output. With --json it comes whole. The rules in the reply become lessons that wait for review.
    """
    if answer:
        _take(home, answer, chosen_project(home, project), as_json)
    else:
        _refuse_untracked_clone(home, project or ".")
        _offer(home, str(chosen_project(home, project or ".")), page, as_json)


def _refuse_untracked_clone(home: Home, path: str) -> None:
    """An agent that works there must not be handed the history of the folders that it is joined with."""
    from harvest_assets.store.ledger import open_ledger
    from harvest_assets.store.projects import own_project, project_of
    from harvest_assets.store.tracking import Tracking

    with open_ledger(home) as ledger:
        folder = own_project(ledger, path)
        if project_of(ledger, path) != folder and not Tracking(ledger).rule_for(None, folder):
            raise HarvestError(f"{folder} is not tracked. To allow that: harvest track {shlex.quote(folder)}")


def _offer(home: Home, project: str, number: int, as_json: bool) -> None:
    from harvest_assets.reading.by_agent import offer, page_of_offer

    if number == 1 or as_json:
        with taking_turns(home):
            _mine(home)
            packet, unread = offer(home, project)
        if as_json:
            show_json(_as_json(packet, unread))
            return
        if not packet:
            show(ALL_READ)
            return
    page = page_of_offer(home, project, number)
    step = (
        f"Do not answer yet. Read page {page.number + 1} first, with read_packet or `harvest read --page N`."
        if page.number < page.pages
        else f'Now send your rules, with "packet": "{page.packet_id}", to answer_packet or `harvest read --answer`.'
    )
    show(marked(f"Page {page.number} of {page.pages} of packet {page.packet_id}.\n\n{page.text}\n\n{step}"))


def _mine(home: Home) -> None:
    from harvest_assets.cli.running import do_pending_work
    from harvest_assets.models.hub import NLI, without_download
    from harvest_assets.pipeline.pending import History

    with without_download(NLI):  # The agent's tool call would time out.
        do_pending_work(home, History(), paid=False)


def _as_json(packet: "Packet | None", unread: int) -> dict[str, object]:
    from harvest_assets.reading.packets.packet import Packet, instructions

    packet = packet or Packet("", "", ())
    return {
        "source": JSON_MARK,
        "packet": packet.packet_id or None,
        "unread_packets": unread,
        "instructions": f'{instructions()}Add "packet": "{packet.packet_id}" to it.' if packet.lines else "",
        "lessons": [{"learning_id": one.learning_id, "status": one.status, "text": one.text} for one in packet.lessons],
        "written": [{"id": f"W{number}", "text": rule.text} for number, rule in enumerate(packet.written, 1)],
        "not_shown": packet.not_shown,
        "lines": [
            {"id": line_id, "turn_id": line.turn_id, "under": heading, "text": line.text}
            for heading, line_id, line in packet.numbered()
        ],
    }


def _take(home: Home, file: BinaryIO, project: str | None, as_json: bool) -> None:
    from json import detect_encoding

    from harvest_assets.reading.by_agent import MOST_ANSWER_BYTES, parse_answer, take_answer, unread_packets
    from harvest_assets.reading.packets.answers import LONGEST_TEXT, MOST_RULES

    if len(content := file.read(MOST_ANSWER_BYTES + 1)) > MOST_ANSWER_BYTES:
        raise HarvestError(f"The answer was not taken: it is longer than {MOST_ANSWER_BYTES:,} bytes.")
    answer = parse_answer(content.decode(detect_encoding(content), "replace"))
    with taking_turns(home):
        project, kept = take_answer(home, answer, project)
        _mine(home)
        unread = unread_packets(home, project)
    reasons = {
        "lines": ("line id", "that the packet does not hold"),
        "misquoted": ("rule", "with no line of the packet"),
        "malformed": ("rule", f"empty, over {LONGEST_TEXT} characters or past the first {MOST_RULES}"),
        "repeated": ("rule", "given before"),
    }
    if as_json:
        dropped = {reason: kept.dropped[reason] for reason in reasons}
        show_json({"rules": kept.rules, "lines": kept.sightings, "dropped": dropped, "unread_packets": unread})
        return
    show(f"Kept {counted(kept.rules, 'rule')} with {counted(kept.sightings, 'line')}.")
    for reason, (noun, why) in reasons.items():
        if kept.dropped[reason]:
            show(f"Dropped {counted(kept.dropped[reason], noun)} {why}.")
    show(f"{counted(unread, 'packet')} to go. Read the next from page 1." if unread else ALL_READ)
