"""Which folders are one project. Sessions and lessons take the name of one of them; tracking stays with each."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterator
from itertools import pairwise
from typing import NamedTuple

from harvest_assets.ingest.repositories import link, link_deleted_worktrees
from harvest_assets.store.errors import HarvestError
from harvest_assets.store.file_paths import folded, is_within
from harvest_assets.store.git_identity import is_here, remote_key
from harvest_assets.store.ledger import Ledger, transaction
from harvest_assets.store.projects import MadeFor, Placement, Projects, replace_made_for, rows_made_for
from harvest_assets.store.tracking import INTAKE_DUE, Tracking

BY_HAND, SAME_REMOTE, SAME_PATH = "joined by hand", "same remote", "same path"

_PLACED = """
SELECT transcript_id, agent, session_id, identity ->> 'workspace', cwd, d.folder,
    project, checkout, unresolved, own_project
FROM transcripts LEFT JOIN displaced_transcripts d USING (transcript_id)
"""
_PLACE = "UPDATE transcripts SET project = ?, checkout = ?, unresolved = ?, own_project = ? WHERE transcript_id = ?"
_NAMED = """
SELECT folder FROM repositories UNION SELECT folder FROM folder_links UNION SELECT other FROM folder_links
UNION SELECT folder FROM made_for UNION SELECT folder FROM assignments
UNION SELECT DISTINCT project FROM learnings WHERE project NOT LIKE 'unresolved:%'
"""
_HELD = "SELECT coalesce(cwd, own_project) FROM transcripts"


class Joined(NamedTuple):
    project: str
    reason: str


class Moves(NamedTuple):
    """What the features have to follow when folders are joined or parted."""

    transcripts: list[tuple[str, str | None, str]]  # Each id, with its project before and now.
    made: list[MadeFor]  # Each with its new project.
    joins_changed: bool


def place_in_projects(ledger: Ledger, follow: Callable[[Ledger, Moves], None]) -> None:
    """Redone each run: a folder recorded later can show that an earlier one was only a subfolder, or a clone."""
    with transaction(ledger):
        link_deleted_worktrees(ledger)
        joined, before = find_joins(ledger), stored_joins(ledger)
        projects = {folder: join.project for folder, join in joined.items()}
        moved = _place_transcripts(ledger, projects, {join.project for join in (*joined.values(), *before.values())})
        follow(ledger, Moves(moved, _place_what_was_made(ledger, projects), joined != before))
        for folder in [folder for folder in {**before, **joined} if joined.get(folder) != before.get(folder)]:
            ledger.execute("DELETE FROM joined_folders WHERE folder = ?", (folder,))
            if folder in joined:
                ledger.execute("INSERT INTO joined_folders VALUES (?, ?, ?, 0)", (folder, *joined[folder]))


def stored_joins(ledger: Ledger) -> dict[str, Joined]:
    return {row[0]: Joined(*row[1:3]) for row in ledger.execute("SELECT * FROM joined_folders")}


def find_joins(ledger: Ledger) -> dict[str, Joined]:
    """How folders are joined: an entry for each folder of a project with several, if one of them is tracked or Harvest
    holds something of it.
    """
    remotes, tracking = _remotes(ledger), Tracking(ledger)
    neighbours = defaultdict[str, dict[str, str]](dict)
    for folder, other, reason in _links(ledger, remotes):
        if folder != other:
            neighbours[folder].setdefault(other, reason)
            neighbours[other].setdefault(folder, reason)
    if not neighbours:
        return {}
    projects = Projects(ledger)
    held = Counter(projects.place(cwd).folder for (cwd,) in ledger.execute(_HELD))
    held.update(row.folder for row in rows_made_for(ledger))
    named = {join.project for join in stored_joins(ledger).values()}
    by_hand = ledger.execute("SELECT folder, other FROM folder_links WHERE reason = ?", (BY_HAND,)).fetchall()
    chosen = {other for _, other in by_hand} - {folder for folder, _ in by_hand}
    left = {folder for (folder,) in ledger.execute("SELECT folder FROM repositories WHERE moved_to NOT NULL")}

    def fitness(folder: str) -> tuple[bool | int, ...]:
        """Instruction files are read and written in the folder that gives the name, so it should be in use."""
        is_tracked, is_there = tracking.rule_for(None, folder) is not None, is_here(folder)
        return is_tracked, is_there, folder not in left, folder in chosen, folder in named, held[folder]

    joined: dict[str, Joined] = {}
    for group in _connected(neighbours):
        # An agent's worktree names no repository of its own.
        names = [folder for folder in sorted(group) if projects.place(folder).project]
        if names and any(held[folder] or tracking.rule_for(None, folder) for folder in group):
            project = max(names, key=fitness)
            for folder in group:
                reasons = neighbours[folder]
                joined[folder] = Joined(project, reasons.get(project) or next(iter(reasons.values())))
    return joined


def folder_meant(ledger: Ledger, path: str) -> str:
    """The known folder that the user named, or the repository that holds it."""
    known = _remotes(ledger)
    folder = path if path in known else Projects(ledger).place(path).folder or path
    if folder not in known and not is_here(path):
        raise HarvestError(f"{path} is no folder, and no session was held there. See: harvest projects")
    return folder


def join(ledger: Ledger, folder: str, other: str) -> None:
    """`other` gives its name to both, while it is here and tracked."""
    if folder == other:
        raise HarvestError(f"Both are in {folder}, so they are one project already.")
    with transaction(ledger):
        ledger.execute("DELETE FROM folder_links WHERE folder IN (?1, ?2) AND other IN (?1, ?2)", (folder, other))
        link(ledger, folder, other, BY_HAND)
        INTAKE_DUE.set(ledger, "two folders were joined")


def part(ledger: Ledger, folder: str) -> None:
    """Makes the folder a project of its own, until the user joins it. The others stay together."""
    with transaction(ledger):
        joined = find_joins(ledger)
        project = joined[folder].project if folder in joined else None
        ledger.execute("DELETE FROM folder_links WHERE ? IN (folder, other)", (folder,))
        ledger.execute("INSERT OR IGNORE INTO parted_folders VALUES (?)", (folder,))
        rest, now = (
            sorted(key for key in joined if joined[key].project == project and key != folder),
            find_joins(ledger),
        )
        for one, other in pairwise(rest):
            if one not in now or other not in now or now[one].project != now[other].project:
                link(ledger, one, other, joined[one].reason)
        INTAKE_DUE.set(ledger, "a folder was parted from its project")


def part_all_within(ledger: Ledger, path: str, follow: Callable[[Ledger, Moves], None]) -> None:
    """Separates the joined folders under a path, so that forgetting a folder spares the lessons of those that it was
    joined with.
    """
    if inside := [folder for folder in stored_joins(ledger) if is_within(folder, path)]:
        for folder in inside:
            part(ledger, folder)
        place_in_projects(ledger, follow)


def joined_outside(ledger: Ledger, path: str) -> list[str]:
    """The folders that share lessons with one inside this path."""
    joined = stored_joins(ledger)
    projects = {join.project for folder, join in joined.items() if is_within(folder, path)}
    return sorted(folder for folder, join in joined.items() if join.project in projects and not is_within(folder, path))


def _remotes(ledger: Ledger) -> dict[str, str | None]:
    """The remote of every known folder: what the disk showed, or else the one that its sessions recorded."""
    projects, recorded = Projects(ledger), defaultdict[str, set[str | None]](set)
    for cwd, address in ledger.execute("SELECT cwd, repository_url FROM folders"):
        if folder := projects.place(cwd).folder:
            recorded[folder] |= {remote_key(address)} - {None}
    remotes = dict.fromkeys((folder for (folder,) in ledger.execute(_NAMED)), None) | {
        folder: keys.pop() if len(keys) == 1 else None for folder, keys in recorded.items()
    }
    # One that has moved is known by its new folder, whose remote may have changed since.
    seen = ledger.execute("SELECT folder, iif(moved_to IS NULL, remote, NULL) FROM repositories")
    return remotes | dict(map(tuple, seen))


def _links(ledger: Ledger, remotes: dict[str, str | None]) -> Iterator[tuple[str, str, str]]:
    yield from map(tuple, ledger.execute("SELECT * FROM folder_links ORDER BY 1, 2"))
    apart = {folder for (folder,) in ledger.execute("SELECT folder FROM parted_folders")}
    folders, first = sorted(remotes.keys() - apart), dict[str, str]()
    for folder in folders:
        yield folder, first.setdefault(folded(folder), folder), SAME_PATH
    # The same keys, since a clone of a folder has that folder for its remote.
    for folder in folders:
        if remote := remotes[folder]:
            yield folder, first.setdefault(remote, folder), SAME_REMOTE


def _connected(neighbours: dict[str, dict[str, str]]) -> Iterator[set[str]]:
    waiting = set(neighbours)
    while waiting:
        group = [waiting.pop()]
        for folder in group:
            group += (reached := waiting.intersection(neighbours[folder]))
            waiting -= reached
        yield set(group)


def _place_transcripts(
    ledger: Ledger, joined: dict[str, str], shared: Collection[str]
) -> list[tuple[str, str | None, str]]:
    """Returns those that went to another project by a join or a parting."""
    projects, folders, moved = Projects(ledger), defaultdict(set), []
    for transcript_id, cwd in ledger.execute("SELECT transcript_id, cwd FROM files WHERE archived AND cwd IS NOT NULL"):
        folders[transcript_id].add(cwd)

    def project_of(placement: Placement) -> str | None:
        return joined.get(placement.folder or "", placement.project)

    for key, agent, session_id, workspace, cwd, displaced, *before in ledger.execute(_PLACED).fetchall():
        assigned = projects.assigned_folder(agent, session_id, workspace)
        own = projects.place(assigned or cwd)
        if not assigned and any(project_of(projects.place(other)) != project_of(own) for other in folders[key]):
            own = Placement(None, unresolved="its files record working folders of different projects")
        elif displaced and is_within(displaced, own.project or displaced):
            own = own._replace(project=displaced)
        project = project_of(own)
        if (placed := (project, own.checkout, None if project else own.unresolved, own.project)) != tuple(before):
            ledger.execute(_PLACE, (*placed, key))
            if project and project != before[0] and (displaced or project in shared or before[0] in shared):
                moved.append((key, before[0], project))
    return moved


def _place_what_was_made(ledger: Ledger, joined: dict[str, str]) -> list[MadeFor]:
    """Returns the rows whose project changes."""
    before = rows_made_for(ledger)
    placed = [row._replace(project=joined.get(row.folder, row.folder)) for row in before]
    replace_made_for(ledger, placed)
    return [new for old, new in zip(before, placed, strict=True) if new != old]
