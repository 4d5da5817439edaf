"""Measures the pair judge on JSON lines with `a`, `b` and `label`. Run: python -m data.pairs.measure FILE"""

import json
import sys
import time
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import get_args

import psutil

from harvest_assets.curate.similarity import Relation, Verdict, embed, judge_pairs


def print_verdicts(title: str, labels: Sequence[str], verdicts: Sequence[Verdict]) -> None:
    counts = Counter(zip(labels, (verdict.relation for verdict in verdicts), strict=True))
    relations = get_args(Relation)
    print(f"{title:<16}{'pairs':>10}", *(f"{relation:>10}" for relation in relations))
    for label, total in sorted(Counter(labels).items()):
        print(f"  {label:<14}{total:>10}", *(f"{counts[label, relation]:>10}" for relation in relations))


def main(file: Path) -> None:
    rows = [json.loads(line) for line in file.read_text(encoding="utf-8").splitlines()]
    start = time.process_time()
    judge_pairs([("Run the tests.", "Do not run the tests.")], [0.9])
    loaded = time.process_time()
    cosines = (embed([row["a"] for row in rows]) * embed([row["b"] for row in rows])).sum(axis=1)
    embedded = time.process_time()
    verdicts = judge_pairs([(row["a"], row["b"]) for row in rows], cosines.tolist())
    judged = time.process_time()
    print_verdicts(file.name, [row["label"] for row in rows], verdicts)
    print(f"Loading: {loaded - start:.1f} CPU seconds. Resident: {psutil.Process().memory_info().rss / 1e6:.0f} MB.")
    print(
        f"Per CPU second: {2 * len(rows) / (embedded - loaded):.0f} texts, {len(rows) / (judged - embedded):.0f} pairs."
    )


if __name__ == "__main__":
    main(Path(sys.argv[1]))
