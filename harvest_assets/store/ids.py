"""Ids are hashes of their source, so every rebuild gives the same ones."""

import hashlib
from collections import defaultdict


def stable_id(*parts: object, length: int = 20) -> str:
    joined = "\x1f".join(map(str, parts)).encode("utf-8", "surrogatepass")
    return hashlib.sha256(joined).hexdigest()[:length]


class SeenIds:
    """Ids of one length, in a sixth of a set's memory, since a huge transcript has millions."""

    def __init__(self) -> None:
        self._joined_by_start: defaultdict[str, str] = defaultdict(str)

    def add(self, key: str) -> bool:
        """Returns whether it is new."""
        start, rest = key[:3], f"{key[3:]} "
        if rest in self._joined_by_start[start]:
            return False
        self._joined_by_start[start] += rest
        return True
