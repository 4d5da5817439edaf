"""Finds and reads the Markdown documents of tracked projects."""

import codecs
import os
from collections import Counter
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

from harvest_assets.store.ledger import Ledger
from harvest_assets.store.tracking import Tracking

MOST_FOLDERS = 5000
MOST_BYTES = 1_000_000
_OTHER_PEOPLES = frozenset({"node_modules", "vendor", "venv", "site-packages", "target", "dist", "build"})


class Document(NamedTuple):
    path: Path
    text: str  # Not yet redacted.
    modified: datetime


def project_documents(ledger: Ledger, project: str, left_out: Counter[str]) -> Iterator[Document]:
    for path in _markdown_files(ledger, Path(project), left_out):
        try:
            status = path.stat()
            if status.st_size > MOST_BYTES:
                left_out["documents over 1 MB"] += 1
            else:
                yield Document(path, _decoded(path.read_bytes()), datetime.fromtimestamp(status.st_mtime, UTC))
        except OSError:
            left_out["documents that cannot be read"] += 1


def _markdown_files(ledger: Ledger, root: Path, left_out: Counter[str]) -> Iterator[Path]:
    tracking = Tracking(ledger)
    # A session may have run in the home folder, which does not make all that is in it a project's docs.
    if not root.is_absolute() or Path.home().is_relative_to(root) or not tracking.rule_for(None, str(root)):
        return
    exports = {Path(path) for (path,) in ledger.execute("SELECT path FROM exports")}

    def belongs(folder: Path) -> bool:
        foreign = folder.name.startswith(".") or folder.name in _OTHER_PEOPLES or os.path.lexists(folder / ".git")
        return not foreign and folder not in exports and tracking.rule_for(None, str(folder)) is not None

    for number, (folder, subfolders, names) in enumerate(os.walk(root)):
        if number == MOST_FOLDERS:
            left_out[f"projects read only to {MOST_FOLDERS:,} folders"] += 1
            return
        subfolders[:] = sorted(name for name in subfolders if belongs(Path(folder, name)))
        paths = (Path(folder, name) for name in sorted(names) if name.lower().endswith((".md", ".markdown")))
        yield from (path for path in paths if path.is_file() and not path.is_symlink())


def _decoded(data: bytes) -> str:
    is_utf16 = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    return data.decode("utf-16" if is_utf16 else "utf-8-sig", errors="replace").replace("\r\n", "\n")
