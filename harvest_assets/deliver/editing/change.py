"""A change to one text file: planned first, shown as a diff, and applied only to the bytes it was planned on."""

import codecs
import difflib
import os
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path

from harvest_assets.store.errors import HarvestError
from harvest_assets.store.ledger import Ledger
from harvest_assets.store.unfinished import replacing_outside

MAX_BYTES = 100_000_000
_BOMS = {codecs.BOM_UTF8: "utf-8", codecs.BOM_UTF16_LE: "utf-16-le", codecs.BOM_UTF16_BE: "utf-16-be", b"": "utf-8"}


class EditError(ValueError):
    """Why a text cannot be edited safely, as the rest of a sentence that starts with its file's name."""


@dataclass(frozen=True)
class Change:
    path: Path
    before: bytes | None  # None stands for no file.
    after: bytes | None

    def __bool__(self) -> bool:
        return self.before != self.after

    def diff(self, context: int = 3) -> str:
        old, new = (decode(side or b"").splitlines() for side in (self.before, self.after))
        names = (os.devnull if side is None else str(self.path) for side in (self.before, self.after))
        lines = difflib.unified_diff(old, new, next(names), next(names), n=context, lineterm="")
        return "\n".join(lines).encode("utf-8", "replace").decode()


def plan(path: Path, edit: Callable[[str | None], str | None]) -> Change:
    """`edit` maps the file's text to its new text, with None for no file. The encoding and its mark are kept."""
    before = read_bytes(path)
    try:
        text = edit(None if before is None else decode(before))
    except EditError as error:
        raise HarvestError(f"{path} {error}. It was left as it is.") from error
    bom = _bom(before or b"")
    return Change(path, before, None if text is None else bom + text.encode(_BOMS[bom], _errors(bom)))


def apply(changes: Iterable[Change], new_file_mode: int = 0o666) -> None:
    """Nothing is written unless every file can be."""
    wanted = [change for change in changes if change]
    check(wanted)
    for change in wanted:
        if change.after is None:
            change.path.resolve().unlink()
            continue
        with replacing_outside(change.path) as draft:
            # The file's own mode is copied last, and settings may hold keys.
            draft.touch(new_file_mode if change.before is None else 0o600)
            draft.write_bytes(change.after)


def check(changes: Iterable[Change]) -> None:
    for change in changes:
        _check_writable(change.path.resolve())
        if read_bytes(change.path) != change.before:
            raise HarvestError(f"{change.path} changed a moment ago, so nothing was written. Try again.")


def read_bytes(path: Path) -> bytes | None:
    if not path.exists():
        return None
    if not path.is_file():
        raise HarvestError(f"{path} is not a file. Move it away, or choose another place.")
    if path.stat().st_size > MAX_BYTES:
        raise HarvestError(f"{path} is over {MAX_BYTES // 10**6} MB, more than Harvest edits. It was left as it is.")
    return path.read_bytes()


def decode(content: bytes) -> str:
    """Bytes of a legacy encoding pass through unread, and come out as they went in."""
    bom = _bom(content)
    try:
        return content[len(bom) :].decode(_BOMS[bom], _errors(bom))
    except UnicodeDecodeError as error:
        raise EditError("is not whole UTF-16 text") from error


def newline_of(text: str) -> str:
    return "\r\n" if 2 * text.count("\r\n") > text.count("\n") else "\n"


def missing_folders(path: Path) -> list[str]:
    """The folders that writing this file would create."""
    return [str(folder) for folder in takewhile(lambda folder: not folder.exists(), path.parents)]


def remove_empty_folders(folders: Iterable[str]) -> None:
    for folder in sorted(folders, reverse=True):
        with suppress(OSError):  # It is gone already, or holds something of the user's.
            Path(folder).rmdir()


def _check_writable(path: Path) -> None:
    folder = next(folder for folder in path.parents if folder.exists())
    if not (folder.is_dir() and os.access(folder, os.W_OK)):
        raise HarvestError(f"Cannot write in {folder}, so nothing was written.")
    # Swapping a file in would succeed where writing it would not.
    if path.exists() and not path.stat().st_mode & 0o200:
        raise HarvestError(f"{path} is read-only, so nothing was written.")


def _bom(content: bytes) -> bytes:
    return next(bom for bom in _BOMS if content.startswith(bom))


def _errors(bom: bytes) -> str:
    return "surrogateescape" if _BOMS[bom] == "utf-8" else "surrogatepass"


# The folders that Harvest made for its files. Every file under one knows it, so that the last to go removes it.

_MADE = """
SELECT value FROM connected_files, json_each(folders) UNION SELECT value FROM exports, json_each(folders)
"""


def made_folders(ledger: Ledger, *files: Path) -> list[str]:
    """The folders that Harvest made above these files, and those that writing them would make."""
    above = {str(folder) for file in files for folder in file.parents}
    known = {folder for (folder,) in ledger.execute(_MADE)}
    return sorted((known & above).union(*map(missing_folders, files)))
