"""Turns the ledger's paid answers into candidates. Only transcripts whose turns or answers changed are read."""

import json
import sqlite3
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping
from functools import cached_property

from harvest_assets.extract.candidates import TABLES, candidate_id, write_candidate
from harvest_assets.extract.excerpts.findings import AnswerReader, LocalQuote
from harvest_assets.extract.excerpts.question import Answer
from harvest_assets.extract.passages import read_passages
from harvest_assets.extract.protocol import Extractor, Finding, SeenTurn
from harvest_assets.store import lake
from harvest_assets.store.home import Home
from harvest_assets.store.ids import stable_id
from harvest_assets.store.lake_views import Database
from harvest_assets.store.lake_writer import ShelfWriter
from harvest_assets.store.ledger import Ledger
from harvest_assets.store.redaction import Redactor
from harvest_assets.store.settings.reading import RedactionSettings
from harvest_assets.store.tables.spend import MODEL_ANSWERS
from harvest_assets.work.model_reading.queue import SHELF
from harvest_assets.work.model_reading.transcripts import Transcript, turns_by_transcript

_TABLES = (*TABLES, MODEL_ANSWERS)
_DROPS = ("misquoted", "malformed", "repeated", "unknown_files")
_ANSWERED = "SELECT transcript_id, request_key FROM excerpts WHERE text IS NULL ORDER BY excerpt_id"
_ANSWERS = """
SELECT * FROM excerpts JOIN model_cache USING (request_key)
WHERE transcript_id = ? AND answer NOT NULL ORDER BY excerpt_id DESC
"""
_LOCAL_QUOTES = """
SELECT transcript_id, e.turn_id, quote, origin, score FROM lake.evidence e
JOIN lake.candidates USING (candidate_id, transcript_id) WHERE transcript_id IN (SELECT unnest($ids)) ORDER BY ALL
"""
_FILES = """
SELECT transcript_id, list(DISTINCT file) FROM (
    SELECT transcript_id, unnest(reads || writes) AS file FROM lake.tool_calls
    WHERE transcript_id IN (SELECT unnest($ids))
) GROUP BY ALL
"""


def update_shelf(
    home: Home, db: Database, ledger: Ledger, transcripts: Mapping[str, Transcript], plug_in: Extractor | None
) -> lake.Listing:
    """`plug_in` is a chosen extractor that needs no model call. Its findings join the shelf."""
    earlier, wanted = lake.read_listing(home, SHELF), _fingerprints(ledger, transcripts, plug_in)
    if earlier.is_whole(home) and earlier.fingerprints == wanted:
        return earlier
    held = earlier.fingerprints if earlier.is_sound(home) else {}
    kept = {key for key in wanted if held.get(key) == wanted[key]}
    shelf, changed = _Shelf(home, ledger, transcripts), sorted(wanted.keys() - kept)
    for table in _TABLES if kept else ():
        shelf.out[table].carry_over(earlier.paths(home, table.name), kept)
    if changed:
        shelf.add_answers(db, changed)
    if changed and plug_in:
        shelf.add_extracted(db, changed, plug_in)
    listing = shelf.out.close()
    listing.fingerprints = wanted
    lake.write_listing(home, SHELF, listing)
    return listing


def _fingerprints(ledger: Ledger, transcripts: Mapping[str, Transcript], plug_in: Extractor | None) -> dict[str, str]:
    parts = defaultdict(list, {key: [plug_in.name, plug_in.version] for key in transcripts} if plug_in else {})
    for key, request_key in ledger.execute(_ANSWERED):
        parts[key].append(request_key)
    return {key: stable_id(transcripts[key].fingerprint, *parts[key]) for key in parts.keys() & transcripts.keys()}


class _Shelf:
    def __init__(self, home: Home, ledger: Ledger, transcripts: Mapping[str, Transcript]) -> None:
        self.out = ShelfWriter(home, MODEL_ANSWERS.name, _TABLES)
        self._home, self._ledger, self._transcripts = home, ledger, transcripts
        self._found_on = Counter[tuple[str, str]]()

    def add_answers(self, db: Database, transcript_ids: list[str]) -> None:
        local = defaultdict(list)
        for key, *quote in db.execute(_LOCAL_QUOTES, {"ids": transcript_ids}).fetchall():
            local[key].append(LocalQuote(*quote))
        files = dict(db.execute(_FILES, {"ids": transcript_ids}).fetchall())
        for key, turns in turns_by_transcript(db, transcript_ids):
            excerpts = self._ledger.execute(_ANSWERS, (key,)).fetchall()
            shown = _shown_turns(excerpts, turns)
            reader = AnswerReader(shown, files.get(key, ()), local[key])
            for excerpt in excerpts:
                self._add_answer(key, excerpt, reader, shown)

    def add_extracted(self, db: Database, transcript_ids: Collection[str], extractor: Extractor) -> None:
        for span, passage in read_passages(db, transcript_ids):
            turns = {turn.turn_id: turn for turn in (*passage.earlier, *passage.turns)}
            for finding in extractor.extract(passage):
                self._write(span.transcript_id, finding, turns, extractor.name, extractor.version)

    def _add_answer(self, key: str, excerpt: sqlite3.Row, reader: AnswerReader, turns: Mapping[str, SeenTurn]) -> None:
        answer, extractor, model = Answer.model_validate_json(excerpt["answer"]), excerpt["extractor"], excerpt["model"]
        findings, dropped = reader.read(answer, json.loads(excerpt["turn_ids"]), excerpt["context_lines"])
        for finding in findings:
            finding.text = self._redactor.redact(finding.text)  # The model's own words come from no redacted turn.
            self._write(key, finding, turns, extractor, f"{model} {excerpt['prompt_version']}".strip())
        placed = (excerpt["request_key"], key, self._transcripts[key].session_id, extractor, model)
        self.out[MODEL_ANSWERS].add((*placed, len(findings), *(dropped[reason] for reason in _DROPS)))

    def _write(self, key: str, finding: Finding, turns: Mapping[str, SeenTurn], extractor: str, version: str) -> None:
        anchor = finding.quotes[0].turn_id
        write_candidate(
            self.out,
            finding,
            key=candidate_id(anchor, extractor, self._found_on[anchor, extractor]),
            transcript_id=key,
            session_id=self._transcripts[key].session_id,
            ts=turns[anchor].ts,
            extractor=extractor,
            extractor_version=version,
        )
        self._found_on[anchor, extractor] += 1

    @cached_property
    def _redactor(self) -> Redactor:
        return RedactionSettings.load(self._home).redactor()


def _shown_turns(excerpts: Iterable[sqlite3.Row], turns: Iterable[SeenTurn]) -> dict[str, SeenTurn]:
    shown = {turn_id for excerpt in excerpts for turn_id in json.loads(excerpt["turn_ids"])}
    return {turn.turn_id: turn for turn in turns if turn.turn_id in shown}
