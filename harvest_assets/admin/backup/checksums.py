"""The hashes of a backup's files, as `sha256sum` writes them. The ledger holds those of the archive."""

import hashlib
import os
from collections.abc import Mapping
from pathlib import Path

from harvest_assets.store.home import Home

CHECKSUMS = "SHA256SUMS"


def hashed_files(home: Home) -> list[Path]:
    drafts = sorted(path for path in home.drafts.rglob("*") if path.suffix != ".tmp")
    return list(filter(Path.is_file, (home.ledger, home.config, *drafts)))


def checksums_of(contents: Mapping[str, bytes]) -> bytes:
    return b"".join(os.fsencode(f"{hashlib.sha256(data).hexdigest()}  {name}\n") for name, data in contents.items())


def match_checksums(backup: Home) -> bool:
    """A later version may list more files."""
    if not (listing := backup.root / CHECKSUMS).is_file():
        return False
    found = checksums_of({path.relative_to(backup.root).as_posix(): path.read_bytes() for path in hashed_files(backup)})
    known = tuple(
        f"  {path.relative_to(backup.root).as_posix()}".encode()
        for path in (backup.ledger, backup.config, backup.drafts)
    )
    return set(found.splitlines()) == {
        line for line in listing.read_bytes().splitlines() if line[64:].startswith(known)
    }
