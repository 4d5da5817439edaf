"""Runs the local extractor over a day's chunks, and notes their failures and typed clauses."""

from harvest_assets.extract.candidates import TABLES, numbered_findings, write_candidate
from harvest_assets.extract.clauses import noting_clauses
from harvest_assets.extract.local import LocalExtractor
from harvest_assets.extract.passages import read_passages
from harvest_assets.extract.protocol import Extractor
from harvest_assets.extract.remedies import noting_failures
from harvest_assets.pipeline.days.stage import Batch, Stage
from harvest_assets.store.settle import LAST_STAGE
from harvest_assets.store.tables.clauses import CLAUSES
from harvest_assets.store.tables.failures import FAILURES
from harvest_assets.store.tables.findings import CHUNKS
from harvest_assets.store.tables.transcripts import TOOL_CALLS, TRANSCRIPT_FACTS, TURNS


def find_candidates(batch: Batch) -> None:
    extractor: Extractor = LocalExtractor()
    with batch.database(TURNS, TOOL_CALLS, TRANSCRIPT_FACTS, CHUNKS) as db:
        passages = noting_clauses(noting_failures(read_passages(db, batch.transcript_ids), batch.out), batch.out)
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


STAGE = Stage(LAST_STAGE, CHUNKS.name, (*TABLES, FAILURES, CLAUSES), find_candidates)
