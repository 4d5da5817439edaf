"""Measures how time grows with look-alike lessons, with days, and with one project's history.

uv run python -m harvest_tests.benchmarks.growth [look-alikes] [days] [project]
"""

import itertools
import random
import resource
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from pathlib import Path

from harvest_tests.benchmarks.history import PROJECTS, SessionWriter, generate
from harvest_tests.benchmarks.processes import HARVEST, environment, measure, median_seconds
from harvest_tests.support.sessions import PROJECT, Session, days_ago

VERBS = "check lint format review test build sign validate document rebuild".split()  # noqa: SIM905
PARTS = (  # noqa: SIM905
    "billing search login cart export import upload report email payment "
    "invoice profile session cache queue catalog shipping audit theme admin"
).split()
MOMENTS = "commit push merge deploy release rebase publish migrate tag restart".split()  # noqa: SIM905
NAMES = ["".join(parts) for parts in itertools.product("bdfgklmnprstvz", "aeiou", "lmnrx", "aio", ("b", "k", "th"))]
_LESSONS_PER_SESSION = 10


def look_alikes(kind: str, count: int) -> list[str]:
    chance = random.Random(0)
    if kind == "a number":
        return [f"Always run the lint check before changing module {number}." for number in range(count)]
    if kind == "a name":
        return [f"Never edit the {name} package by hand, regenerate it." for name in chance.sample(NAMES, count)]
    slots = chance.sample(list(itertools.product(VERBS, PARTS, MOMENTS)), count)
    return [f"Always {verb} the {part} module before you {moment}." for verb, part, moment in slots]


class Scratch:
    def __init__(self, folder: Path) -> None:
        self.home, self.env = folder / "home", environment(folder)
        self.home.mkdir()
        self.seconds("track", "--all")

    def seconds(self, *arguments: str) -> float:
        return median_seconds([*HARVEST, *arguments], self.env, 1)

    def save(self, session: Session) -> None:
        (path := self.home / session.path).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(session.encode())


@contextmanager
def scratch() -> Iterator[Scratch]:
    with tempfile.TemporaryDirectory(prefix="harvest-benchmark-") as folder:
        yield Scratch(Path(folder))


def added(lessons: Sequence[str]) -> float:
    with scratch() as box:
        (path := box.home / "lessons.txt").write_text("\n".join(lessons))
        return box.seconds("add", "--file", str(path), "--project", PROJECT)


def typed(lessons: Sequence[str]) -> float:
    with scratch() as box:
        for number, start in enumerate(range(0, len(lessons), _LESSONS_PER_SESSION)):
            session = Session(str(number), start=days_ago(2 + number % 5))
            for lesson in lessons[start : start + _LESSONS_PER_SESSION]:
                session.says(lesson).replies("Noted.")
            box.save(session)
        return box.seconds("backfill")


def time_look_alikes() -> None:
    for kind, way in itertools.product(("a number", "a name", "three common words"), (added, typed)):
        few, many = (way(look_alikes(kind, count)) for count in (200, 2000))
        row(f"{kind}, {way.__name__}", f"{few:.1f} s", f"{many:.1f} s", f"{many / few:.1f}×")


def time_days() -> None:
    def cpu_seconds(days: int) -> float:
        with scratch() as box:
            for age in range(days):
                box.save(Session(str(age), start=days_ago(2 + age)).says(f"Show page {age}.").runs("ls").replies("Ok."))
            before = _children_cpu()
            box.seconds("backfill")
            return _children_cpu() - before

    few, many = (min(cpu_seconds(days) for _ in range(3)) for days in (20, 220))
    row("CPU for each further day", f"{(many - few) / 200 * 1000:.0f} ms")


def _children_cpu() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def time_one_project() -> None:
    columns = [_one_project(megabytes) for megabytes in (300, 3000)]
    for name in columns[0]:
        row(name, *(column[name] for column in columns))


def _one_project(megabytes: int) -> dict[str, str]:
    with scratch() as box:
        project, numbers = PROJECTS[0], itertools.count()
        generate(box.home, megabytes, session_bytes=(1_000_000, 2_000_000), projects=[project])

        def add_a_session() -> None:
            SessionWriter(f"new {next(numbers)}", datetime.now(UTC) - timedelta(hours=1), [project]).write(
                box.home, 1_500_000
            )

        def timed(*arguments: str, before: Callable[[], None] = lambda: None) -> str:
            return f"{median_seconds([*HARVEST, *arguments], box.env, 3, before):.1f} s"

        sessions, first = len(list(box.home.rglob("*.jsonl"))), measure([*HARVEST, "backfill"], box.env)
        return {
            "Sessions": f"{sessions:,}",
            "First backfill": f"{first.seconds:.0f} s",
            "Of that, grouping": f"{_step_seconds(box, 'recurrences'):.1f} s",
            "Peak memory": f"{first.peak_mb:,.0f} MB",
            "`audit --report`": timed("audit", "--report", "--project", project),
            "`read`: a packet": timed("read", "--json", "--project", project),
            "`run`, one new session": timed("run", before=add_a_session),
        }


def _step_seconds(box: Scratch, step: str) -> float:
    from harvest_assets.defs.instance import open_instance
    from harvest_assets.store.home import Home

    with open_instance(Home(Path(box.env["HARVEST_HOME"]))) as instance:
        steps = (stats for run in instance.get_runs() for stats in instance.get_run_step_stats(run.run_id, [step]))
        return sum(stats.end_time - stats.start_time for stats in steps)


def row(*cells: str) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    parts = {"look-alikes": time_look_alikes, "days": time_days, "project": time_one_project}
    for name in sys.argv[1:] or parts:
        parts[name]()
