"""Writes findings into the lake as candidates with their evidence."""

from collections import Counter
from collections.abc import Iterable, Iterator
from datetime import datetime

from harvest_assets.extract.passages import ChunkSpan
from harvest_assets.extract.protocol import Extractor, Finding, Passage
from harvest_assets.store.ids import stable_id
from harvest_assets.store.lake_writer import LakeWriter
from harvest_assets.store.tables.findings import EVIDENCE, FOUND_CANDIDATES

TABLES = (FOUND_CANDIDATES, EVIDENCE)


def candidate_id(anchor_turn_id: str, extractor: str, ordinal: int) -> str:
    """`ordinal` counts that extractor's findings on that turn. The text is left out, as redaction may change it."""
    return stable_id(anchor_turn_id, extractor, ordinal, length=16)


def numbered_findings(
    extractor: Extractor, passages: Iterable[tuple[ChunkSpan, Passage]]
) -> Iterator[tuple[str, Finding, ChunkSpan, Passage]]:
    """Each finding with its candidate's id, and where it was found."""
    found_on = Counter[tuple[str, str]]()
    for span, passage in passages:
        for finding in extractor.extract(passage):
            anchor = finding.quotes[0].turn_id
            yield candidate_id(anchor, extractor.name, found_on[span.transcript_id, anchor]), finding, span, passage
            found_on[span.transcript_id, anchor] += 1


def write_candidate(
    out: LakeWriter,
    finding: Finding,
    *,
    key: str,
    transcript_id: str,
    session_id: str,
    ts: datetime | None,
    extractor: str,
    extractor_version: str,
) -> None:
    placed = {
        "candidate_id": key,
        "transcript_id": transcript_id,
        "session_id": session_id,
        "turn_id": finding.quotes[0].turn_id,
        "ts": ts,
        "extractor": extractor,
        "extractor_version": extractor_version,
    }
    out[FOUND_CANDIDATES].add(
        [placed[name] if name in placed else getattr(finding, name) for name in FOUND_CANDIDATES.names]
    )
    for quote in dict.fromkeys(finding.quotes):
        out[EVIDENCE].add((key, transcript_id, *quote))
