"""The transcripts' own bytes, as Zstandard frames that are appended as a file grows."""

import errno
import hashlib
import io
import os
import shutil
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import IO, TYPE_CHECKING, cast

from backports import zstd

from harvest_assets.store.errors import HarvestError
from harvest_assets.store.home import Home

if TYPE_CHECKING:
    from _typeshed import WriteableBuffer

MAX_TRANSCRIPT_BYTES = 16 * 2**30
MAX_EXPANSION = 2000  # Real transcripts shrink 5 to 30 times.
_BLOCK_BYTES = 2**20
_LONGEST_UNFINISHED_LINE = 64 * 2**20
_TOO_LARGE = f"larger than {MAX_TRANSCRIPT_BYTES >> 30} GB"
READ_ERRORS = (OSError, EOFError, zstd.ZstdError)


class UnreadableError(HarvestError):
    """An agent's file cannot be read. It costs nothing but itself."""


@dataclass(frozen=True)
class Generation:
    """One archive file, and the cursor into the agent's file that it mirrors."""

    transcript_id: str
    number: int
    source_path: str
    length: int = 0  # The offset past the last complete line.
    lines: int = 0
    sha256: str = hashlib.sha256().hexdigest()  # Of those bytes.
    stored_bytes: int = 0  # Whatever lies beyond this in the archive file was left by a crash.

    def path(self, home: Home) -> Path:
        return _folder(home, self.transcript_id) / f"{self.number}.zst"

    def is_lost(self, home: Home) -> bool:
        """Whether its file is missing or cut short."""
        try:  # Every run asks this of thousands of files, and Path objects would triple the time.
            size = os.stat(f"{_folder_name(home, self.transcript_id)}/{self.number}.zst").st_size  # noqa: PTH116
        except FileNotFoundError:
            size = 0
        return size < self.stored_bytes

    def is_damaged(self, home: Home) -> bool:
        """Reads the whole of it."""
        if not self.stored_bytes:
            return False
        digest = hashlib.sha256()
        try:
            with self.path(home).open("rb") as file, zstd.open(_Limited(file, self.stored_bytes)) as frames:
                while block := frames.read(_BLOCK_BYTES):
                    digest.update(block)
        except READ_ERRORS as error:
            if isinstance(error, OSError) and error.errno not in (errno.ENOENT, errno.EIO):
                raise
            return True
        return digest.hexdigest() != self.sha256 or self.is_lost(home)


def open_transcript(path: Path) -> IO[bytes]:
    """An agent's file, decompressed if it is `.zst`."""
    if (size := path.stat().st_size) > MAX_TRANSCRIPT_BYTES:
        raise UnreadableError(_TOO_LARGE)
    if path.suffix != ".zst":
        return path.open("rb")
    limit = min(MAX_TRANSCRIPT_BYTES, max(size * MAX_EXPANSION, _LONGEST_UNFINISHED_LINE))
    return io.BufferedReader(_Limited(cast(IO[bytes], zstd.open(path)), limit, refuse_more=True), _BLOCK_BYTES)


def open_blocks(blocks: Iterator[bytes]) -> IO[bytes]:
    return io.BufferedReader(_Blocks(blocks), _BLOCK_BYTES)


def state_of(paths: Iterable[Path]) -> str:
    """A text that changes when any of these files does."""
    states = []
    for path in paths:
        with suppress(OSError):
            status = path.stat()
            states.append(f"{path.name} {status.st_size} {status.st_mtime_ns}")
    return ", ".join(states)


@contextmanager
def open_archived(home: Home, generation: Generation) -> Iterator[IO[bytes]]:
    try:
        frames = cast(IO[bytes], zstd.open(generation.path(home)))
        with io.BufferedReader(_Limited(frames, generation.length), _BLOCK_BYTES) as stream:
            yield stream
    except (FileNotFoundError, EOFError, zstd.ZstdError) as error:
        raise UnreadableError(f"its archived copy {generation.path(home)} is damaged or missing") from error


@dataclass(frozen=True)
class Original:
    """What is to be archived: an agent's file, or an excerpt of one."""

    path: str
    open: Callable[[], IO[bytes]]
    is_complete: Callable[[bytes], bool]  # Whether a last line with no newline is whole.


def archive_file(home: Home, original: Original, cursor: Generation, next_number: int) -> Generation:
    """Appends what is new, or starts a new generation if the original no longer begins with what is archived.

    The caller records the result: until then, the bytes written here do not count.
    """
    with _reading(original.open) as read:
        digest, unread = hashlib.sha256(), cursor.length
        while unread and (block := read(min(unread, _BLOCK_BYTES))):
            digest.update(block)
            unread -= len(block)
        continues = digest.hexdigest() == cursor.sha256
        if continues and not cursor.is_damaged(home):
            new_lines = _whole_lines(read, original.is_complete)
            return _append(home, replace(cursor, source_path=original.path), digest, new_lines)
    number = cursor.number if continues else next_number  # A damaged copy is made again while the original lasts.
    return archive_file(home, original, Generation(cursor.transcript_id, number, ""), next_number)


def copy_if_sound(source: Home, target: Home, generation: Generation) -> None:
    """Compresses it anew, since the source's file may have grown or been made again."""
    with suppress(UnreadableError):
        with open_archived(source, generation) as stream:
            if hashlib.file_digest(cast(io.BufferedReader, stream), "sha256").hexdigest() != generation.sha256:
                return
        with open_archived(source, generation) as stream:
            start = Generation(generation.transcript_id, generation.number, generation.source_path)
            _append(target, start, hashlib.sha256(), iter(lambda: stream.read(_BLOCK_BYTES), b""))


def delete_archived(home: Home, transcript_id: str) -> None:
    if (folder := _folder(home, transcript_id)).exists():
        shutil.rmtree(folder)


def keep_only(home: Home, transcript_id: str, generations: Iterable[Generation]) -> None:
    """Deletes the transcript's other archive files: dropped generations, and what a refused file left."""
    for path in set(_folder(home, transcript_id).glob("*.zst")) - {generation.path(home) for generation in generations}:
        path.unlink()


def _folder(home: Home, transcript_id: str) -> Path:
    return Path(_folder_name(home, transcript_id))


def _folder_name(home: Home, transcript_id: str) -> str:
    return f"{home.archive}/{transcript_id[:2]}/{transcript_id}"


@contextmanager
def _reading(opener: Callable[[], IO[bytes]]) -> Iterator[Callable[[int], bytes]]:
    """Tells a fault of the agent's file, which is reported, from one of the store, which must stop the run."""

    def read(size: int) -> bytes:
        try:
            return stream.read(size)
        except READ_ERRORS as error:
            raise unreadable(error) from error

    try:
        stream = opener()
    except OSError as error:
        raise unreadable(error) from error
    with stream:
        yield read


def unreadable(error: Exception) -> UnreadableError:
    return UnreadableError(error.strerror if isinstance(error, OSError) and error.strerror else "not valid Zstandard")


def _whole_lines(read: Callable[[int], bytes], is_complete: Callable[[bytes], bool]) -> Iterator[bytes]:
    unfinished = bytearray()
    while block := read(_BLOCK_BYTES):
        cut = block.rfind(b"\n") + 1
        if cut or len(unfinished) > _LONGEST_UNFINISHED_LINE:
            yield bytes(unfinished) + block[:cut]
            unfinished.clear()
        unfinished += block[cut:]
    if unfinished and is_complete(bytes(unfinished)):
        yield bytes(unfinished)


def _append(home: Home, cursor: Generation, digest: "hashlib._Hash", blocks: Iterator[bytes]) -> Generation:
    target = cursor.path(home)
    target.parent.mkdir(parents=True, exist_ok=True)
    compressor = zstd.ZstdCompressor(options={zstd.CompressionParameter.checksum_flag: 1})
    length, lines = cursor.length, cursor.lines
    with target.open("ab") as file:
        file.truncate(cursor.stored_bytes)
        for block in blocks:
            length, lines = length + len(block), lines + block.count(b"\n")
            if length > MAX_TRANSCRIPT_BYTES:
                raise UnreadableError(_TOO_LARGE)
            digest.update(block)
            file.write(compressor.compress(block))
        if length > cursor.length:
            file.write(compressor.flush())
            file.flush()
            os.fsync(file.fileno())
    return replace(cursor, length=length, lines=lines, sha256=digest.hexdigest(), stored_bytes=target.stat().st_size)


class _Limited(io.RawIOBase):
    """The first `limit` bytes of a stream."""

    def __init__(self, stream: IO[bytes], limit: int, refuse_more: bool = False) -> None:
        self._stream, self._limit, self._left, self._refuse_more = stream, limit, limit, refuse_more

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: "WriteableBuffer") -> int:
        view = memoryview(buffer)
        if not self._left and self._refuse_more and self._stream.read(1):
            raise UnreadableError(f"decompresses to more than {self._limit >> 20} MB")
        block = self._stream.read(min(len(view), self._left))
        view[: len(block)] = block
        self._left -= len(block)
        return len(block)

    def close(self) -> None:
        self._stream.close()
        super().close()


class _Blocks(io.RawIOBase):
    def __init__(self, blocks: Iterator[bytes]) -> None:
        self._blocks, self._current = blocks, io.BytesIO()

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: "WriteableBuffer") -> int:
        while not (size := self._current.readinto(buffer)) and (block := next(self._blocks, None)) is not None:
            self._current = io.BytesIO(block)
        return size
