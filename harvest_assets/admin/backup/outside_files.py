"""What a backup knows of files outside the store may not hold here. Each function returns remarks for the user."""

import os
import sqlite3
from contextlib import closing
from pathlib import Path

from harvest_assets.admin.backup.save import SAVED_FROM
from harvest_assets.deliver.exports import upkeep
from harvest_assets.store.config_file import set_value
from harvest_assets.store.home import Home
from harvest_assets.store.ledger import get_state, open_ledger
from harvest_assets.store.settings.reading import ArchiveSettings

_ORIGINALS = "SELECT path FROM transcripts t LEFT JOIN files USING (transcript_id) WHERE NOT t.imported"


def drop_foreign_exports(home: Home, staged: Home) -> list[str]:
    """Those of another machine, and those that the store which was backed up still writes."""
    with open_ledger(staged) as ledger:
        first = Home(Path(get_state(ledger, SAVED_FROM) or home.root))
        taken = _exported_paths(first) if first != home else []
        left = ledger.executemany("DELETE FROM exports WHERE path = ?", taken).rowcount
        absent = [export for export in upkeep.exports_in(ledger) if not os.path.lexists(export.path)]
        for export in absent:
            upkeep.remove(staged, ledger, export)
    remarks = [f"The export to {each.path} is not on this machine. Set it up again if you want it." for each in absent]
    if left:
        remarks.append(f"The exports stay with {first.root}. To keep them current from here, set them up again.")
    return remarks


def spare_absent_transcripts(staged: Home) -> list[str]:
    if not ArchiveSettings.load(staged).mirror_deletions:
        return []
    with open_ledger(staged) as ledger:
        if all(path and os.path.lexists(path) for (path,) in ledger.execute(_ORIGINALS).fetchall()):
            return []
    set_value(staged, "archive.mirror_deletions", "false")
    return ["archive.mirror_deletions is now off: it would drop the transcripts whose files are not here."]


def _exported_paths(store: Home) -> list[tuple[str]]:
    try:
        with closing(sqlite3.connect(f"{store.ledger.as_uri()}?mode=ro", uri=True)) as ledger:
            return ledger.execute("SELECT path FROM exports").fetchall()
    except sqlite3.DatabaseError:
        return []  # A store that is gone or damaged writes nothing.
