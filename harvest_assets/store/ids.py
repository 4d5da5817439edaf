"""Ids are hashes of their source, so every rebuild gives the same ones."""

import hashlib


def stable_id(*parts: object, length: int = 20) -> str:
    joined = "\x1f".join(map(str, parts)).encode("utf-8", "surrogatepass")
    return hashlib.sha256(joined).hexdigest()[:length]
