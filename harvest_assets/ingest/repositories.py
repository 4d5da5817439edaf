"""Notes what each repository on this machine is, and notices one that has moved or whose folder another has taken."""

import json
from collections.abc import Iterable
from itertools import count

from harvest_assets.store.clock import now
from harvest_assets.store.file_paths import is_within
from harvest_assets.store.git_identity import GitIdentity, is_replaced, read_identity, worktrees_of
from harvest_assets.store.ledger import Ledger, transaction
from harvest_assets.store.projects import Projects, known_repositories, note_made_for, rows_made_for
from harvest_assets.store.tracking import INTAKE_DUE, Tracking, leave_out

MOVED, WORKTREE = "moved", "worktree"

_FOLDERS = """
SELECT repository FROM folders WHERE repository NOT NULL UNION SELECT path FROM tracked
UNION SELECT folder FROM repositories UNION SELECT DISTINCT project FROM learnings WHERE project NOT NULL
"""
_NOT_PLACED = "SELECT DISTINCT cwd FROM folders WHERE repository IS NULL"
_HELD_BEFORE = """
SELECT transcript_id, cwd FROM files WHERE transcript_id NOT NULL AND cwd NOT NULL AND mtime_ns < ?
UNION SELECT transcript_id, coalesce(own_project, cwd) FROM transcripts WHERE cwd NOT NULL OR own_project NOT NULL
"""
_RENAMED = (
    "UPDATE repositories SET folder = :new WHERE folder = :old",
    "UPDATE repositories SET moved_to = :new WHERE moved_to = :old",
    "UPDATE parted_folders SET folder = :new WHERE folder = :old",
    "UPDATE folder_links SET folder = :new WHERE folder = :old",
    "UPDATE folder_links SET other = :new WHERE other = :old",
)
# Rule files move with their repository. Unless they are followed, they go stale, and `forget` misses them.
_EXPORT_MOVED = (
    "UPDATE exports SET path = :path, project = :new, folders = :folders, due = 1 WHERE path = :export",
    "UPDATE exported_files SET export = :path, path = :new || substr(path, length(:old) + 1) WHERE export = :export",
    "UPDATE OR IGNORE deliveries SET target = :path WHERE target = :export",
)


def note_repositories(ledger: Ledger, further: Iterable[str] = ()) -> None:
    known = known_repositories(ledger)
    folders = sorted({*further, *(folder for (folder,) in ledger.execute(_FOLDERS))})
    seen = {folder: identity for folder in folders if (identity := read_identity(folder, known.get(folder)))}
    if changed := [folder for folder in seen if seen[folder] != known.get(folder)]:
        with transaction(ledger):
            _note_changes(ledger, seen, changed)


def link_deleted_worktrees(ledger: Ledger) -> None:
    """Links the worktrees that were gone before Harvest saw them, and that git still lists."""
    if not (folders := [cwd for (cwd,) in ledger.execute(_NOT_PLACED)]):
        return
    projects, apart = Projects(ledger), {folder for (folder,) in ledger.execute("SELECT folder FROM parted_folders")}
    for repository in known_repositories(ledger).keys() - apart:
        for worktree in worktrees_of(repository):
            for own in {projects.place(cwd).folder for cwd in folders if is_within(cwd, worktree)} - apart:
                if own and is_within(own, worktree):
                    link(ledger, own, repository, WORKTREE)


def link(ledger: Ledger, folder: str, other: str, reason: str) -> None:
    ledger.execute("INSERT OR IGNORE INTO folder_links VALUES (?, ?, ?)", (folder, other, reason))


def _note_changes(ledger: Ledger, seen: dict[str, GitIdentity], changed: list[str]) -> None:
    known = known_repositories(ledger)  # Again, under the lock.
    changed = [folder for folder in changed if seen[folder] != known.get(folder)]
    left = {folder for (folder,) in ledger.execute("SELECT folder FROM repositories WHERE moved_to NOT NULL")}
    present = {identity.birthmark for identity in seen.values()} - {None}
    earlier = {known[f].birthmark: (f, f) for f in sorted(known, key=lambda f: f not in left) if known[f].birthmark}
    for folder in changed:
        before = known.get(folder)
        if before and is_replaced(before, seen[folder], folder in left or before.birthmark in present):
            name = _displace(ledger, folder, seen[folder])
            if earlier.get(before.birthmark) == (folder, folder):
                earlier[before.birthmark] = (folder, name)
        ledger.execute("INSERT OR REPLACE INTO repositories VALUES (?, ?, ?, ?, NULL)", (folder, *seen[folder]))
    for folder in changed:
        birthmark = seen[folder].birthmark
        is_new_here = folder in left or folder not in known or known[folder].birthmark != birthmark
        path, name = earlier.get(birthmark, (folder, folder))
        if is_new_here and name != folder and not (path in seen and seen[path].birthmark == birthmark):
            _note_move(ledger, path, name, folder)


def _note_move(ledger: Ledger, old: str, name: str, new: str) -> None:
    """`name` is `old`, unless another repository is there by now."""
    ledger.execute("UPDATE repositories SET moved_to = ? WHERE folder = ?", (new, name))
    link(ledger, name, new, MOVED)
    ledger.execute("INSERT OR IGNORE INTO parted_folders SELECT ? FROM parted_folders WHERE folder = ?", (new, name))
    # A rename must not undo the choice to leave a repository out. Tracking the new folder by name does.
    rules = Tracking(ledger).rules
    for rule in rules if not any(rule.path == new for rule in rules) else ():
        if not rule.included and rule.path and is_within(rule.path, old):
            leave_out(ledger, new + rule.path[len(old) :], rule.agent)
    ledger.execute("PRAGMA defer_foreign_keys = ON")
    for export, folders in ledger.execute("SELECT path, folders FROM exports WHERE project = ?", (old,)).fetchall():
        path = new + export[len(old) :]
        if is_within(export, old) and not ledger.execute("SELECT 1 FROM exports WHERE path = ?", (path,)).fetchone():
            made = json.dumps([new + folder[len(old) :] for folder in json.loads(folders) if is_within(folder, old)])
            for statement in _EXPORT_MOVED:
                ledger.execute(statement, {"old": old, "new": new, "export": export, "path": path, "folders": made})


def _displace(ledger: Ledger, folder: str, newcomer: GitIdentity) -> str:
    """Gives the earlier repository a name below its folder, where `forget` and leave-outs still reach it."""
    taken = known_repositories(ledger)
    names = (f"{folder}/(until {now():%Y-%m-%d}{f', {number}' * (number > 1)})" for number in count(1))
    name, projects = next(name for name in names if name not in taken), Projects(ledger)
    for row in rows_made_for(ledger):
        if row.folder == folder:
            note_made_for(ledger, row._replace(folder=name))
    for transcript_id, cwd in ledger.execute(_HELD_BEFORE, (newcomer.cloned_ns,)).fetchall():
        if projects.place(cwd).project == folder:
            ledger.execute("INSERT OR IGNORE INTO displaced_transcripts VALUES (?, ?)", (transcript_id, name))
    for statement in _RENAMED:
        ledger.execute(statement, {"old": folder, "new": name})
    ledger.execute("DELETE FROM joined_folders WHERE folder = ?", (folder,))
    INTAKE_DUE.set(ledger, "a folder holds another repository now")
    return name
