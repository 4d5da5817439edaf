"""An Obsidian vault: a page for each session, finding, learning and file, linked both ways."""

from harvest_assets.deliver.exports.model import Export, Rendering
from harvest_assets.deliver.exports.vault.contents import read_contents
from harvest_assets.deliver.exports.vault.pages import VaultPages
from harvest_assets.store.home import Home
from harvest_assets.store.lineage import read_lineage


def render(home: Home, export: Export) -> Rendering:
    with read_lineage(home) as db:
        contents = read_contents(db, export.project)
    return Rendering(list(VaultPages(export.path, contents)))
