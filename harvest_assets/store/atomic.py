"""Files are built aside and swapped in, so a crash never leaves half of one."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def replacing(target: Path, draft: Path | None = None) -> Iterator[Path]:
    """Yields a path to write. On success it replaces `target`, or the file that `target` links to."""
    target = target.resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    draft = draft or draft_of(target)
    try:
        yield draft
        if target.exists():
            shutil.copymode(target, draft)
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


def draft_of(target: Path) -> Path:
    target = target.resolve()
    return target.with_name(f".{target.name}.{os.urandom(4).hex()}.tmp")


def write_if_changed(target: Path, content: bytes) -> bool:
    if target.is_file() and target.read_bytes() == content:
        return False
    with replacing(target) as draft:
        draft.write_bytes(content)
    return True
