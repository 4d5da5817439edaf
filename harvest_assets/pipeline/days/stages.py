"""The daily stages but `turns`, and what all share: only changed transcripts are redone."""

import pkgutil
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import groupby
from operator import itemgetter

from harvest_assets.extract.candidates import TABLES, numbered_findings, write_candidate
from harvest_assets.extract.chunking import Spoken, cut_chunks
from harvest_assets.extract.clauses import noting_clauses
from harvest_assets.extract.local import LocalExtractor
from harvest_assets.extract.passages import read_passages
from harvest_assets.extract.protocol import Extractor
from harvest_assets.extract.remedies import noting_failures
from harvest_assets.ingest.manifest import Entry, Manifest
from harvest_assets.store import lake
from harvest_assets.store.errors import HarvestError
from harvest_assets.store.home import Home
from harvest_assets.store.ids import stable_id
from harvest_assets.store.join_days import LAST_STAGE
from harvest_assets.store.lake import Listing
from harvest_assets.store.lake_frames import TranscriptRows
from harvest_assets.store.lake_writer import LakeWriter
from harvest_assets.store.schema import Table
from harvest_assets.store.tables.findings import CHUNKS, CLAUSES, FAILURES
from harvest_assets.store.tables.transcripts import RAW_TRANSCRIPTS, TURNS

# What the daily stages share: only changed transcripts are redone, and the others' rows are carried over.


@dataclass(frozen=True)
class Batch:
    """The transcripts of one day that a stage has to redo."""

    home: Home
    manifest: Manifest
    entries: list[Entry]
    upstream: Listing
    out: LakeWriter

    @property
    def transcripts(self) -> TranscriptRows:
        return TranscriptRows(self.home, self.upstream, [entry.transcript_id for entry in self.entries])


@dataclass(frozen=True)
class Stage:
    name: str
    upstream: str
    tables: Sequence[Table]
    build: Callable[[Batch], None]

    def __call__(self, home: Home, manifest: Manifest) -> Listing:
        upstream = lake.read_listing(home, lake.day_listing(manifest.day, self.upstream))
        if not upstream.is_whole(home):
            raise HarvestError(f"The files of {self.upstream} for {manifest.day} are missing. Run: harvest run")
        entries = [entry for entry in manifest.entries if entry.transcript_id in upstream.fingerprints]
        wanted = {
            entry.transcript_id: upstream.fingerprints[entry.transcript_id]
            + manifest.recipe.marks(entry.agent)[self.name]
            for entry in entries
        }
        earlier = self._own_listing(home, manifest.day)
        if earlier.fingerprints == wanted:
            return Listing(upstream.files | earlier.files, wanted)
        kept = {key for key, fingerprint in wanted.items() if earlier.fingerprints.get(key) == fingerprint}
        out = LakeWriter(home, manifest.day, self.tables)
        for table in self.tables if kept else ():
            out[table].carry_over(earlier.paths(home, table.name), kept)
        if changed := [entry for entry in entries if entry.transcript_id not in kept]:
            self.build(Batch(home, manifest, changed, upstream, out))
        return Listing(upstream.files | out.close().files, wanted)

    def _own_listing(self, home: Home, day: str) -> Listing:
        listing = lake.read_listing(home, lake.day_listing(day, self.name))
        listing.files = {table.name: listing.files.get(table.name, []) for table in self.tables}
        return listing if listing.is_sound(home) else Listing()


# Chooses which of a day's archived transcripts are mined.


def list_transcripts(home: Home, manifest: Manifest, history: bool) -> Listing:
    """Lists the transcripts to mine. With `history`, all. Without, the recent ones and those that were mined before."""
    before = lake.read_listing(home, lake.day_listing(manifest.day, RAW_TRANSCRIPTS.name)).fingerprints
    entries = [entry for entry in manifest.entries if history or entry.mined or entry.transcript_id in before]
    out = LakeWriter(home, manifest.day, [RAW_TRANSCRIPTS])
    for entry in entries:
        out[RAW_TRANSCRIPTS].add(
            (
                entry.transcript_id,
                entry.identity.session_id,
                entry.agent,
                manifest.day,
                entry.generations[-1].source_path,
                entry.identity.subagent,
                entry.length,
                sum(generation.lines for generation in entry.generations),
            )
        )
    return Listing(out.close().files, {entry.transcript_id: entry.revision for entry in entries})


# Cuts a day's transcripts into chunks.


def chunk_transcripts(batch: Batch) -> None:
    recipe = batch.manifest.recipe
    count_tokens = _token_counter(recipe.token_counter)
    ranges = batch.transcripts.turns(["transcript_id", "session_id", *Spoken._fields])
    for owner, rows in groupby((row for some in ranges for row in some.collect().iter_rows()), itemgetter(0, 1)):
        turns = (Spoken._make(row[2:]) for row in rows)
        for number, chunk in enumerate(cut_chunks(turns, recipe.chunk_tokens, count_tokens)):
            own = chunk.turns[chunk.overlap :]
            bounds = (chunk.turns[0].seq, own[0].seq, own[-1].seq)
            counts = (len(chunk.turns), sum(turn.speaker == "human" for turn in own), count_tokens(chunk.text))
            batch.out[CHUNKS].add((stable_id(owner[0], own[0].turn_id), *owner, number, *bounds, *counts, chunk.text))


CHUNKS_STAGE = Stage(CHUNKS.name, TURNS.name, (CHUNKS,), chunk_transcripts)


def _token_counter(name: str) -> Callable[[str], int]:
    try:
        counter: Callable[[str], int] = pkgutil.resolve_name(name)
    except (ImportError, AttributeError) as error:
        raise HarvestError(f"Cannot load {name} ({error}). Run: harvest config unset chunks.token_counter") from error
    return counter


# Runs the local extractor over a day's chunks, and notes their failures and typed clauses.


def find_candidates(batch: Batch) -> None:
    extractor: Extractor = LocalExtractor()
    passages = noting_clauses(noting_failures(read_passages(batch.transcripts), batch.out), batch.out)
    for key, finding, span, passage in numbered_findings(extractor, passages):
        anchor = finding.quotes[0].turn_id
        write_candidate(
            batch.out,
            finding,
            key=key,
            transcript_id=span.transcript_id,
            session_id=span.session_id,
            ts=next(turn.ts for turn in (*passage.turns, *passage.earlier) if turn.turn_id == anchor),
            extractor=extractor.name,
            extractor_version=extractor.version,
        )


CANDIDATES_STAGE = Stage(LAST_STAGE, CHUNKS.name, (*TABLES, FAILURES, CLAUSES), find_candidates)
