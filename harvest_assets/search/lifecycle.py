"""Takes forgotten and newly redacted words out of the index. Search keeps nothing in the ledger."""

from harvest_assets.store.home import Home
from harvest_assets.store.lifecycle import Lifecycle, nothing


def _purge(home: Home, *_: object) -> None:
    from harvest_assets.search.indexing import purge_index

    purge_index(home)


LIFECYCLE = Lifecycle(
    waiting=nothing, before_removal=nothing, after_removal=_purge, redact=nothing, after_redaction=_purge
)
