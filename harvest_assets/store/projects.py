"""From a recorded working folder to its project."""

import os
import posixpath
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from harvest_assets.store.file_paths import absolute, folded, normalize
from harvest_assets.store.git_identity import GitIdentity, is_replaced, read_identity
from harvest_assets.store.ledger import Ledger
from harvest_assets.store.tracking import Tracking, typed_path

_WORKTREE_INSIDE = re.compile(r"(?P<repository>.+?)/(?:\.claude/worktrees|\.worktrees)/[^/]+")
_WORKTREE_OF_AGENT = re.compile(r".+?/\.(?:codex|cursor)/worktrees/[^/]+/[^/]+")
_WORKTREE_GITDIR = re.compile(r"(?P<repository>.+?)(?:/\.git|/\.bare)?/worktrees/[^/]+")
# A repository of dotfiles in a home folder does not own every project below it.
_HOME_OR_ROOT = re.compile(r"([A-Z]:)?(/|/root|/tmp|/(home|Users)(/[^/]+)?)?|[A-Z]:/(?i:users)(/[^/]+)?")
# The projects with lessons whose repository this may be.
_SAME_REPOSITORY = """
SELECT coalesce(j.project, r.folder) AS name FROM repositories r LEFT JOIN joined_folders j USING (folder)
WHERE r.folder != :folder AND EXISTS (SELECT 1 FROM learnings WHERE status = 'promoted' AND project = name) AND (
    birthmark = :birthmark AND moved_to IS NULL
    OR remote = :remote AND moved_to IS NULL AND r.folder NOT IN (SELECT folder FROM parted_folders)
) ORDER BY birthmark IS NOT :birthmark, name LIMIT 1
"""
_STANDS_ALONE = """
SELECT 1 FROM parted_folders WHERE folder = ?1 UNION ALL SELECT 1 FROM learnings WHERE project = ?1 LIMIT 1
"""


class _Kind(NamedTuple):
    key: str
    condition: str


# By table, the rows that got their project from the user, and not from a session.
MADE_FOR = {
    "members": _Kind("candidate_id", "transcript_id IS NULL"),
    "learnings": _Kind("learning_id", "placed"),
    "exports": _Kind("path", "t.kind IN ('json', 'csv', 'vault')"),  # Rule files stay with the folder that has them.
    "research_targets": _Kind("target_id", "true"),
}


class MadeFor(NamedTuple):
    kind: str
    key: str
    folder: str
    project: str


class Placement(NamedTuple):
    """By path alone. `joined_project` names the project whose lessons it shares."""

    project: str | None
    checkout: str | None = None  # The worktree's root, which is `project` in the main checkout.
    unresolved: str | None = None

    @property
    def folder(self) -> str | None:
        """What it is joined by: an agent's worktree may be known only by its own root."""
        return self.project or self.checkout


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
    folder = own_project(ledger, path)
    return lessons_project(ledger, folder) or folder


def own_project(ledger: Ledger, path: str | Path) -> str:
    """The same by path alone, which is what tracking goes by, and where rule files are exported."""
    folder = typed_path(path)
    return Projects(ledger).place(folder).project or folder


def checkout_of(ledger: Ledger, path: str | Path) -> str:
    """The root of the clone or worktree that holds a folder."""
    found = _on_disk(typed_path(path))
    return found[1] if found else own_project(ledger, path)


def joined_project(ledger: Ledger, folder: str) -> str:
    """The project whose lessons this one shares, as of the last run."""
    row = ledger.execute("SELECT project FROM joined_folders WHERE folder = ?", (folder,)).fetchone()
    return str(row[0]) if row else folder


def lessons_project(ledger: Ledger, folder: str) -> str | None:
    """The project whose lessons hold in a folder, also for a clone or a move that no run has seen.

    None if the folder's lessons are of an earlier repository.
    """
    if not ledger.execute("SELECT 1 FROM sqlite_master WHERE name = 'repositories'").fetchone():
        return folder  # A hook may meet a ledger that no command has upgraded yet.
    row = ledger.execute("SELECT * FROM repositories WHERE folder = ?", (folder,)).fetchone()
    known = GitIdentity(*row[1:4]) if row else None
    if not (now := read_identity(folder, known)):
        return _as_spelled_before(ledger, folder)
    replaced = known is not None and is_replaced(known, now, row["moved_to"] is not None)
    project = joined_project(ledger, folder)
    if not replaced and (project != folder or ledger.execute(_STANDS_ALONE, (folder,)).fetchone()):
        return project
    same = ledger.execute(_SAME_REPOSITORY, {"folder": folder, **now._asdict()}).fetchone()
    if same and not (replaced and same[0] == folder):
        return str(same[0])
    return None if replaced else folder


def _as_spelled_before(ledger: Ledger, folder: str) -> str:
    project = joined_project(ledger, folder)
    if project != folder or folded(folder) == folder or ledger.execute(_STANDS_ALONE, (folder,)).fetchone():
        return project
    names = [name for (name,) in ledger.execute("SELECT DISTINCT own_project FROM transcripts ORDER BY 1") if name]
    same = [name for name in names if folded(name) == folded(folder)]
    return joined_project(ledger, same[0]) if same and folder not in same else folder


def known_repositories(ledger: Ledger) -> dict[str, GitIdentity]:
    return {row["folder"]: GitIdentity(*row[1:4]) for row in ledger.execute("SELECT * FROM repositories")}


def rows_made_for(ledger: Ledger) -> list[MadeFor]:
    return [
        MadeFor(table, *row)
        for table, (key, condition) in MADE_FOR.items()
        for row in ledger.execute(
            f"SELECT t.{key}, coalesce(m.folder, t.project), t.project FROM {table} t LEFT JOIN made_for m "
            f"ON (m.kind, m.key, m.project) = (?, t.{key}, t.project) WHERE t.project NOT NULL AND {condition}",
            (table,),
        )
    ]


def replace_made_for(ledger: Ledger, rows: Iterable[MadeFor]) -> None:
    ledger.execute("DELETE FROM made_for")
    for row in rows:
        note_made_for(ledger, row)


def note_made_for(ledger: Ledger, row: MadeFor) -> None:
    if row.folder != row.project:
        ledger.execute("INSERT OR REPLACE INTO made_for VALUES (?, ?, ?, ?)", row)


class Projects:
    """The disk is asked first. For folders that are not on this machine, the recorded evidence decides."""

    def __init__(self, ledger: Ledger) -> None:
        self._folders = {row["cwd"]: row for row in ledger.execute("SELECT * FROM folders")}
        self._tracked = {folded(rule.path) for rule in Tracking(ledger).rules if rule.included and rule.path}
        self._repositories = {folded(cwd) for cwd, row in self._folders.items() if row["in_repository"]}
        self._repositories |= {folded(m["repository"]) for cwd in self._folders if (m := _WORKTREE_INSIDE.match(cwd))}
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
        repositories = [folder for folder in around if folded(folder) in self._repositories]
        outermost = repositories[-1] if repositories else cwd
        for folder in around[around.index(outermost) :]:
            # A tracked folder that is here, and is no repository, cannot be what holds one.
            if folded(folder) in self._tracked and not (repositories and Path(folder).is_dir()):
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
    home = normalize(os.path.expanduser("~"))  # noqa: PTH111 (every run asks this for each folder)
    while (parent := posixpath.dirname(folder)) != folder:
        if _HOME_OR_ROOT.fullmatch(parent) or parent == home:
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
