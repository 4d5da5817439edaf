"""Backs up and restores what cannot be rebuilt: the ledger, the archive and the settings.

A backup is a plain tar file. Both directions hold the run lock, so the daemon may keep running.
"""

import sqlite3
import tarfile
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from harvest_assets.store import progress
from harvest_assets.store.atomic import replacing
from harvest_assets.store.errors import HarvestError
from harvest_assets.store.home import Home
from harvest_assets.store.ledger import Ledger, open_ledger, set_state
from harvest_assets.store.restoring import swap_in
from harvest_assets.store.tracking import INTAKE_DUE, Tracking, track
from harvest_assets.work.forget import forget, transcripts_of_project
from harvest_assets.work.manifest import generations_of

_HOLDS_DATA = "SELECT EXISTS (SELECT 1 FROM transcripts) OR EXISTS (SELECT 1 FROM learnings)"
# They get new ids, since the backup may be of another store.
_NEW_CALLS = """
INSERT INTO main.model_calls
SELECT NULL, started_at, day, purpose, project, extractor, model, billing, usd, settled,
       input_tokens, output_tokens, web_searches
FROM live.model_calls WHERE started_at NOT IN (SELECT started_at FROM main.model_calls) ORDER BY call_id
"""
_STILL_HOLDS = (
    "INSERT OR IGNORE INTO main.forgotten_sessions SELECT * FROM live.forgotten_sessions",
    "INSERT OR IGNORE INTO main.forgotten_projects SELECT * FROM live.forgotten_projects",
    "INSERT OR REPLACE INTO main.forgotten_turns SELECT * FROM live.forgotten_turns",
    "INSERT OR REPLACE INTO main.tracked SELECT * FROM live.tracked WHERE NOT included",
    _NEW_CALLS,
    # A store in use knows what was removed since. A new one does not.
    "DELETE FROM main.connected_files WHERE EXISTS (SELECT 1 FROM live.tracked)",
    "DELETE FROM main.exports WHERE EXISTS (SELECT 1 FROM live.tracked)",
    "INSERT OR REPLACE INTO main.connected_files SELECT * FROM live.connected_files",
    "INSERT OR REPLACE INTO main.exports SELECT * FROM live.exports",
    "INSERT OR REPLACE INTO main.exported_files SELECT * FROM live.exported_files",
    "UPDATE main.exports SET due = 1",
)


def back_up(home: Home, target: Path) -> tuple[int, list[Path]]:
    """Returns how many transcripts it holds, and the archive files that the store had already lost."""
    if target.exists():
        raise HarvestError(f"{target} exists already. Choose another name.")
    with home.run_lock(), _staging(home) as folder, open_ledger(home) as ledger, replacing(target) as draft:
        with closing(sqlite3.connect(Home(Path(folder)).ledger)) as snapshot:
            ledger.backup(snapshot)
        generations, lost = generations_of(ledger), []
        files = [generation.path(home) for held in generations.values() for generation in held]
        draft.touch(mode=0o600)  # The archive is not redacted.
        with tarfile.open(draft, "w", dereference=True) as tar:
            tar.add(Home(Path(folder)).ledger, home.ledger.name)
            if home.config.exists():
                tar.add(home.config, home.config.name)
            for path in progress.through("Copying", files, len(files)):
                name = path.relative_to(home.root).as_posix()
                if path.exists():
                    tar.add(path, name)
                else:  # An empty one stands for it, or `restore` would take the backup for cut short.
                    tar.addfile(tarfile.TarInfo(name))
                    lost.append(path)
    return len(generations), lost


def restore(home: Home, source: Path, replace: bool) -> int:
    """Returns how many transcripts it holds. The caller runs the graph next, which rebuilds the rest."""
    with home.run_lock(), _staging(home) as folder:
        if _holds_data(home) and not replace:
            raise HarvestError(f"{home.root} is in use, and restoring would discard what it holds. Add --replace.")
        _unpack(source, staged := Home(Path(folder, "backup")))
        with open_ledger(staged) as restored:
            forgotten_before = _forgotten_projects(restored)
            _keep_what_still_holds(home, staged)
            _forget_again(staged, restored, _forgotten_projects(restored) - forgotten_before)
            set_state(restored, INTAKE_DUE, "a restored store is not yet rebuilt")
            transcripts = len(generations_of(restored))
        swap_in(home, staged)
    return transcripts


def _staging(home: Home) -> tempfile.TemporaryDirectory[str]:
    return tempfile.TemporaryDirectory(prefix=".scratch-", dir=home.root)


def _unpack(source: Path, staged: Home) -> None:
    try:
        with tarfile.open(source, "r:") as tar:
            tar.extractall(staged.root, filter="data")
        if not staged.ledger.is_file():
            raise tarfile.TarError("it has no ledger")
        with open_ledger(staged) as ledger:
            if ledger.execute("PRAGMA quick_check").fetchone()[0] != "ok":
                raise tarfile.TarError("its ledger is damaged")
            held = [generation for generations in generations_of(ledger).values() for generation in generations]
        if missing := sum(not generation.path(staged).exists() for generation in held):
            raise tarfile.TarError(f"{missing} of its {len(held)} archive files are missing")
    except (tarfile.TarError, sqlite3.DatabaseError) as error:
        raise HarvestError(f"{source} is not a whole Harvest backup ({error}). Nothing was changed.") from error


def _holds_data(home: Home) -> bool:
    try:
        with open_ledger(home) as ledger:
            return bool(ledger.execute(_HOLDS_DATA).fetchone()[0])
    except sqlite3.DatabaseError:
        return True  # A damaged ledger is what backups are for.


def _keep_what_still_holds(home: Home, staged: Home) -> None:
    """A backup cannot undo a `forget`, money spent, or what Harvest has written outside the store."""
    # On a connection of its own: while the live ledger is attached, its damage or its locks would stop any write.
    with open_ledger(staged) as restored, _unless_damaged():
        restored.execute("ATTACH ? AS live", (str(home.ledger),))
        for statement in _STILL_HOLDS:
            restored.execute(statement)


@contextmanager
def _unless_damaged() -> Iterator[None]:
    """A damaged ledger gives what it can. A locked one, or a full disk, must stop the restore."""
    try:
        yield
    except sqlite3.DatabaseError as error:
        if isinstance(error, sqlite3.OperationalError):
            raise


def _forgotten_projects(ledger: Ledger) -> set[tuple[str, str]]:
    return set(map(tuple, ledger.execute("SELECT path, forgotten_at FROM forgotten_projects")))


def _forget_again(staged: Home, restored: Ledger, projects: set[tuple[str, str]]) -> None:
    for project, at in sorted(projects):
        is_tracked_again = Tracking(restored).rule_for(None, project)
        forget(staged, restored, transcripts_of_project(restored, project), project, at)
        if is_tracked_again:
            track(restored, project)
    revived = restored.execute("SELECT t.* FROM transcripts t JOIN forgotten_sessions USING (session_id)").fetchall()
    if revived:
        forget(staged, restored, revived)
