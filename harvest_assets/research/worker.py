"""Works on the targets that are due."""

import json
import sqlite3
from collections import Counter, defaultdict
from contextlib import closing
from dataclasses import replace

from harvest_assets.models.protocol import Wait
from harvest_assets.research import queue
from harvest_assets.research.briefs import Brief, Notes, known_statements, model_notes, plain_notes, store_brief
from harvest_assets.research.decisions import connect, known_files
from harvest_assets.research.protocol import PURPOSE, Findings, Inquiry, Provider, Source, Statement, provider_named
from harvest_assets.research.queue import PassReport, Target, passes_since
from harvest_assets.research.scoring import Knowledge, assess, status_of
from harvest_assets.store import progress
from harvest_assets.store.clock import stamp
from harvest_assets.store.file_paths import FileIndex
from harvest_assets.store.home import Home
from harvest_assets.store.ledger import Ledger, open_ledger, transaction
from harvest_assets.store.lineage import read_lineage
from harvest_assets.store.publish import publish
from harvest_assets.store.settings.sections import RedactionSettings, ResearchSettings

# One pass on one target: gather, keep the difference, score, store, connect, and set the next visit.

_LAST_CALL = "SELECT coalesce(max(call_id), 0) FROM model_calls"
_ACCOUNT = """
UPDATE research_targets SET tally = ?, tokens_spent = tokens_spent + (
    SELECT coalesce(sum(input_tokens + output_tokens), 0) FROM model_calls WHERE purpose = ? AND call_id > ?
) WHERE target_id = ?
"""


class Pass:
    def __init__(self, home: Home, ledger: Ledger, target: Target, paid: bool, unattended: bool) -> None:
        self._home, self._ledger, self._target, self._paid, self._unattended = home, ledger, target, paid, unattended
        self._settings = ResearchSettings.load(home)
        self._redact = RedactionSettings.load(home).redactor().redact
        self._knowledge = Knowledge(known_statements(ledger), self._settings.redundant_cosine)
        self._tally = Counter[str]()
        self._briefs: list[Brief] = []
        self._marks: set[str] = set()
        self._problems: list[str] = []

    def run(self) -> Counter[str]:
        """Runs the pass. All that it finds is stored in one transaction, so a crash leaves nothing half done."""
        (last_call,) = self._ledger.execute(_LAST_CALL).fetchone()
        for name in self._settings.providers:
            self._consult(name, provider_named(name))
        with read_lineage(self._home) as db:  # Before the transaction, since reading may have to publish.
            files = {project: known_files(db, project) for project in {brief.project for brief in self._briefs}}
        with transaction(self._ledger):
            if queue.status_of(self._ledger, self._target) == "in_progress":  # It may have been dropped meanwhile.
                self._store(files)
                self._reschedule()
            self._ledger.execute(_ACCOUNT, (json.dumps(+self._tally), PURPOSE, last_call, self._target.target_id))
        return +self._tally

    def _consult(self, name: str, provider: Provider) -> None:
        if provider.remote and (self._target.private or not self._paid):
            reason = "the term is from your own material" if self._target.private else "nothing may be spent"
            self._tally[f"{name} searches not made, as {reason}"] += 1
            return
        findings = self._gather(provider)
        if isinstance(findings, Wait):
            self._problems.append(f"{name}: {self._redact(findings.reason)}")
            return
        self._marks |= findings.marks
        self._tally.update(findings.left_out)
        by_source: dict[Source, list[Statement]] = defaultdict(list)
        for statement in findings.statements:
            date = statement.date and statement.date.astimezone()  # A plug-in's may have no time zone.
            by_source[statement.source].append(replace(statement, text=self._redact(statement.text), date=date))
        for statements in by_source.values():
            self._distil(name, provider, statements)

    def _gather(self, provider: Provider) -> Findings | Wait:
        target = self._target
        rows = self._ledger.execute("SELECT mark FROM research_marks WHERE target_id = ?", (target.target_id,))
        inquiry = Inquiry(target.term, target.domain, target.project, frozenset(m for (m,) in rows), self._unattended)
        try:
            return provider.research(self._home, inquiry)
        except Exception as error:  # One provider's fault must not cost what another has found or paid for.
            return Wait(f"it failed ({type(error).__name__}: {error})", holds_all=False)

    def _distil(self, name: str, provider: Provider, statements: list[Statement]) -> None:
        novel = self._knowledge.difference(statements)
        self._tally["redundant statements"] += len(statements) - len(novel)
        if not novel:
            return
        criteria = assess(self._target.term, novel)
        status = status_of(criteria, novel)
        self._tally[f"briefs {status}"] += 1
        if status != "discarded":
            kept = [item.statement for item in novel]
            self._knowledge.learn([statement.text for statement in kept])
            self._briefs.append(Brief(name, not provider.remote, novel, criteria, self._notes(provider, kept)))

    def _notes(self, provider: Provider, statements: list[Statement]) -> Notes:
        if self._paid and (provider.remote or self._settings.model_reads_archive):
            notes = model_notes(self._home, self._target, statements, self._unattended)
            if isinstance(notes, Notes):
                return notes
            self._tally["briefs that no model completed"] += 1
        return plain_notes(self._target.term, statements)

    def _store(self, files: dict[str | None, FileIndex]) -> None:
        ledger, target = self._ledger, self._target
        marks = [(target.target_id, mark) for mark in self._marks]
        ledger.executemany("INSERT OR IGNORE INTO research_marks VALUES (?, ?)", marks)
        for brief in self._briefs:
            brief_id = store_brief(ledger, target, brief, self._redact)
            if brief.status == "ingested":
                connections = connect(ledger, files[brief.project], target, brief_id, self._settings.entities_per_brief)
                self._tally["entities linked"] += len(connections.known)
                self._tally["entities queued"] += len(connections.to_queue)
                self._tally["entities left out"] += connections.left_out

    def _reschedule(self) -> None:
        if self._problems:
            queue.put_back(self._ledger, self._target, "; ".join(self._problems))
        else:
            interval = queue.next_interval(self._target, bool(self._briefs), self._settings)
            queue.finish(self._ledger, self._target, interval)


def work(home: Home, limit: int | None, paid: bool, unattended: bool) -> Counter[str]:
    """The caller holds the run lock. Returns the counts of all its passes."""
    try:
        with open_ledger(home) as ledger:
            # A run may have stood in Dagster's queue while the schedule was switched off, or another did its work.
            if unattended and not queue.scheduled_work_is_due(home, ledger):
                return Counter()
            return _work(home, ledger, limit, paid, unattended)
    finally:
        publish(home)


def rehearse(home: Home, limit: int | None) -> list[PassReport]:
    """The same work, unpaid, on a copy of the ledger in memory."""
    started = stamp()
    with closing(sqlite3.connect(":memory:", isolation_level=None)) as copy:
        with open_ledger(home) as ledger:
            ledger.backup(copy)
        copy.row_factory = sqlite3.Row
        _work(home, copy, limit, paid=False, unattended=False)
        return passes_since(copy, started)


def _work(home: Home, ledger: Ledger, limit: int | None, paid: bool, unattended: bool) -> Counter[str]:
    tally = Counter({"targets returned after a crash": queue.return_crashed(ledger)})
    targets = queue.due_targets(ledger, limit or ResearchSettings.load(home).limit, unattended)
    for target in progress.through("Researching", targets, len(targets)):
        if queue.take(ledger, target):
            tally += Pass(home, ledger, target, paid, unattended).run() + Counter(targets=1)
    return +tally
