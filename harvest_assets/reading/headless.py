"""The `model_answers` asset's work: sends the chosen model what is unread, and writes all answers to the lake."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from functools import partial

from harvest_assets.curate.scope import is_unresolved
from harvest_assets.ingest.manifest import is_redacted
from harvest_assets.models.anthropic_api import AnthropicExtractor
from harvest_assets.models.budget import notify_at_cap, poll_batches_at, start_pause, why_calls_wait
from harvest_assets.models.cache import drop_entries, open_entry
from harvest_assets.models.choice import Choice, chosen_extractor, chosen_model
from harvest_assets.models.gateway import obtain
from harvest_assets.models.protocol import Fault, ModelExtractor, Request, Wait
from harvest_assets.models.withheld import withheld_transcripts
from harvest_assets.reading.packets import EXTRACTION
from harvest_assets.reading.packets.answers import keep_paid_answers, record_packet, request_for, schema_of
from harvest_assets.reading.packets.packet import Line, Packet
from harvest_assets.reading.planning import (
    Room,
    Transcript,
    follow_forks,
    mined_transcripts,
    packets_of,
    project_ranks,
    room_of,
    unread_lines,
    with_background,
)
from harvest_assets.reading.queue import ANSWERS_LISTING, FAILED, PLANNED_FOR, read_queue, reading_mark, reading_round
from harvest_assets.store import lake, progress
from harvest_assets.store.clock import now, stamp
from harvest_assets.store.home import Home
from harvest_assets.store.lake_views import Database, open_lake
from harvest_assets.store.ledger import Ledger, open_ledger, transaction
from harvest_assets.store.settings.sections import ModelSettings, RedactionSettings

_POLL_EVERY = timedelta(minutes=10)
_MOST_FAILURES_IN_A_ROW = 5
_ENDED = "SELECT session_id, ended_at FROM lake.sessions WHERE ended_at NOT NULL"


def read_with_model(home: Home, paid: bool, unattended: bool, as_batch: bool = False) -> lake.Listing:
    """Returns the listing of answers and their candidates. No fault of a model stops the run."""
    extractor, choice = chosen_extractor(home), chosen_model(home)
    plug_in = None if isinstance(extractor, ModelExtractor) else extractor
    with open_ledger(home) as ledger:
        if paid:
            _collect_batches(home, ledger, unattended)
        if not extractor and not ledger.execute("SELECT 1 FROM packets").fetchone():
            PLANNED_FOR.set(ledger, None)
            lake.delete_listing(home, ANSWERS_LISTING)
            return lake.Listing()
        from harvest_assets.reading.candidates import write_model_candidates  # It loads Polars.

        _keep_answers(home, ledger)
        all_days = lake.read_listing(home, lake.ALL_DAYS)
        with open_lake(home, all_days) as db:
            mined = mined_transcripts(db, ledger, all_days)
            follow_forks(db, ledger)
            if choice:
                lines = _look_through(db, ledger, choice, mined)
                may_send = paid and is_redacted(home, ledger, all_days)
                if may_send and _send(home, db, ledger, choice, lines, as_batch, unattended):
                    _look_through(db, ledger, choice, mined, again=set(lines))
            PLANNED_FOR.set(ledger, reading_mark(ledger, choice) if choice else plug_in.name if plug_in else None)
            return write_model_candidates(home, db, ledger, mined, plug_in)


def _keep_answers(home: Home, ledger: Ledger) -> None:
    keep_paid_answers(ledger, RedactionSettings.load(home).redactor().redact)


def _look_through(
    db: Database, ledger: Ledger, choice: Choice, mined: Mapping[str, Transcript], again: set[str] | None = None
) -> dict[str, list[Line]]:
    """Finds the unread lines of the projects that may have any, and notes whose they are for `read_queue`."""
    mark, failed = reading_mark(ledger, choice), ledger.execute(FAILED).fetchall()
    marks = dict(map(tuple, ledger.execute("SELECT transcript_id, fingerprint FROM reading_marks WHERE NOT unread")))
    due = {key for key in mined if marks.get(key) != mined[key].fingerprint + mark}
    projects = again or {mined[key].project for key in due | {row["transcript_id"] for row in failed} & mined.keys()}
    lines = unread_lines(db, ledger, mined, projects) if projects else {}
    unread = {line.turn_id: line.transcript_id for found in lines.values() for line in found}
    outdated = {row["packet_id"] for row in failed if row["turn_id"] not in unread}
    tried = {row["turn_id"] for row in failed if row["packet_id"] not in outdated}
    waiting, ended = {unread[turn_id] for turn_id in unread.keys() - tried}, dict(db.execute(_ENDED).fetchall())
    with transaction(ledger):
        _drop_packets(ledger, outdated)
        ledger.executemany(
            "DELETE FROM reading_marks WHERE transcript_id = ?", [(key,) for key in _unmined(ledger, mined)]
        )
        ledger.executemany(
            "INSERT OR REPLACE INTO reading_marks VALUES (?, ?, ?, ?)",
            [
                (key, fingerprint + mark, key in waiting, stamp(ended[session_id]) if session_id in ended else None)
                for key, (session_id, project, fingerprint) in mined.items()
                if project in projects
            ],
        )
    return lines


def _unmined(ledger: Ledger, mined: Mapping[str, Transcript]) -> list[str]:
    return [key for (key,) in ledger.execute("SELECT transcript_id FROM reading_marks") if key not in mined]


def _drop_packets(ledger: Ledger, packet_ids: set[str]) -> None:
    for packet_id in packet_ids:
        for (key,) in ledger.execute(
            "DELETE FROM packets WHERE packet_id = ? RETURNING request_key", (packet_id,)
        ).fetchall():
            drop_entries(ledger, [key])


def _send(
    home: Home,
    db: Database,
    ledger: Ledger,
    choice: Choice,
    lines: Mapping[str, list[Line]],
    as_batch: bool,
    unattended: bool,
) -> bool:
    """Returns whether anything may have gone."""
    queue = read_queue(home, ledger, unattended)
    if not (queue.ready or queue.given_up):
        return False
    if wait := why_calls_wait(home, ledger, choice, EXTRACTION, unattended):
        notify_at_cap(home, ledger, wait if queue.ready else None)
        return False
    try:
        sender = _Sender(home, choice, room_of(home, choice), unattended)
        plans = _plan(home, ledger, choice, lines, queue.active, sender.room)
        ranks = project_ranks(db)
        best_first = [plans[project] for project in sorted(plans, key=lambda name: (-ranks.get(name, 0), name))]
        wait = sender.batch(ledger, best_first) if as_batch else sender.each(best_first)
    except Fault as fault:
        wait = start_pause(home, ledger, choice, fault)
    notify_at_cap(home, ledger, wait)
    return True


def _plan(
    home: Home, ledger: Ledger, choice: Choice, lines: Mapping[str, list[Line]], active: set[str], room: Room
) -> dict[str, list[Packet]]:
    """The lines of a packet that failed stay together and go last, so that they hold back no new ones."""
    unanswered = ledger.execute(FAILED).fetchall()
    failed = {row["turn_id"]: row["packet_id"] for row in unanswered if row["fault"]}
    withheld, plans = withheld_transcripts(home, ledger), defaultdict[str, list[Packet]](list)
    for project, found in lines.items():
        parts = defaultdict[str, list[Line]](list)
        for line in found:
            if line.transcript_id not in withheld and (line.session_id not in active or line.turn_id in failed):
                parts[failed.get(line.turn_id, "")].append(line)
        for _, part in sorted(parts.items()):
            plans[project] += packets_of(project, part, reading_mark(ledger, choice), room.size)
    planned = {packet.packet_id for plan in plans.values() for packet in plan}
    with transaction(ledger):
        _drop_packets(ledger, {row["packet_id"] for row in unanswered} - planned)
    return plans


class _Sender:
    def __init__(self, home: Home, choice: Choice, room: Room, unattended: bool) -> None:
        self.room = room
        self._home, self._choice, self._unattended = home, choice, unattended
        self._stops: list[Wait] = []
        self._failures: list[Wait] = []

    def each(self, plans: Sequence[list[Packet]]) -> Wait | None:
        """Projects go side by side. A project's packets go in turn, so that each sees the rules of those before."""
        pool = ThreadPoolExecutor(ModelSettings.load(self._home).concurrency)
        try:
            for _ in progress.through("Asking the model", pool.map(self._send_project, plans), len(plans)):
                pass
        except BaseException:
            self._stops.append(Wait("the run was stopped"))  # Ctrl-C must not leave the rest to be paid for.
            raise
        finally:
            pool.shutdown(cancel_futures=True)
        return self._stops[0] if self._stops else None

    def batch(self, ledger: Ledger, plans: Sequence[list[Packet]]) -> Wait | None:
        from harvest_assets.models.batches import MOST_REQUESTS, Item, submit  # Loads the SDK.

        given_up = read_queue(self._home, ledger, unattended=False).given_up
        packets = [packet for plan in plans for packet in plan if packet.packet_id not in given_up]
        for start in range(0, len(packets), MOST_REQUESTS):
            some = packets[start : start + MOST_REQUESTS]
            items = [Item(packet.packet_id, _spent_on(packet), self._opened(ledger, packet)) for packet in some]
            try:
                if wait := submit(self._home, ledger, self._choice, EXTRACTION, items):
                    return wait
            finally:
                poll_batches_at(ledger, stamp(now() + _POLL_EVERY))
        return None

    def _send_project(self, packets: Sequence[Packet]) -> None:
        with open_ledger(self._home) as ledger:
            for packet in packets:
                withheld = withheld_transcripts(self._home, ledger, packet.session_ids)
                # What was left out since the run began stays here. The next run packs the rest anew.
                if not self._stops and withheld.isdisjoint(line.transcript_id for line in packet.lines):
                    self._send_packet(ledger, packet)

    def _send_packet(self, ledger: Ledger, packet: Packet) -> None:
        home, key = self._home, packet.packet_id
        has_failed = ledger.execute(
            "SELECT 1 FROM model_cache WHERE request_key = ? AND fault NOT NULL", (key,)
        ).fetchone()
        request = self._opened(ledger, packet)
        wait = obtain(home, ledger, self._choice, EXTRACTION, _spent_on(packet), key, request, self._unattended)
        if not wait:
            self._failures.clear()
            _keep_answers(home, ledger)
        elif wait.holds_all:
            self._stops.append(wait)
        elif not has_failed:
            self._failures.append(wait)
            # Then the fault is not in the packets, and the rest of the queue should not be spent on it.
            if len(self._failures) >= _MOST_FAILURES_IN_A_ROW:
                fault = Fault("bad_setup", f"several calls in a row failed: {wait.reason}. Check models.name")
                self._stops.append(start_pause(home, ledger, self._choice, fault))

    def _opened(self, ledger: Ledger, packet: Packet) -> Request:
        packet, (extractor, model) = with_background(self._home, ledger, packet, self.room.size), self._choice
        with transaction(ledger):
            open_entry(ledger, packet.packet_id, packet.session_ids)
            record_packet(ledger, packet, reading_round(ledger), extractor.name, model, packet.packet_id)
        return request_for(model, packet, self.room.answer_tokens)


def _spent_on(packet: Packet) -> str | None:
    return None if is_unresolved(packet.project) else packet.project


def _collect_batches(home: Home, ledger: Ledger, unattended: bool) -> None:
    """Whatever the extractor and the budget now are: these answers are paid for."""
    batches = ledger.execute(
        "SELECT * FROM model_batches WHERE poll_at <= ? OR NOT ?", (stamp(), unattended)
    ).fetchall()
    if not batches or AnthropicExtractor().lacks(home):
        return
    from harvest_assets.models.batches import collect  # Loads the SDK.

    poll_batches_at(ledger, stamp(now() + _POLL_EVERY))
    for batch in batches:
        try:
            collect(home, ledger, batch, partial(schema_of, ledger))
        except Fault as fault:
            start_pause(home, ledger, Choice(AnthropicExtractor(), batch["model"]), fault)
