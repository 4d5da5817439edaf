"""What was not understood, for a bug report: field names and types, with no content and no path."""

import re
from dataclasses import dataclass
from importlib.metadata import version

from harvest_assets.ingest.survey import survey
from harvest_assets.sources.registry import installed_sources
from harvest_assets.store.home import Home
from harvest_assets.store.ledger import open_ledger
from harvest_assets.store.lineage import fetch, read_lineage

_IN_TRANSCRIPTS = """
SELECT r.agent, reason, shape, count(*) AS count, list(DISTINCT agent_version ORDER BY agent_version) AS agent_versions
FROM skipped_records r LEFT JOIN sessions USING (session_id) WHERE problem != 'unreadable' GROUP BY ALL
"""
_IN_OTHER_FILES = """
SELECT agent, 'files with lines of no session' AS reason, coalesce(shape, scan ->> 'stray_shape') AS found, count(*)
FROM files WHERE found NOT NULL GROUP BY agent, found
"""
_VERSION = re.compile(r"\d[\w.+-]{0,30}")


@dataclass(frozen=True)
class Shape:
    agent: str
    reason: str
    shape: str
    count: int
    agent_versions: list[str]


@dataclass(frozen=True)
class BugReport:
    harvest_version: str
    reader_versions: dict[str, int]
    shapes: list[Shape]


def bug_report(home: Home) -> BugReport:
    with open_ledger(home) as ledger:
        survey(ledger, untracked_agents=True)
        shapes = [Shape(agent, why, shape, count, []) for agent, why, shape, count in ledger.execute(_IN_OTHER_FILES)]
    with read_lineage(home) as db:
        for row in fetch(db, _IN_TRANSCRIPTS):
            versions = [text for text in row["agent_versions"] if text and _VERSION.fullmatch(text)]
            shapes.append(Shape(row["agent"], row["reason"], row["shape"], row["count"], versions))
    readers = {name: source.version for name, source in installed_sources().items()}
    return BugReport(
        version("harvest"), readers, sorted(shapes, key=lambda found: (found.agent, -found.count, found.shape))
    )
