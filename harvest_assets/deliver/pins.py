"""The lessons that come first when not all of them fit."""

from harvest_assets.store.ledger import Ledger, transaction

_PINNED = """
SELECT coalesce(a.learning_id, p.learning_id) FROM pins p LEFT JOIN aliases a ON a.alias_id = p.learning_id
"""
_REMOVE = (
    "DELETE FROM pins WHERE learning_id = ?1 OR learning_id IN (SELECT alias_id FROM aliases WHERE learning_id = ?1)"
)
_ORPHANS = (
    "DELETE FROM pins WHERE learning_id NOT IN (SELECT learning_id FROM learnings UNION SELECT alias_id FROM aliases)"
)


def pinned_ids(ledger: Ledger) -> list[str]:
    if not ledger.execute("PRAGMA table_info(pins)").fetchall():
        return []  # A hook may meet a ledger that no command has upgraded yet.
    return [key for (key,) in ledger.execute(_PINNED)]


def set_pin(ledger: Ledger, learning_id: str, pinned: bool) -> None:
    with transaction(ledger):
        ledger.execute(_REMOVE, (learning_id,))
        if pinned:
            ledger.execute("INSERT INTO pins VALUES (?)", (learning_id,))
        ledger.execute("UPDATE exports SET due = 1")


def remove_orphaned_pins(ledger: Ledger) -> None:
    ledger.execute(_ORPHANS)
