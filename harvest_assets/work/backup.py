"""Backs up and restores what cannot be rebuilt: the ledger, the archive and the settings.

A backup is a plain tar file. Both directions hold the run lock, so the daemon may keep running.
"""

import shutil
import sqlite3
import tarfile
import tempfile
from contextlib import closing
from pathlib import Path

from harvest_assets.store import progress
from harvest_assets.store.atomic import replacing
from harvest_assets.store.errors import HarvestError
from harvest_assets.store.home import Home
from harvest_assets.store.ledger import Ledger, open_ledger, set_state
from harvest_assets.store.tracking import INTAKE_DUE
from harvest_assets.work.forget import forget
from harvest_assets.work.manifest import generations_of

_HOLDS_DATA = "SELECT EXISTS (SELECT 1 FROM transcripts) OR EXISTS (SELECT 1 FROM learnings)"


def back_up(home: Home, target: Path) -> int:
    """Returns how many transcripts it holds."""
    if target.exists():
        raise HarvestError(f"{target} exists already. Choose another name.")
    with home.run_lock(), _staging(home) as folder, open_ledger(home) as ledger, replacing(target) as draft:
        with closing(sqlite3.connect(Home(Path(folder)).ledger)) as snapshot:
            ledger.backup(snapshot)
        generations = generations_of(ledger)
        files = [generation.path(home) for held in generations.values() for generation in held]
        draft.touch(mode=0o600)  # The archive is not redacted.
        with tarfile.open(draft, "w", dereference=True) as tar:
            tar.add(Home(Path(folder)).ledger, home.ledger.name)
            for path in progress.counted("Copying", [home.config, *files], len(files) + 1):
                if path.exists():
                    tar.add(path, path.relative_to(home.root).as_posix())
    return len(generations)


def restore(home: Home, source: Path, replace: bool) -> int:
    """Returns how many transcripts it holds. The caller runs the graph next, which rebuilds the rest."""
    with home.run_lock(), _staging(home) as folder:
        staged = Home(Path(folder))
        _unpack(source, staged)
        holds_data, forgotten = _current_state(home)
        if holds_data and not replace:
            raise HarvestError(f"{home.root} is in use, and restoring would discard what it holds. Add --replace.")
        with open_ledger(staged) as restored, home.publish_lock():
            set_state(restored, INTAKE_DUE, "a restored store is not yet rebuilt")
            _swap_in(staged, restored, home)
        with open_ledger(home) as ledger:
            _forget_again(home, ledger, forgotten)
            return len(generations_of(ledger))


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


def _current_state(home: Home) -> tuple[bool, list[tuple[str, str]]]:
    """Whether the store holds anything, and its tombstones."""
    try:
        with open_ledger(home) as ledger:
            forgotten = list(map(tuple, ledger.execute("SELECT * FROM forgotten_sessions")))
            return bool(ledger.execute(_HOLDS_DATA).fetchone()[0]), forgotten
    except sqlite3.DatabaseError:
        return True, []  # A damaged ledger is what backups are for.


def _swap_in(staged: Home, restored: Ledger, home: Home) -> None:
    for derived in (home.lake, home.root / "digests", home.archive):
        if derived.exists():
            derived.rename(staged.root / f"replaced-{derived.name}")
    home.lineage.unlink(missing_ok=True)
    if staged.archive.exists():
        staged.archive.rename(home.archive)
    if staged.config.exists():
        with replacing(home.config) as draft:
            shutil.copyfile(staged.config, draft)
    try:
        _copy_ledger(restored, home)
    except sqlite3.DatabaseError:
        for damaged in home.root.glob(f"{home.ledger.name}*"):
            damaged.unlink()
        _copy_ledger(restored, home)


def _copy_ledger(restored: Ledger, home: Home) -> None:
    # Through SQLite, not as a file: the daemon may have the ledger open.
    with closing(sqlite3.connect(home.ledger, timeout=60)) as live:
        restored.backup(live)
        live.execute("PRAGMA journal_mode = WAL")


def _forget_again(home: Home, ledger: Ledger, forgotten: list[tuple[str, str]]) -> None:
    """Forgetting is for good, so an older backup does not bring a session back."""
    ledger.executemany("INSERT OR IGNORE INTO forgotten_sessions VALUES (?, ?)", forgotten)
    if revived := ledger.execute("SELECT t.* FROM transcripts t JOIN forgotten_sessions USING (session_id)").fetchall():
        forget(home, ledger, revived)
