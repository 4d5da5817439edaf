"""Time of `recall` and the hooks while the ledger is being written: python -m harvest_tests.benchmarks.recall"""

import json
import os
import random
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from harvest_assets.store.home import Home
from harvest_assets.store.ledger import open_ledger, transaction
from harvest_assets.store.tracking import track
from harvest_tests.support.promoted import seed

LESSONS = 10_000
RUNS = 15
EXAMPLES = Path(__file__).parents[2] / "data" / "ranker" / "lessons"


def lessons() -> list[str]:
    """Words drawn at their frequency in the ranker's example lessons, so that common ones match thousands."""
    words, chance = " ".join(path.read_text() for path in sorted(EXAMPLES.iterdir())).split(), random.Random(1)
    return [" ".join(chance.choices(words, k=16)) for _ in range(LESSONS)]


def measure(name: str, arguments: list[str], project: Path, **fields: object) -> None:
    wall, cpu = [], []
    for number in range(RUNS):
        event = json.dumps({"session_id": f"{name}{number}", "cwd": str(project), **fields}) + "\n"
        started, used = time.perf_counter(), sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        command = [sys.executable, "-m", "harvest_assets", *arguments]
        if not subprocess.run(command, input=event.encode(), cwd=project, capture_output=True, check=True).stdout:
            raise SystemExit(f"{name} gave no lesson.")
        wall.append(time.perf_counter() - started)
        cpu.append(sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - used)
    print(
        f"{name}: median {statistics.median(wall):.3f} s, worst {max(wall):.3f} s, CPU {statistics.median(cpu):.3f} s"
    )


def main(root: Path) -> None:
    home, project, texts = Home(root / "store"), root / "project", lessons()
    os.environ.pop("CLAUDE_CONFIG_DIR", None)
    os.environ.pop("CLAUDE_PROJECT_DIR", None)
    os.environ.update(HOME=str(root), HARVEST_HOME=str(home.root))
    project.mkdir()
    (project / "CLAUDE.md").write_text("".join(f"- {text}\n" for text in texts[:200]))
    seed(home, project, *texts)
    task = "write tests for the database migration"
    with open_ledger(home) as ledger:
        track(ledger, str(project))
        with transaction(ledger):
            ledger.execute("UPDATE learnings SET score = 1")
            measure("recall", ["recall", task], project)
            measure("session-start hook", ["hook", "session-start"], project)
            measure("prompt hook", ["hook", "prompt"], project, prompt=task)
            measure("prompt hook, 100 kB prompt", ["hook", "prompt"], project, prompt=" ".join(texts)[:100_000])
            measure("action hook", ["hook", "action"], project, tool_input={"command": "npm install"})
            measure("MCP initialize", ["mcp"], project, id=1, method="initialize", params={"protocolVersion": ""})


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder).resolve())
