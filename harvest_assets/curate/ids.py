"""From an id as someone typed it to its learning."""

from collections.abc import Iterable

from harvest_assets.store.errors import HarvestError
from harvest_assets.store.ledger import Ledger

SHORTEST_PREFIX = 4
_IN_LEDGER = """
SELECT learning_id FROM learnings WHERE learning_id BETWEEN :start AND :start || 'g' AND status != 'merged'
UNION SELECT learning_id FROM aliases WHERE alias_id BETWEEN :start AND :start || 'g'
UNION SELECT learning_id FROM members WHERE candidate_id BETWEEN :start AND :start || 'g'
"""
_NOW = """
SELECT learning_id FROM learnings WHERE learning_id = :id AND status != 'merged'
UNION SELECT learning_id FROM aliases WHERE alias_id = :id
"""


def find_learning(ledger: Ledger, typed: str) -> str:
    """Finds a learning by its id, an alias or a candidate's id, or the start of one."""
    return only_match(typed, (key for (key,) in ledger.execute(_IN_LEDGER, {"start": id_prefix(typed)})))


def current_id(ledger: Ledger, learning_id: str) -> str | None:
    """The id that a learning has now, or None if it is gone."""
    row = ledger.execute(_NOW, {"id": learning_id}).fetchone()
    return row[0] if row else None


def id_prefix(typed: str) -> str:
    start = typed.strip().lower()
    if len(start) < SHORTEST_PREFIX or not start.isascii():
        raise HarvestError(f"{typed!r} is not an id: give at least its first {SHORTEST_PREFIX} characters.")
    return start


def only_match(typed: str, matches: Iterable[str]) -> str:
    match sorted(set(matches)):
        case [only]:
            return only
        case []:
            raise HarvestError(f"There is no lesson {typed}. See: harvest lessons")
        case several:
            raise HarvestError(f"{typed} could be any of {', '.join(several[:5])}. Give more of the id.")
