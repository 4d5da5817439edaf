"""What tells one repository from another, wherever its folder is.

Commits are no part of it: forks and the copies of a template share their first ones, and a shallow clone lacks them.
"""

import os
import re
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from harvest_assets.store.file_paths import absolute, folded

_GIT_SECONDS = 5
_LONGEST_ADDRESS = 2000
# git-clone(1), "GIT URLS". The short form has no slash before its colon, and one letter there is a drive.
_URL = re.compile(r"(?!file:)[a-z][a-z0-9+.-]*://(?:[^/]*@)?(?P<host>[^/@]+?)(?::\d*)?/(?P<path>.+)", re.IGNORECASE)
_SHORT_FORM = re.compile(r"(?!file:)(?:[^/]*@)?(?P<host>[^/:@]{2,}):(?!//)(?P<path>.+)", re.IGNORECASE)


class GitIdentity(NamedTuple):
    remote: str | None
    birthmark: str | None
    config_state: str

    @property
    def cloned_ns(self) -> int:
        return int(self.birthmark.split(":")[1]) if self.birthmark else 0


def remote_key(address: str | None, folder: str | None = None) -> str | None:
    """One spelling per remote, whatever the protocol or login. One on disk is named by its folder."""
    if not address or len(address) > _LONGEST_ADDRESS:
        return None
    if found := _URL.fullmatch(address) or _SHORT_FORM.fullmatch(address):
        return f"{found['host']}/{found['path'].strip('/')}".lower().removesuffix(".git").rstrip("/")
    path = None if "://" in address and not address.startswith("file:") else absolute(address, folder)
    return path and folded(path.removesuffix("/.git"))


def read_identity(folder: str, known: GitIdentity | None = None) -> GitIdentity | None:
    """The identity of the repository whose root this is.

    Git is asked only if its settings have changed since `known`.
    """
    if not (git_folder := _git_folder(folder)):
        return None
    config = git_folder / "config"
    if not (state := _mark(config)):
        return None
    # Git writes this file once, when it makes the clone.
    birthmark = _mark(git_folder / "description")
    if known and known.config_state == state:
        return GitIdentity(known.remote, birthmark, state)
    if (remotes := _remotes(config)) is None:
        return GitIdentity(known.remote if known else None, birthmark, "")
    # A fork's `upstream` is another project.
    address = remotes.get("origin") or (next(iter(remotes.values())) if len(remotes) == 1 else None)
    return GitIdentity(remote_key(address, folder), birthmark, state)


def is_replaced(before: GitIdentity, now: GitIdentity, has_moved: bool) -> bool:
    """Whether a folder holds another repository now. A new clone of the same remote is not one, nor is a new remote."""
    if before.birthmark == now.birthmark or (before.remote and before.remote == now.remote):
        return False
    return has_moved or before.remote is not None


def worktrees_of(folder: str) -> list[str]:
    """Git lists a deleted one until it is pruned."""
    git_folder, found = _git_folder(folder), []
    with suppress(OSError):
        for record in sorted(git_folder.glob("worktrees/*/gitdir")) if git_folder else ():
            if record.is_file() and (path := absolute(_first_line(record), str(record.parent))):
                found.append(path.removesuffix("/.git"))
    return found


def is_here(folder: str) -> bool:
    # Looking at a network share would contact whichever host a transcript names.
    return os.path.isabs(folder) and not folder.startswith("//") and os.path.isdir(folder)  # noqa: PTH112, PTH117


def _git_folder(folder: str) -> Path | None:
    with suppress(OSError, ValueError):
        if not is_here(folder):
            return None
        if (marker := Path(folder, ".git")).is_file():  # A submodule, or a repository kept beside its files.
            return Path(folder, _first_line(marker).removeprefix("gitdir:").strip())
        return next((path for path in (marker, Path(folder, ".bare"), Path(folder)) if (path / "HEAD").is_file()), None)
    return None


def _first_line(path: Path) -> str:
    with path.open(encoding="utf-8", errors="replace") as file:
        return file.readline(8192).strip()


def _mark(path: Path) -> str | None:
    with suppress(OSError, ValueError):
        if path.is_file():
            status = path.stat()
            return f"{status.st_ino}:{status.st_mtime_ns}:{status.st_size}"
    return None


def _remotes(config: Path) -> dict[str, str] | None:
    """Their addresses by name, or None when git cannot tell."""
    import subprocess  # Most hooks meet a repository that is known.

    command = ["git", "config", "--file", str(config), "--null", "--get-regexp", r"^remote\..+\.url$"]
    try:
        done = subprocess.run(command, capture_output=True, timeout=_GIT_SECONDS, cwd=config.anchor, check=False)
    except (OSError, subprocess.SubprocessError):
        return None
    if done.returncode not in (0, 1):  # 1 means that there is no remote.
        return None
    entries = (entry.partition("\n") for entry in done.stdout.decode("utf-8", "replace").split("\0") if entry)
    # Git fetches from the first of a remote's addresses.
    return {key[len("remote.") : -len(".url")]: address for key, _, address in reversed(list(entries))}
