"""Measures Harvest beside agentsview, which parses and indexes the same files but mines nothing.

    uv run --with agentsview python -m harvest_tests.benchmarks.backfill
    uv run --with agentsview python -m harvest_tests.benchmarks.backfill --home ~

Both tools get a scratch home folder, with a copy of the transcripts. The originals are only read.
"""

import argparse
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path

from harvest_tests.benchmarks.history import SessionWriter, generate
from harvest_tests.benchmarks.processes import HARVEST, environment, measure, median_seconds

TRANSCRIPT_FOLDERS = (".claude/projects", ".codex/sessions", ".codex/archived_sessions")
PEER_VARIABLES = {
    "AGENTSVIEW_TELEMETRY_ENABLED": "0",
    "AGENTSVIEW_DISABLE_UPDATE_CHECK": "1",
    "AGENTSVIEW_NO_DAEMON": "1",
}


def megabytes_in(folder: Path) -> float:
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file()) / 1e6


def compare(scratch: Path, peer: str | None) -> dict[str, str]:
    home, store, env = scratch / "home", scratch / "store", environment(scratch) | PEER_VARIABLES
    session = SessionWriter("appended", datetime.now(UTC))
    growing, size = session.write(home, 500_000), megabytes_in(home)

    def append_a_turn() -> None:
        with growing.open("a") as file:
            file.write(session.prompt())

    subprocess.run([*HARVEST, "track", "--all"], env=env, check=True, stdout=subprocess.DEVNULL)
    first = measure([*HARVEST, "backfill"], env, is_early=lambda: not (store / "lake/settled.json").exists())
    figures = {
        "Transcripts": f"{size:,.0f} MB",
        "First backfill": f"{first.seconds:.1f} s",
        "Peak memory while parsing": f"{first.early_peak_mb:,.0f} MB",
        "Peak memory": f"{first.peak_mb:,.0f} MB",
        "Store, archive included": f"{megabytes_in(store) / size:.0%}",
        "`run`, nothing changed": f"{median_seconds([*HARVEST, 'run'], env, 7):.2f} s",
        "`run`, one turn appended": f"{median_seconds([*HARVEST, 'run'], env, 7, append_a_turn):.1f} s",
    }
    if peer:
        synced = measure([peer, "sync"], env)
        figures["agentsview: first sync"] = f"{synced.seconds:.1f} s"
        figures["agentsview: peak memory"] = f"{synced.peak_mb:,.0f} MB"
        figures["agentsview: nothing changed"] = f"{median_seconds([peer, 'sync'], env, 5):.2f} s"
    return figures


def copy_transcripts(source: Path, home: Path) -> None:
    for folder in TRANSCRIPT_FOLDERS:
        if (source / folder).is_dir():
            shutil.copytree(source / folder, home / folder, copy_function=shutil.copyfile)


def one_transcript(home: Path, megabytes: int) -> None:
    SessionWriter("long", datetime.now(UTC) - timedelta(days=60)).write(home, megabytes * 1_000_000)


def column(fill: Callable[[Path], None], peer: str | None) -> dict[str, str]:
    with tempfile.TemporaryDirectory(prefix="harvest-benchmark-") as scratch:
        fill(Path(scratch, "home"))
        figures = compare(Path(scratch), peer)
    print(f"Measured {figures['Transcripts']}.", file=sys.stderr)
    return figures


def print_table(columns: list[dict[str, str]]) -> None:
    for name in columns[0]:
        print(f"| {name} | {' | '.join(figures.get(name, '') for figures in columns)} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--megabytes", type=int, nargs="+", default=[300, 3000], help="sizes of generated history")
    parser.add_argument("--one-transcript", type=int, nargs="*", default=[2000], help="sizes of a single transcript")
    parser.add_argument("--home", type=Path, help="measure only this home folder's transcripts")
    parser.add_argument("--peer", default=shutil.which("agentsview"), help="the agentsview command; empty for none")
    options = parser.parse_args()
    if options.home:
        print_table([column(partial(copy_transcripts, options.home), options.peer)])
        return
    histories = [column(partial(generate, megabytes=size), options.peer) for size in options.megabytes]
    singles = [column(partial(one_transcript, megabytes=size), None) for size in options.one_transcript]
    print_table(histories + singles)
    subprocess.run([sys.executable, "-m", "harvest_tests.benchmarks.merging"], check=True)


if __name__ == "__main__":
    main()
