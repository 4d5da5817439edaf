"""The hashes of a backup's ledger and settings, as `sha256sum` writes them. The ledger holds those of the archive."""

import hashlib
from pathlib import Path

from harvest_assets.store.home import Home


def write_checksums(backup: Home) -> Path:
    _path(backup).write_bytes(b"".join(_lines(backup)))
    return _path(backup)


def match_checksums(backup: Home) -> bool:
    """A later version may list more files."""
    if not _path(backup).is_file():
        return False
    names = tuple(f"  {path.name}\n".encode() for path in _hashed(backup))
    listed = _path(backup).read_bytes().splitlines(keepends=True)
    return set(_lines(backup)) == {line for line in listed if line.endswith(names)}


def _path(backup: Home) -> Path:
    return backup.root / "SHA256SUMS"


def _hashed(backup: Home) -> tuple[Path, ...]:
    return backup.ledger, backup.config


def _lines(backup: Home) -> list[bytes]:
    lines = []
    for path in filter(Path.exists, _hashed(backup)):
        with path.open("rb") as file:
            lines.append(f"{hashlib.file_digest(file, 'sha256').hexdigest()}  {path.name}\n".encode())
    return lines
