"""Times `search --sessions`, as a whole process, on a store's index multiplied to the size of a long history.

    python -m harvest_tests.benchmarks.search STORE --times 68

Every word is then that many times as frequent, which is harder than a real history with its growing vocabulary.
"""

import os
import resource
import shutil
import sqlite3
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

import click

from harvest_assets.search.index import PARTS, TURN_BITS
from harvest_assets.store.home import Home

QUERIES = [
    ["how did I fix the corrupted index?"],
    ["why is lint failing in CI"],
    ["test"],
    ["the"],
    ["run the tests and commit the file changes to the main branch after the review"],
    ["error: failed to push some refs to origin, hint: updates were rejected (cmd/entire/cli/strategy/common.go:12)"],
    ["git commit test file", "--since", "2026-02-01", "--until", "2026-02-07"],
]


def multiply(path, times):
    columns = ", ".join([*PARTS, "turn_id", "at", "digest"])
    with closing(sqlite3.connect(path)) as index, index:
        (step,) = index.execute("SELECT max(number) FROM transcripts").fetchone()
        index.execute(f"CREATE TEMP TABLE once AS SELECT rowid AS turn, {columns} FROM turns")
        for table in ("sessions", "transcripts"):
            index.execute(f"CREATE TEMP TABLE once_{table} AS SELECT * FROM {table}")
        for copy in range(1, times):
            shift = copy * step
            index.execute(
                f"INSERT INTO turns (rowid, {columns}) SELECT turn + {shift << TURN_BITS}, {columns} FROM once"
            )
            index.execute(
                f"INSERT INTO sessions SELECT session_id || '-{copy}', project, agent, title, started, ended"
                " FROM once_sessions"
            )
            index.execute(
                f"INSERT INTO transcripts (number, session_id) SELECT number + {shift}, session_id || '-{copy}'"
                " FROM once_transcripts"
            )
        return index.execute("SELECT count(*) FROM turns_docsize").fetchone()[0]


def seconds(home, query):
    """Of the clock, and of the processor."""
    command = [sys.executable, "-m", "harvest_assets", "search", "--sessions", "--json", *query]
    before, started = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
    subprocess.run(command, env=os.environ | {"HARVEST_HOME": str(home.root)}, check=True, capture_output=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.perf_counter() - started, sum(after[:2]) - sum(before[:2])


def report(home):
    for query in QUERIES:
        clock, processor = map(statistics.median, zip(*(seconds(home, query) for _ in range(3)), strict=True))
        print(f"{clock:.2f} s, {processor:.2f} s of CPU: {' '.join(query)}")


@click.command()
@click.argument("store", type=click.Path(exists=True, path_type=Path))
@click.option("--times", default=68)
def main(store, times):
    with tempfile.TemporaryDirectory() as folder:
        home = Home(Path(folder))
        shutil.copy(Home(store).search_index, home.search_index)
        turns = multiply(home.search_index, times)
        print(f"{turns:,} turns, {home.search_index.stat().st_size / 1e6:,.0f} MB")
        report(home)


if __name__ == "__main__":
    main()
