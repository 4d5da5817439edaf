"""A backup may come from another machine, whose files are not here. Both functions return remarks for the user."""

import os

from harvest_assets.deliver.exports import upkeep
from harvest_assets.store.config_file import set_value
from harvest_assets.store.home import Home
from harvest_assets.store.ledger import open_ledger
from harvest_assets.store.settings.reading import ArchiveSettings

_ORIGINALS = "SELECT path FROM files WHERE archived AND transcript_id NOT NULL AND NOT imported"


def drop_absent_exports(staged: Home) -> list[str]:
    with open_ledger(staged) as ledger:
        absent = [export for export in upkeep.exports_in(ledger) if not os.path.lexists(export.path)]
        for export in absent:
            upkeep.remove(staged, ledger, export)
    return [f"The export to {export.path} is not on this machine. Set it up again if you want it." for export in absent]


def spare_absent_transcripts(home: Home, staged: Home) -> list[str]:
    """Unless the user has chosen to mirror deletions in this store too."""
    if ArchiveSettings.load(home).mirror_deletions or not ArchiveSettings.load(staged).mirror_deletions:
        return []
    with open_ledger(staged) as ledger:
        if all(os.path.lexists(path) for (path,) in ledger.execute(_ORIGINALS).fetchall()):
            return []
    set_value(staged, "archive.mirror_deletions", "false")
    return ["archive.mirror_deletions is now off: it would drop the transcripts whose files are not here."]
