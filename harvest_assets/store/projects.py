"""From a recorded working folder to its project."""

import posixpath
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from harvest_assets.store.file_paths import absolute, normalize
from harvest_assets.store.ledger import Ledger
from harvest_assets.store.tracking import Tracking, typed_path

_WORKTREE_INSIDE = re.compile(r"(?P<repository>.+?)/(?:\.claude/worktrees|\.worktrees)/[^/]+")
_WORKTREE_OF_AGENT = re.compile(r".+?/\.(?:codex|cursor)/worktrees/[^/]+/[^/]+")
_WORKTREE_GITDIR = re.compile(r"(?P<repository>.+?)(?:/\.git|/\.bare)?/worktrees/[^/]+")
# A repository of dotfiles in a home folder does not own every project below it.
_HOME_OR_ROOT = re.compile(r"([A-Z]:)?(/|/root|/tmp|/(home|Users)(/[^/]+)?)?")


class Placement(NamedTuple):
    project: str | None
    checkout: str | None = None  # The worktree's root, which is `project` in the main checkout.
    unresolved: str | None = None


def note_folder(ledger: Ledger, cwd: str, in_repository: bool, repository_url: str | None) -> None:
    repository, checkout = _on_disk(cwd) or (None, None)
    ledger.execute(
        """INSERT INTO folders VALUES (?, ?, ?, ?, ?) ON CONFLICT (cwd) DO UPDATE SET
               repository = coalesce(repository, excluded.repository),
               checkout = coalesce(checkout, excluded.checkout),
               in_repository = in_repository OR excluded.in_repository,
               repository_url = coalesce(excluded.repository_url, repository_url)""",
        (cwd, repository, checkout, in_repository, repository_url),
    )


def project_of(ledger: Ledger, path: str | Path) -> str:
    """The project that a folder named by the user belongs to: the folder itself, if nothing says otherwise."""
    folder = typed_path(path)
    return Projects(ledger).place(folder).project or folder


class Projects:
    """The disk is asked first. For folders that are not on this machine, the recorded evidence decides."""

    def __init__(self, ledger: Ledger) -> None:
        self._folders = {row["cwd"]: row for row in ledger.execute("SELECT * FROM folders")}
        self._tracked = {rule.path for rule in Tracking(ledger).rules if rule.included and rule.path}
        self._repositories = {cwd for cwd, row in self._folders.items() if row["in_repository"]}
        self._repositories |= {m["repository"] for cwd in self._folders if (m := _WORKTREE_INSIDE.match(cwd))}
        self._placed: dict[str, Placement] = {}
        self._assigned = {(agent, key): folder for agent, key, folder in ledger.execute("SELECT * FROM assignments")}

    def assigned_folder(self, agent: str, session_id: str, workspace: str | None) -> str | None:
        """What the user said of the session, or else of its workspace. It overrules what was recorded."""
        return self._assigned.get((agent, session_id)) or self._assigned.get((agent, workspace))

    def place(self, cwd: str | None) -> Placement:
        if not cwd:
            return Placement(None, unresolved="no working folder was recorded")
        if cwd not in self._placed:
            self._placed[cwd] = self._place(cwd)
        return self._placed[cwd]

    def _place(self, cwd: str) -> Placement:
        known = self._folders.get(cwd)
        found = (known["repository"], known["checkout"]) if known else _on_disk(cwd)
        if found and found[0]:
            inside = _WORKTREE_INSIDE.match(cwd)  # Its own `.git` file may be gone by now.
            return Placement(found[0], inside[0] if inside else found[1])
        if worktree := _WORKTREE_OF_AGENT.match(cwd):
            return self._place_by_remote(worktree[0], known and known["repository_url"])
        if worktree := _WORKTREE_INSIDE.match(cwd):
            return Placement(self._enclosing(worktree["repository"]), worktree[0])
        return Placement(project := self._enclosing(cwd), project)

    def _enclosing(self, cwd: str) -> str:
        """The outermost folder around `cwd` known to be in a repository, else the nearest that is tracked."""
        around = list(_upwards(cwd))
        repositories = [folder for folder in around if folder in self._repositories]
        outermost = repositories[-1] if repositories else cwd
        for folder in around[around.index(outermost) :]:
            # A tracked folder that is here, and is no repository, cannot be what holds one.
            if folder in self._tracked and not (repositories and Path(folder).is_dir()):
                return folder
        return outermost

    def _place_by_remote(self, checkout: str, url: str | None) -> Placement:
        clones = {
            self.place(cwd).project
            for cwd, row in self._folders.items()
            if url and row["repository_url"] == url and not _WORKTREE_OF_AGENT.match(cwd)
        }
        if len(clones) == 1:
            return Placement(clones.pop(), checkout)
        reason = "several repositories could own its worktree" if clones else "its worktree's repository is unknown"
        return Placement(None, checkout, reason)


def recorded_folder(cwd: str | None) -> str | None:
    """One spelling per folder. A relative one names nothing."""
    return absolute(cwd, None) if cwd else None


def _upwards(folder: str) -> Iterator[str]:
    yield folder
    while (parent := posixpath.dirname(folder)) != folder:
        if _HOME_OR_ROOT.fullmatch(parent) or Path(parent) == Path.home():
            return
        yield (folder := parent)


def _on_disk(cwd: str) -> tuple[str, str] | None:
    """The repository and the checkout that hold a folder, read from `.git` without running git."""
    if not Path(cwd).is_absolute():
        return None
    for folder in _upwards(cwd):
        try:
            if (marker := Path(folder, ".git")).is_dir():
                return folder, folder
            if marker.is_file():
                gitdir = marker.read_text("utf-8", "replace").removeprefix("gitdir:").strip()
                worktree = _WORKTREE_GITDIR.fullmatch(absolute(gitdir, folder) or normalize(gitdir))
                return worktree["repository"] if worktree else folder, folder
        except (OSError, ValueError):
            return None
    return None
