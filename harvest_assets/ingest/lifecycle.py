"""Tells the user of folders that were joined, and of lessons that no longer reach the folder they were for."""

import shlex
from collections.abc import Iterator

from harvest_assets.ingest.joining import find_joins, stored_joins
from harvest_assets.store.file_paths import is_within
from harvest_assets.store.git_identity import is_here
from harvest_assets.store.home import Home
from harvest_assets.store.ledger import Ledger
from harvest_assets.store.lifecycle import Lifecycle, Removal, Waiting, nothing
from harvest_assets.store.phrases import counted
from harvest_assets.store.tracking import Tracking, rewind_first_runs

_PROMOTED = """
SELECT project, count(*) FROM learnings
WHERE status = 'promoted' AND project NOT IN (SELECT folder FROM parted_folders)
    AND project IN (SELECT folder FROM repositories UNION SELECT repository FROM folders)
GROUP BY project ORDER BY project
"""
_UNTOLD = "UPDATE joined_folders SET told = 1 WHERE NOT told RETURNING folder, project, reason"


def waiting(home: Home, ledger: Ledger) -> Iterator[Waiting]:
    joined = stored_joins(ledger)
    if find_joins(ledger) != joined:
        yield Waiting("folders of one repository are to be joined or parted")
        return
    rules = Tracking(ledger).rules
    for project, count in ledger.execute(_PROMOTED).fetchall():
        if is_here(project):
            continue
        stranded = f"the repository of {project} is no longer there, and has {counted(count, 'lesson')}."
        others = [folder for folder in sorted(joined) if joined[folder].project == project and is_here(folder)]
        left_out = [rule.path for rule in rules if not rule.included and rule.path]
        if any(is_within(project, path) for path in left_out):
            continue
        if not others:
            old = shlex.quote(project)
            remedy = f"If it has moved: harvest projects --join {old} FOLDER. If not: harvest projects --part {old}"
            yield Waiting(f"{stranded} {remedy}", due=False)
        elif wanted := [folder for folder in others if not any(is_within(folder, path) for path in left_out)]:
            yield Waiting(f"{stranded} To have them in its other folder: harvest track {shlex.quote(wanted[0])}", False)


def advice(home: Home, ledger: Ledger) -> Iterator[str]:
    tracking = Tracking(ledger)
    for folder, project, reason in sorted(map(tuple, ledger.execute(_UNTOLD).fetchall())):
        if folder == project:
            continue
        name = shlex.quote(folder)
        if tracking.rule_for(None, folder) or tracking.rule_for(None, project) is None or not is_here(folder):
            yield f"{folder} shares the lessons of {project} ({reason}). To undo that: harvest projects --part {name}"
        else:
            yield f"{folder} belongs with {project} ({reason}), but is not tracked, so it is not read."


def after_removal(home: Home, ledger: Ledger, removal: Removal) -> None:
    gone = [(key,) for key in removal.transcript_ids]
    ledger.executemany("DELETE FROM displaced_transcripts WHERE transcript_id = ?", gone)


LIFECYCLE = Lifecycle(
    waiting=waiting,
    before_removal=nothing,
    after_removal=after_removal,
    redact=nothing,
    after_redaction=nothing,
    end_waits=rewind_first_runs,
    advice=advice,
)
