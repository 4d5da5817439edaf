"""What must hold of every publication. Each function returns how many rows break its rule."""

from harvest_assets.store import lake
from harvest_assets.store.home import Home
from harvest_assets.store.lake_views import copy_ledger_tables, open_lake
from harvest_assets.store.ledger import open_ledger
from harvest_assets.store.lineage import read_lineage
from harvest_assets.store.tables.findings import LOOSE_SIGHTINGS

_IDS = {
    "sessions": "session_id",
    "turns": "turn_id",
    "chunks": "chunk_id",
    "candidates": "candidate_id",
    "learnings": "learning_id",
}
_ENDS = """
CREATE TEMP TABLE ends AS
SELECT src_type AS kind, src_id AS id FROM edges WHERE src_type != 'file' UNION SELECT dst_type, dst_id FROM edges
"""
_FALSE_QUOTES = f"""
SELECT count(*) FROM (SELECT turn_id, quote FROM lake.evidence UNION ALL SELECT turn_id, quote {LOOSE_SIGHTINGS})
JOIN lake.turns USING (turn_id) WHERE trim(quote) = '' OR NOT contains(text, quote)
"""


def repeated_ids(home: Home) -> int:
    with read_lineage(home) as db:
        counts = [f"(SELECT count(*) - count(DISTINCT {column}) FROM {table})" for table, column in _IDS.items()]
        return int(db.execute(f"SELECT {' + '.join(counts)}").fetchall()[0][0])


def false_quotes(home: Home) -> int:
    """Reads only the turns that are new in this publication, if any are: the others were checked when they were."""
    listing = lake.read_listing(home, lake.PUBLISHED)
    checked = set(lake.read_listing(home, lake.PREVIOUS).files.get("turns", ()))
    if new := [file for file in listing.files.get("turns", ()) if file not in checked]:
        listing.files["turns"] = new
    with open_lake(home, listing) as db, open_ledger(home) as ledger:
        copy_ledger_tables(db, home, ledger, ["members", "learnings"])
        return int(db.execute(_FALSE_QUOTES).fetchall()[0][0])


def dangling_edges(home: Home) -> int:
    """Counts the ends that do not exist, each once."""
    with read_lineage(home) as db:
        db.execute(_ENDS)
        counts = [
            f"(SELECT count(*) FROM (FROM ends WHERE kind = '{table.removesuffix('s')}') "
            f"ANTI JOIN {table} ON id = {column})"
            for table, column in _IDS.items()
        ]
        return int(db.execute(f"SELECT {' + '.join(counts)}").fetchall()[0][0])
