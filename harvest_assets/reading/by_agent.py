"""`harvest read`: hands a project's next packet to the agent that the user runs, and takes its answer."""

import shlex
from dataclasses import dataclass

from pydantic import ValidationError

from harvest_assets.models.withheld import left_out_wait, withheld_transcripts, withholding_mark
from harvest_assets.reading.packets import AGENT
from harvest_assets.reading.packets.answers import AgentAnswer, Kept, keep_rules, record_packet, unfenced
from harvest_assets.reading.packets.packet import Packet, instructions, pages
from harvest_assets.reading.planning import mined_transcripts, packets_of, unread_lines, with_background
from harvest_assets.reading.queue import reading_round
from harvest_assets.store import lake
from harvest_assets.store.config_file import misspelt
from harvest_assets.store.errors import HarvestError
from harvest_assets.store.home import Home
from harvest_assets.store.lake_views import open_lake
from harvest_assets.store.ledger import Ledger, open_ledger, transaction
from harvest_assets.store.phrases import shortened
from harvest_assets.store.settings.sections import RedactionSettings
from harvest_assets.store.state import Key
from harvest_assets.store.tracking import PUBLISH_DUE

PAGE_BYTES = 18_000  # With its frame, under what each supported agent passes on whole from one tool call.
MOST_ANSWER_BYTES = 1_000_000
_FORM = 'Give: {"packet": ID, "rules": [{"text": "…", "lines": ["L1"]}]}'
_OPEN_OFFERS = "project = ? AND request_key IS NULL AND NOT answered"
_OFFERED_UNDER = Key("packets_offered_under", str)


@dataclass(frozen=True)
class Page:
    packet_id: str
    number: int
    pages: int
    text: str


def offer(home: Home, project: str) -> tuple[Packet | None, int]:
    """The next packet, and how many are unread with it. The caller holds the run lock."""
    _require_known_settings(home)
    with open_ledger(home) as ledger:
        if not (packets := _unread(home, ledger, project)):
            return None, 0
        packet = with_background(home, ledger, packets[0])
        with transaction(ledger):
            _drop_outdated_pages(home, ledger)
            record_packet(ledger, packet, reading_round(ledger), AGENT, "", None)
            # An earlier offer can still be answered, but only the newest has pages.
            ledger.execute(
                f"UPDATE packets SET text = iif(packet_id = ?, ?, NULL) WHERE {_OPEN_OFFERS}",
                (packet.packet_id, packet.text, project),
            )
    return packet, len(packets)


def unread_packets(home: Home, project: str) -> int:
    with open_ledger(home) as ledger:
        return len(_unread(home, ledger, project))


def page_of_offer(home: Home, project: str, number: int) -> Page:
    _require_known_settings(home)
    with open_ledger(home) as ledger:
        _drop_outdated_pages(home, ledger)
        row = ledger.execute(
            f"SELECT packet_id, text FROM packets WHERE {_OPEN_OFFERS} AND text NOT NULL", (project,)
        ).fetchone()
        if not row or left_out_wait(home, ledger, project, _sessions(ledger, row["packet_id"]), lake.ALL_DAYS):
            raise HarvestError("No packet of this project is open. Start with page 1.")
    found = pages(f"{instructions()}\n{row['text']}", PAGE_BYTES)
    if number > len(found):
        raise HarvestError(f"The packet ends with page {len(found)}.")
    return Page(row["packet_id"], number, len(found), found[number - 1])


def parse_answer(reply: str) -> AgentAnswer:
    try:
        return AgentAnswer.model_validate_json(unfenced(reply))
    except ValidationError as error:
        first = error.errors()[0]
        where = ".".join(map(str, first["loc"]))
        raise HarvestError(
            f"The answer was not taken: {where + ': ' if where else ''}{first['msg']}. {_FORM}"
        ) from error


def take_answer(home: Home, answer: AgentAnswer, project: str | None = None) -> tuple[str, Kept]:
    """Returns the packet's project, which must be `project` if that is given. The next run makes the lessons."""
    redact = RedactionSettings.load(home).redactor().redact
    with open_ledger(home) as ledger, transaction(ledger):
        packet = ledger.execute(
            "SELECT * FROM packets WHERE packet_id = ? AND request_key IS NULL", (answer.packet.strip(),)
        ).fetchone()
        if not packet or project not in (None, packet["project"]):
            raise HarvestError(f"There is no open packet {shortened(answer.packet, 40)!r}. For the next: harvest read")
        kept = keep_rules(ledger, packet, answer.rules, redact)
        model = shortened(redact(answer.model), 60) if answer.model else packet["model"]
        ledger.execute("UPDATE packets SET model = ? WHERE packet_id = ?", (model, packet["packet_id"]))
        ledger.execute(f"DELETE FROM packets WHERE {_OPEN_OFFERS}", (packet["project"],))
        PUBLISH_DUE.set(ledger, "a reader's rules are not yet lessons")
    return packet["project"], kept


def _drop_outdated_pages(home: Home, ledger: Ledger) -> None:
    """Pages also hold lessons and written rules, which come from other sessions and folders than their lines do."""
    with transaction(ledger):
        if _OFFERED_UNDER.get(ledger) != (mark := withholding_mark(home, ledger)):
            ledger.execute("UPDATE packets SET text = NULL WHERE text NOT NULL")
            _OFFERED_UNDER.set(ledger, mark)


def _require_known_settings(home: Home) -> None:
    """A misspelt one may have been meant to keep something back."""
    if problem := misspelt(home):
        raise HarvestError(problem)


def _unread(home: Home, ledger: Ledger, project: str) -> list[Packet]:
    with open_lake(home, all_days := lake.read_listing(home, lake.ALL_DAYS)) as db:
        mined = mined_transcripts(db, ledger, all_days)
        own, withheld = {key for key in mined if mined[key].project == project}, withheld_transcripts(home, ledger)
        if not own:
            raise HarvestError(f"No session of {project} is mined. To allow that: harvest track {shlex.quote(project)}")
        if own <= withheld:
            raise HarvestError(f"`untrack`, models.skip_projects or models.skip_sessions keeps {project} from models.")
        unread = unread_lines(db, ledger, mined, [project]).get(project, [])
    lines = [line for line in unread if line.transcript_id not in withheld]
    return list(packets_of(project, lines, (AGENT, reading_round(ledger))))


def _sessions(ledger: Ledger, packet_id: str) -> list[str]:
    query = "SELECT DISTINCT session_id FROM packet_lines JOIN transcripts USING (transcript_id) WHERE packet_id = ?"
    return [session_id for (session_id,) in ledger.execute(query, (packet_id,))]
