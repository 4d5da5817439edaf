"""A person names a session by its id, or the start of it."""

from collections.abc import Collection

from harvest_assets.store.errors import HarvestError

_SHORTEST_PREFIX = 6


def session_meant(typed: str, known: Collection[str], advice: str) -> str:
    if typed in known:
        return typed
    matches = [key for key in known if len(typed) >= _SHORTEST_PREFIX and key.startswith(typed)]
    if len(matches) != 1:
        problem = f"{len(matches)} sessions start with" if matches else "There is no session"
        raise HarvestError(f"{problem} {typed}. {advice}")
    return matches[0]
