"""The folders that Harvest made for its files. Every file under one knows it, so that the last to go removes it."""

from pathlib import Path

from harvest_assets.deliver.editing.change import missing_folders
from harvest_assets.store.ledger import Ledger

_MADE = """
SELECT value FROM connected_files, json_each(folders) UNION SELECT value FROM exports, json_each(folders)
"""


def made_folders(ledger: Ledger, *files: Path) -> list[str]:
    """The folders that Harvest made above these files, and those that writing them would make."""
    above = {str(folder) for file in files for folder in file.parents}
    known = {folder for (folder,) in ledger.execute(_MADE)}
    return sorted((known & above).union(*map(missing_folders, files)))
