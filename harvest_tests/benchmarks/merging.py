"""Times merging new candidates into a small and a large store: python -m harvest_tests.benchmarks.merging

Both stores hold the same 200 model-written lessons, which the new candidates are judged against. The large one is
filled up with lessons that have random vectors, and so are nobody's neighbour. The models are loaded beforehand.
"""

import os
import random
import tempfile
import time
from collections.abc import Callable, Sequence
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np

from harvest_assets.curate import similarity
from harvest_assets.curate.comparer import Comparer
from harvest_assets.curate.sync import apply_changes, find_changes
from harvest_assets.curate.update import update_learnings
from harvest_assets.extract.candidates import TABLES, write_candidate
from harvest_assets.extract.protocol import Confidence, Finding, Quote
from harvest_assets.store import lake
from harvest_assets.store.clock import now, stamp
from harvest_assets.store.home import Home
from harvest_assets.store.ids import stable_id
from harvest_assets.store.join_days import LAST_STAGE, join_days
from harvest_assets.store.lake_views import open_lake
from harvest_assets.store.lake_writer import LakeWriter
from harvest_assets.store.ledger import Ledger, open_ledger, transaction
from harvest_assets.store.publish import publish
from harvest_assets.store.tables.transcripts import RAW_TRANSCRIPTS, TRANSCRIPT_FACTS

SIZES = (200, 3_000, 20_000)
ARRIVALS = (0, 1, 10, 100)
REAL_LESSONS = 200
PROJECTS = 20
PER_SESSION = 5  # The first of each session is of medium confidence, and the rest are low.
PER_DAY = 200
EXAMPLES = Path(__file__).parents[2] / "data" / "pairs"
_TRANSCRIPT = """
INSERT INTO transcripts (transcript_id, agent, session_id, identity, subagent, started_at, day, project, mined)
VALUES (:key, 'claude', :key, '{}', 0, :started, :day, :project, 1)
"""


def batched(texts: Sequence[str], size: int) -> list[Sequence[str]]:
    return [texts[start : start + size] for start in range(0, len(texts), size)]


def real_lessons() -> list[str]:
    lines = {line[2:] for path in EXAMPLES.glob("*.txt") for line in path.read_text("utf-8").splitlines() if line}
    return random.Random(0).sample(sorted(lines), REAL_LESSONS + sum(ARRIVALS))


def write_day(home: Home, ledger: Ledger, texts: Sequence[str], projects: int = 1) -> None:
    """The next day of the lake, as mining would have left it. It has one session more than the texts need."""
    started = now() - timedelta(days=150 - len(lake.listing_names(home, lake.day_listing("*", LAST_STAGE))))
    day = f"{started:%F}"
    out = LakeWriter(home, day, (RAW_TRANSCRIPTS, TRANSCRIPT_FACTS, *TABLES))
    with transaction(ledger):
        for number, said in enumerate([*batched(texts, PER_SESSION), ()]):
            key, project = stable_id(day, number), f"/projects/{number % projects}"
            ledger.execute(_TRANSCRIPT, {"key": key, "started": stamp(started), "day": day, "project": project})
            out[RAW_TRANSCRIPTS].add((key, key, "claude", day, f"/{key}.jsonl", False, 0, 0))
            out[TRANSCRIPT_FACTS].add((key, None, None, None, None, False))
            for place, text in enumerate(said):
                write_finding(out, key, started, text, "low" if place else "medium")
    listing = out.close()
    listing.fingerprints = dict(
        map(tuple, ledger.execute("SELECT transcript_id, '' FROM transcripts WHERE day = ?", (day,)))
    )
    lake.write_listing(home, lake.day_listing(day, LAST_STAGE), listing)


def write_finding(out: LakeWriter, session: str, ts: datetime, text: str, confidence: Confidence) -> None:
    key = stable_id(session, text, length=16)
    finding = Finding("rule", text, "tooling", "human", confidence, 0.1, [Quote(key, text)])
    write_candidate(
        out,
        finding,
        key=key,
        transcript_id=session,
        session_id=session,
        ts=ts,
        extractor="local",
        extractor_version="1",
    )


def seed(home: Home, ledger: Ledger, real: Sequence[str], size: int) -> None:
    words, chance = " ".join(real).split(), random.Random(1)
    filler = [" ".join(chance.choices(words, k=12)) for _ in range(size - len(real))]
    write_day(home, ledger, real)
    for texts in batched(filler, PER_DAY):
        write_day(home, ledger, texts, PROJECTS)
    mined = join_days(home).fingerprints
    Comparer(ledger).vectors(real)
    vectors = np.random.default_rng(1).standard_normal((len(filler), 384), np.float32)
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    rows = [(stable_id(text), similarity.EMBEDDER_ID, row.tobytes()) for text, row in zip(filler, vectors, strict=True)]
    with open_lake(home) as db, transaction(ledger):
        apply_changes(ledger, find_changes(db, ledger, mined))
        ledger.execute("UPDATE learnings SET compared = 1")
        ledger.executemany("INSERT INTO vectors VALUES (?, ?, ?)", rows)
    update_learnings(home)


def seconds(work: Callable[..., object], *arguments: object) -> float:
    started = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - started


def measure(home: Home, size: int) -> None:
    lessons = real_lessons()
    with open_ledger(home) as ledger:
        seed(home, ledger, [lessons.pop() for _ in range(REAL_LESSONS)], size)
        for count in ARRIVALS:
            write_day(home, ledger, [lessons.pop() for _ in range(count)])
            join_days(home)  # A run has settled the lake by the time it merges.
            ledger.execute("DELETE FROM verdicts")
            merging = seconds(update_learnings, home)
            publishing = seconds(publish, home, lake.current_listing(home))
            (judged,) = ledger.execute("SELECT count(*) FROM verdicts").fetchone()
            print(f"| {size:,} | {count} | {judged} | {merging:.2f} s | {publishing:.2f} s |", flush=True)


def main(root: Path) -> None:
    similarity.judge_pairs([("Run the tests.", "Do not run the tests.")], [0.9])
    similarity.embed(["Run the tests."])
    print(f"{os.cpu_count()} cores\n")
    print("| learnings | new candidates | pairs judged | `learnings` step | publishing |\n|" + " --- |" * 5)
    for size in SIZES:
        measure(Home(root / str(size)), size)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder).resolve())
