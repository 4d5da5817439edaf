"""Chooses which of a day's archived transcripts are mined."""

from harvest_assets.ingest.manifest import Manifest
from harvest_assets.store import lake
from harvest_assets.store.home import Home
from harvest_assets.store.lake import Listing
from harvest_assets.store.lake_writer import ShelfWriter
from harvest_assets.store.tables.transcripts import RAW_TRANSCRIPTS


def list_transcripts(home: Home, manifest: Manifest, history: bool) -> Listing:
    """With `history`, all of them. Without, the recent ones and those that were mined before."""
    before = lake.read_listing(home, lake.day_listing(manifest.day, RAW_TRANSCRIPTS.name)).fingerprints
    entries = [entry for entry in manifest.entries if history or entry.mined or entry.transcript_id in before]
    out = ShelfWriter(home, manifest.day, [RAW_TRANSCRIPTS])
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
