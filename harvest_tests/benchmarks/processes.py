"""Times a command as a whole process, and samples the memory of it and its children."""

import os
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from statistics import median

import psutil

HARVEST = [sys.executable, "-m", "harvest_assets"]
SAMPLE_SECONDS = 0.5  # Reading the figures takes a core some 20 ms.


@dataclass(frozen=True)
class Measured:
    seconds: float
    peak_mb: float  # Of all its processes together.
    early_peak_mb: float  # The same, while `is_early` held.


def environment(scratch: Path) -> dict[str, str]:
    private = ("ANTHROPIC", "CLAUDE", "CODEX", "GEMINI", "XDG_", "DAGSTER", "HARVEST", "AGENTSVIEW")
    caches = {
        "HF_HOME": Path.home() / ".cache/huggingface",
        "KF_RULE_CACHE_DIR": Path.home() / ".cache/harvest-tests/kingfisher",
    }
    kept = {name: value for name, value in (caches | os.environ).items() if not name.startswith(private)}
    chosen = kept | {"HOME": scratch / "home", "HARVEST_HOME": scratch / "store"}
    return {name: str(value) for name, value in chosen.items()}


def measure(command: Sequence[str], env: Mapping[str, str], is_early: Callable[[], bool] = lambda: True) -> Measured:
    started, peak, early_peak = time.perf_counter(), 0.0, 0.0
    process = psutil.Popen(command, env=env, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL)
    while process.poll() is None:
        peak = max(peak, used := _megabytes(process))
        early_peak = max(early_peak, used) if is_early() else early_peak
        with suppress(psutil.TimeoutExpired):
            process.wait(SAMPLE_SECONDS)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, command)
    return Measured(time.perf_counter() - started, peak, early_peak)


def median_seconds(
    command: Sequence[str], env: Mapping[str, str], runs: int, before: Callable[[], object] = lambda: None
) -> float:
    def once() -> float:
        before()
        started = time.perf_counter()
        subprocess.run(command, env=env, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, check=True)
        return time.perf_counter() - started

    return median(once() for _ in range(runs))


def _megabytes(process: psutil.Process) -> float:
    """Where the system tells it, a page that processes share counts once (PSS); elsewhere once for each (RSS)."""
    total = 0
    with suppress(psutil.Error):
        for member in (process, *process.children(recursive=True)):
            total += member.memory_full_info().pss if psutil.LINUX else member.memory_info().rss
    return total / 1e6
