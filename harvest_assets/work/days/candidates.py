"""Runs the local extractor over a day's chunks."""

from collections import Counter

from harvest_assets.extract.candidates import TABLES, candidate_id, write_candidate
from harvest_assets.extract.local import LocalExtractor
from harvest_assets.extract.passages import read_passages
from harvest_assets.extract.protocol import Extractor
from harvest_assets.store.settle import LAST_STAGE
from harvest_assets.store.tables.findings import CHUNKS
from harvest_assets.store.tables.transcripts import TOOL_CALLS, TRANSCRIPT_FACTS, TURNS
from harvest_assets.work.days.stage import Batch, Stage


def find_candidates(batch: Batch) -> None:
    extractor: Extractor = LocalExtractor()
    found_on = Counter[tuple[str, str]]()
    with batch.database(TURNS, TOOL_CALLS, TRANSCRIPT_FACTS, CHUNKS) as db:
        for span, passage in read_passages(db, batch.transcript_ids):
            times = {turn.turn_id: turn.ts for turn in (*passage.earlier, *passage.turns)}
            for finding in extractor.extract(passage):
                anchor = finding.quotes[0].turn_id
                write_candidate(
                    batch.out,
                    finding,
                    key=candidate_id(anchor, extractor.name, found_on[span.transcript_id, anchor]),
                    transcript_id=span.transcript_id,
                    session_id=span.session_id,
                    ts=times[anchor],
                    extractor=extractor.name,
                    extractor_version=extractor.version,
                )
                found_on[span.transcript_id, anchor] += 1


STAGE = Stage(LAST_STAGE, CHUNKS.name, TABLES, find_candidates)
