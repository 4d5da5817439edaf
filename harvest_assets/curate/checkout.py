"""What git and the disk say of a project's files: when a line was written, and what is or once was there."""

import os
import re
import subprocess
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path

from harvest_assets.curate.statements import Statement

_GIT_SECONDS = 60
_NOT_THE_PROJECT = {".git", "node_modules", ".venv", "venv", "__pycache__"}
_BLAMED = re.compile(r"^([0-9a-f]{40,64}) \d+ \d+.*\n(?:[^\t].*\n)*?author-time (-?\d+)$", re.MULTILINE)


class LineDates:
    def __init__(self) -> None:
        self._blamed: dict[Path, list[int | None]] = {}

    def of(self, statement: Statement) -> datetime:
        """When the statement was written: its date in git.

        Where git has none, the file's last change, before which it was surely written.
        """
        path, first = statement.path, statement.line - 1
        if path not in self._blamed:
            blame = _git(path.parent, "blame", "--line-porcelain", "--no-textconv", "-w", "-M", "--", path.name) or ""
            self._blamed[path] = [int(time) if commit.strip("0") else None for commit, time in _BLAMED.findall(blame)]
        times = self._blamed[path][first : first + len(statement.lines)] or [None]
        return datetime.fromtimestamp(max(path.stat().st_mtime if time is None else time for time in times), UTC)


class Checkout:
    """Paths are relative to `root`, with forward slashes."""

    def __init__(self, root: Path) -> None:
        self.root = root

    @cached_property
    def files(self) -> list[str]:
        """The project's files, without those that git ignores."""
        listed = _git(self.root, "ls-files", "-z", "--cached", "--others", "--exclude-standard")
        if listed is not None:
            return [name for name in listed.split("\0") if name and os.path.lexists(self.root / name)]
        found = []
        for folder, folders, names in os.walk(self.root):
            folders[:] = sorted(set(folders) - _NOT_THE_PROJECT)
            found += [Path(folder, name).relative_to(self.root).as_posix() for name in sorted(names)]
        return found

    def holds(self, name: str) -> bool:
        """Some file or folder ends in this path. Instructions often name one from a subfolder."""
        return os.path.lexists(self.root / name) or name in self._endings

    def ignores(self, name: str) -> bool:
        return _git(self.root, "check-ignore", "--", name, f"{name}/") is not None

    def removal(self, name: str) -> tuple[datetime, str | None] | None:
        """When a commit last took away what ends in this path, and the new name of a file that it moved."""
        patterns = (f":(glob)**/{name}", f":(glob)**/{name}/**")
        found = _git(self.root, "log", "-1", "--format=%H %at", "--no-renames", "--diff-filter=D", "--", *patterns)
        if not found:
            return None
        commit, time = found.split()[-2:]
        moves = _git(self.root, "diff-tree", "-r", "-z", "-M", "--diff-filter=R", "--relative", f"{commit}^", commit)
        fields = (moves or "").split("\0")
        pairs = zip(fields[1::3], fields[2::3], strict=False)
        moved = next((new for old, new in pairs if f"/{old}".endswith(f"/{name}") and self.holds(new)), None)
        return datetime.fromtimestamp(int(time), UTC), moved

    @cached_property
    def _endings(self) -> set[str]:
        paths = {*self.files, *(folder.as_posix() for name in self.files for folder in Path(name).parents)}
        return {path.split("/", start)[-1] for path in paths for start in range(path.count("/") + 1)}


def _git(folder: Path, *arguments: str) -> str | None:
    """Git's output. None where git is missing, or this is no repository."""
    # A repository's own settings could otherwise name a program to run.
    command = ["git", "-C", str(folder), "-c", "core.fsmonitor=false", "-c", "log.showSignature=false", *arguments]
    try:
        done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, timeout=_GIT_SECONDS, check=True)
    except (OSError, subprocess.SubprocessError):
        return None
    return done.stdout.decode("utf-8", "surrogateescape")
