"""Keeps the rebuildable parts of a store tidy and sound."""

import os
import shutil
import time
from contextlib import suppress
from pathlib import Path

from harvest_assets.store import lake
from harvest_assets.store.home import Home
from harvest_assets.store.tables import lake_tables
from harvest_assets.store.unfinished import sweep_outside

_SPARED_SECONDS = 3600  # A younger leftover may belong to a day that another worker is writing.


def sweep(home: Home, at_once: bool = False) -> None:
    """Deletes lake files that no listing names, and what killed runs left. `at_once` is for text that must go."""
    with home.publish_lock():
        if at_once:
            lake.delete_listing(home, lake.PREVIOUS)
        names = [lake.ALL_DAYS, lake.PUBLISHED, lake.PREVIOUS]
        names += lake.listing_names(home, lake.asset_listing("*")) + lake.listing_names(
            home, lake.day_listing("*", "*")
        )
        listed = {file.name for name in names for file in lake.read_listing(home, name).all_files()}
        leftovers = [Path(file) for table, file in _lake_files(home) if f"{table}/{file.name}" not in listed]
        leftovers += [*home.root.glob(".scratch-*"), *home.lake.glob(".scratch-*"), *home.root.glob(".*.tmp*")]
        leftovers += home.digests.rglob(".*.tmp")
        spared_after = time.time() - _SPARED_SECONDS
        for path in leftovers:
            try:
                if at_once or path.stat().st_mtime < spared_after:
                    shutil.rmtree(path) if path.is_dir() else path.unlink()
            except FileNotFoundError:
                continue  # Its owner finished with it meanwhile.
    sweep_outside(home)


def drop_damaged(home: Home, only_modified: bool = False) -> bool:
    """Deletes lake files that no longer match their names, which makes their days due. Says if there were any.

    `only_modified` is the quick form: it looks only at files that were written to since the last look.
    """
    marker = home.lake / "verified"
    since = marker.stat().st_mtime_ns if only_modified and marker.exists() else 0
    looked = damaged = False
    for _, file in _lake_files(home):
        with suppress(FileNotFoundError):  # `status` and the sensor look while a run sweeps.
            if file.name.endswith(".parquet") and file.stat().st_mtime_ns >= since:
                looked = True
                if not lake.matches_name(path := Path(file)):
                    damaged = True
                    path.unlink()
    if looked:
        marker.touch()
    return damaged


def _lake_files(home: Home) -> list[tuple[str, os.DirEntry[str]]]:
    """Each with its table. Every run lists thousands, and Path objects would triple the time."""
    tables = [table.name for table in lake_tables() if (home.lake / table.name).is_dir()]
    return [(table, file) for table in tables for file in os.scandir(home.lake / table)]
