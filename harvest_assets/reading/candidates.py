"""Turns the ledger's rules into candidates. Only transcripts whose turns or answers changed are read."""

import json
import re
import sqlite3
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from datetime import datetime
from typing import NamedTuple

from harvest_assets.extract.candidates import TABLES, candidate_id, write_candidate
from harvest_assets.extract.passages import read_passages
from harvest_assets.extract.protocol import Category, Confidence, Extractor, Finding, Kind, Origin, Quote
from harvest_assets.extract.ranker.cues import signals_in
from harvest_assets.extract.ranker.sentences import typed_sentences
from harvest_assets.models.withheld import with_any_names, without_account_names
from harvest_assets.reading.planning import Transcript
from harvest_assets.reading.queue import ANSWERS_LISTING
from harvest_assets.store import lake
from harvest_assets.store.file_paths import FileIndex, mentioned_paths, normalize
from harvest_assets.store.home import Home
from harvest_assets.store.ids import stable_id
from harvest_assets.store.lake_frames import TranscriptRows
from harvest_assets.store.lake_views import Database, stream_rows
from harvest_assets.store.lake_writer import LakeWriter
from harvest_assets.store.ledger import Ledger
from harvest_assets.store.redaction import without_home_names
from harvest_assets.store.tables.spend import MODEL_ANSWERS

# Turns a model's rule and the turns that it cites into a sighting. Only the wording is taken on the model's word.

_QUOTE_CHARS = 300
_LONGEST_GIVEN_QUOTE = 2000
_SHORTEST_ANCHOR = 8  # A quoted "yes" must not make the agent's claim the person's.
_ORIGINS: dict[str, Origin] = {"human": "human", "tool": "verified"}
# Ours, from who spoke. `high` is earned later, and never from a model.
_CONFIDENCE: dict[Origin, Confidence] = {"human": "medium", "verified": "medium", "assistant": "low"}
_SCORE: dict[Origin, float] = {"human": 0.9, "verified": 0.85, "assistant": 0.25}
_DOUBT: dict[Confidence, float] = {"high": 1, "medium": 0.9, "low": 0.3}
_STEM = re.compile(r"(\w{3,5})\w*")


class CitedTurn(NamedTuple):
    turn_id: str
    speaker: str
    text: str
    ts: datetime | None
    error_line: str | None


class ModelRule(NamedTuple):
    text: str
    kind: Kind
    category: Category
    confidence: Confidence
    group_key: str | None
    learning_id: str | None


def sighting(rule: ModelRule, cited: Sequence[tuple[CitedTurn, str | None]], files: list[str]) -> Finding | None:
    """`cited` are turns of one transcript, each with the model's quote if it gave one. None if one is not there."""
    quotes = [(turn, locate(given, turn.text) if given else _best_quote(turn, rule.text)) for turn, given in cited]
    found = [(turn, Quote(turn.turn_id, quote)) for turn, quote in quotes if quote]
    if len(found) < len(quotes):
        return None
    found.sort(key=lambda one: len(one[1].text.encode()) < _SHORTEST_ANCHOR)
    origin = _ORIGINS.get(found[0][0].speaker, "assistant")
    if rule.group_key and any(turn.speaker == "tool" for turn, _ in found):
        origin = "verified"  # Its words may come from the tool's.
    return Finding(
        kind=rule.kind,
        text=rule.text,
        category=rule.category,
        origin=origin,
        confidence="low" if rule.confidence == "low" else _CONFIDENCE[origin],
        score=round(_SCORE[origin] * _DOUBT[rule.confidence], 4),
        quotes=list({quote.turn_id: quote for _, quote in reversed(found)}.values())[::-1],
        signals=signals_in(found[0][1].text) if origin == "human" else [],
        files=files,
        group_key=rule.group_key,
        joins=rule.learning_id,
    )


def known_files(names: Iterable[str], touched: Collection[str], turns: Iterable[CitedTurn]) -> list[str | None]:
    """For each name, the file that the session's tools touched or the person named. None if there is none."""
    files = {without_home_names(file): file for file in touched}
    index = FileIndex(files)
    said = {
        normalize(without_home_names(path)): path
        for turn in turns
        if turn.speaker == "human"
        for path in mentioned_paths(turn.text)
    }
    return [files[file] if (file := index.resolve(name)) else said.get(normalize(name)) for name in names]


def locate(quote: str, text: str) -> str | None:
    """A quote as the stored turn has it, with its own line breaks and account names."""
    words = quote.split()
    if not words or len(quote) > _LONGEST_GIVEN_QUOTE:
        return None
    match = re.search(r"\s+".join(map(re.escape, words)), text)
    if not match and " ".join(words) in " ".join(without_account_names(text).split()):
        match = re.search(r"\s+".join(map(with_any_names, words)), text)
    return match[0] if match else None


def _best_quote(turn: CitedTurn, rule: str) -> str:
    """The error, a short prompt whole, or else the sentence that shares most with the rule."""
    if turn.error_line or len(turn.text) <= _QUOTE_CHARS:
        return turn.error_line or turn.text.strip()
    stems = set(_STEM.findall(rule.casefold()))
    parts = [sentence.text for sentence in typed_sentences(turn.text)] + turn.text.strip().split("\n")
    parts = [part.strip()[:_QUOTE_CHARS] for part in parts if part.strip()]
    return max(
        parts,
        key=lambda part: len(stems.intersection(_STEM.findall(part.casefold()))) / (len(part) + _QUOTE_CHARS),
        default="",
    )


_TABLES = (*TABLES, MODEL_ANSWERS)
_DROPS = ("misquoted", "malformed", "repeated")
# A packet's drops are counted with its first transcript.
_READINGS = """
SELECT transcript_id, packet_id, coalesce(request_key, packet_id) AS request_key, extractor, model, misquoted,
    malformed, repeated, min(number) = min(min(number)) OVER (PARTITION BY packet_id) AS is_first
FROM packets JOIN packet_lines USING (packet_id) WHERE answered GROUP BY transcript_id, packet_id ORDER BY 1, 2
"""
_CITING = """
SELECT transcript_id, group_concat(rule_id || ' ' || number)
FROM model_rule_lines JOIN packet_lines USING (packet_id, number) GROUP BY transcript_id
"""
_CITED = """
SELECT r.*, turn_id, quote, extractor, model, prompt_version
FROM packet_lines JOIN model_rule_lines c USING (packet_id, number) JOIN model_rules r USING (rule_id)
JOIN packets p ON p.packet_id = r.packet_id
WHERE transcript_id = ? ORDER BY rule_id, iif(quote IS NULL, number, c.rowid)
"""
_TURNS = """
SELECT t.turn_id, speaker, text, t.ts, error_line FROM lake.turns t
LEFT JOIN lake.failures f ON f.result_turn_id = t.turn_id AND f.transcript_id = t.transcript_id
WHERE t.transcript_id IN (SELECT unnest($ids)) AND t.turn_id IN (SELECT unnest(string_split($turns, ' ')))
ORDER BY error_line DESC
"""
_FILES = """
SELECT transcript_id, list(DISTINCT file) FROM (
    SELECT transcript_id, unnest(reads || writes) AS file FROM lake.tool_calls
    WHERE transcript_id IN (SELECT unnest($ids))
) GROUP BY ALL
"""


def write_model_candidates(
    home: Home, db: Database, ledger: Ledger, transcripts: Mapping[str, Transcript], plug_in: Extractor | None
) -> lake.Listing:
    """`plug_in` is a chosen extractor that needs no model call. Its findings are written too."""
    readings = defaultdict(list)
    for row in ledger.execute(_READINGS):
        readings[row["transcript_id"]].append(row)
    citing, version = dict(map(tuple, ledger.execute(_CITING))), plug_in and (plug_in.name, plug_in.version)
    wanted = {
        key: stable_id(transcript.fingerprint, version, citing.get(key), *map(tuple, readings.get(key, ())))
        for key, transcript in transcripts.items()
        if plug_in or key in readings
    }
    listing = lake.read_listing(home, ANSWERS_LISTING)
    if not listing.is_whole(home) or listing.fingerprints != wanted:
        held = listing.fingerprints if listing.is_sound(home) else {}
        kept = {key for key in wanted if held.get(key) == wanted[key]}
        writer, changed = _CandidateWriter(home, transcripts), sorted(wanted.keys() - kept)
        for table in _TABLES if kept else ():
            writer.out[table].carry_over(listing.paths(home, table.name), kept)
        if changed:
            writer.add_answers(db, ledger, {key: readings[key] for key in changed})
        if changed and plug_in:
            writer.add_extracted(TranscriptRows(home, lake.read_listing(home, lake.ALL_DAYS), changed), plug_in)
        listing = writer.out.close()
        listing.fingerprints = wanted
        lake.write_listing(home, ANSWERS_LISTING, listing)
    ledger.execute("UPDATE model_rules SET shelved = 1 WHERE NOT shelved")
    return listing


class _CandidateWriter:
    def __init__(self, home: Home, transcripts: Mapping[str, Transcript]) -> None:
        self.out = LakeWriter(home, MODEL_ANSWERS.name, _TABLES)
        self._transcripts = transcripts
        self._found_on = Counter[tuple[str, str]]()

    def add_answers(self, db: Database, ledger: Ledger, readings: Mapping[str, list[sqlite3.Row]]) -> None:
        cited = {key: ledger.execute(_CITED, (key,)).fetchall() for key in readings}
        wanted = {"ids": list(cited), "turns": " ".join(row["turn_id"] for rows in cited.values() for row in rows)}
        turns = {row[0]: CitedTurn(*row) for row in stream_rows(db, _TURNS, wanted)}
        with_files = [key for key, rows in cited.items() if any(row["files"] != "[]" for row in rows)]
        touched = dict(db.execute(_FILES, {"ids": with_files}).fetchall()) if with_files else {}
        for key, rows in cited.items():
            counts = self._add_rules(key, [row for row in rows if row["turn_id"] in turns], turns, touched.get(key, ()))
            for reading in readings[key]:
                own = counts[reading["packet_id"]]
                own.update({drop: reading[drop] for drop in _DROPS if reading["is_first"]})
                placed = (reading["request_key"], key, self._transcripts[key].session_id)
                figures = (own[name] for name in ("findings", *_DROPS, "unknown_files"))
                self.out[MODEL_ANSWERS].add((*placed, reading["extractor"], reading["model"], *figures))

    def add_extracted(self, transcripts: TranscriptRows, extractor: Extractor) -> None:
        for span, passage in read_passages(transcripts):
            times = {turn.turn_id: turn.ts for turn in (*passage.earlier, *passage.turns)}
            for finding in extractor.extract(passage):
                self._write(
                    span.transcript_id, finding, times[finding.quotes[0].turn_id], extractor.name, extractor.version
                )

    def _add_rules(
        self, key: str, rows: list[sqlite3.Row], turns: Mapping[str, CitedTurn], touched: Collection[str]
    ) -> defaultdict[str, Counter[str]]:
        """One candidate for each rule that cites the transcript. Returns the counts of each packet."""
        by_rule, counts = defaultdict(list), defaultdict[str, Counter[str]](Counter)
        for row in rows:
            by_rule[row["group_key"] or row["rule_id"]].append(row)
        for lines in by_rule.values():
            rule, cited = lines[0], [(turns[row["turn_id"]], row["quote"]) for row in lines]
            names = json.loads(rule["files"])
            files = known_files(names, touched, (turn for turn, _ in cited)) if names else []
            finding = sighting(
                ModelRule(*(rule[name] for name in ModelRule._fields)), cited, sorted(set(filter(None, files)))
            )
            counts[rule["packet_id"]].update(
                {"findings" if finding else "misquoted": 1, "unknown_files": files.count(None)}
            )
            if finding:
                version = f"{rule['model']} {rule['prompt_version']}".strip()
                self._write(key, finding, turns[finding.quotes[0].turn_id].ts, rule["extractor"], version)
        return counts

    def _write(self, key: str, finding: Finding, ts: datetime | None, extractor: str, version: str) -> None:
        anchor = finding.quotes[0].turn_id
        write_candidate(
            self.out,
            finding,
            key=stable_id(anchor, finding.group_key, length=16)
            if finding.group_key
            else candidate_id(anchor, extractor, self._found_on[anchor, extractor]),
            transcript_id=key,
            session_id=self._transcripts[key].session_id,
            ts=ts,
            extractor=extractor,
            extractor_version=version,
        )
        self._found_on[anchor, extractor] += not finding.group_key
