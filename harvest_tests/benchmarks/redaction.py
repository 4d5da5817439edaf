"""Speed of redaction, and what it replaces: python harvest_tests/benchmarks/redaction.py FOLDER_OF_TRANSCRIPTS"""

import json
import re
import sys
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

from harvest_assets.store.redaction import Redactor

NEVER_STORED = {"signature", "encrypted_content", "data", "base64", "image_url", "toolUseResult"}
SHORTEST_TEXT = 41  # Shorter strings are mostly ids and field values.
EXCERPT_LIMIT = 1000


def records_in(folder: Path) -> Iterator[object]:
    for file in sorted(folder.rglob("*.jsonl")):
        for line in file.read_bytes().splitlines():
            with suppress(ValueError):  # Real histories hold a few broken lines.
                yield json.loads(line)


def strings_in(value: object) -> Iterator[str]:
    if isinstance(value, str) and len(value) >= SHORTEST_TEXT:
        yield value
    elif isinstance(value, dict):
        yield from strings_in([item for key, item in value.items() if key not in NEVER_STORED])
    elif isinstance(value, list):
        for item in value:
            yield from strings_in(item)


def timed(name: str, clean: Callable[[str], str], texts: list[str]) -> list[str]:
    started = time.process_time()
    results = [clean(text) for text in texts]
    seconds = time.process_time() - started
    read, kept = (sum(map(len, strings)) / 1e6 / seconds for strings in (texts, results))
    print(f"{name}: {seconds:.2f} CPU s; million characters a second: {read:.0f} read, {kept:.0f} kept")
    return results


def main(folder: Path) -> None:
    texts = list(dict.fromkeys(text for record in records_in(folder) for text in strings_in(record)))
    print(f"{len(texts):,} distinct strings, {sum(map(len, texts)):,} characters")
    redactor = Redactor()
    timed("compiling the rules", redactor.redact, ["hello"])
    timed("loading Kingfisher", redactor.redact, ["a1b2c3" * 5 + "XyZ"])
    redacted = timed("redact", redactor.redact, texts)
    timed("excerpt", lambda text: redactor.shortened(text, EXCERPT_LIMIT), texts)
    before, after = (Counter(re.findall(r"\[REDACTED:([\w-]+)\]", "\n".join(side))) for side in (texts, redacted))
    print("replaced:", dict(after - before))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
