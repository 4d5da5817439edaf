"""What must hold of every reader, whatever the bytes."""

import codecs
import io
import json
import re
import resource
import shutil
import subprocess
import sys
from dataclasses import replace
from datetime import datetime, timedelta, timezone
from email.utils import format_datetime
from pathlib import Path
from random import Random

import pytest
from backports import zstd
from hypothesis import given, settings
from hypothesis import strategies as st

from harvest_assets.ingest.survey import survey_files
from harvest_assets.sources.events import Turn
from harvest_assets.sources.jsonl import MAX_LINE_BYTES, parse_line
from harvest_assets.sources.protocol import Identity
from harvest_assets.sources.reading import read_events
from harvest_assets.sources.registry import installed_sources
from harvest_assets.store.home import Home
from harvest_assets.store.ledger import open_ledger
from harvest_tests.sources.archived import events_by_file, take_all_in, turns_by_file
from harvest_tests.sources.replay import damaged
from harvest_tests.sources.samples import PROMPTS, SAMPLES, lines, save

MEMORY_CAP = 600 * 2**20


def fresh(box):
    home = Home(box.root / "scratch")
    shutil.rmtree(home.root, ignore_errors=True)
    return home


def read_all(box, form=lambda sample: sample.encode()):
    for sample in SAMPLES.values():
        save(box, sample, form(sample))
    problems = take_all_in(home := fresh(box))
    return turns_by_file(home), problems


def said(turns):
    return {path: [(turn.speaker, turn.kind, turn.text, turn.ts) for turn in held] for path, held in turns.items()}


@pytest.fixture(scope="module")
def clean(shared_box):
    turns, problems = read_all(shared_box)
    assert not problems
    assert [[turn.text for turn in held if turn.speaker == "human"] for held in turns.values()] == [PROMPTS] * 11
    return turns


def cuts_of(content):
    """Any byte, and more often than by chance those around a line's end."""
    ends = [found.start() + step for found in re.finditer(b"\n", content) for step in (0, 1)]
    return st.integers(0, len(content)) | st.sampled_from(ends)


@settings(max_examples=20)
@given(st.fixed_dictionaries({name: cuts_of(sample.encode()) for name, sample in SAMPLES.items()}))
def test_a_file_cut_at_any_byte_and_fed_in_two_steps_gives_the_same_turns(shared_box, clean, cuts):
    home = fresh(shared_box)
    for name, sample in SAMPLES.items():
        save(shared_box, sample, sample.encode()[: cuts[name]])
    take_all_in(home)
    for sample in SAMPLES.values():
        save(shared_box, sample)
    assert take_all_in(home) == {}
    assert turns_by_file(home) == clean


@st.composite
def spoiled(draw, sample):
    random = draw(st.integers().map(Random))
    records = [sample.records[0], *(damaged(record, random) for record in sample.records)]
    content = bytearray(replace(sample, records=records).encode())
    for start, length, junk in draw(
        st.lists(st.tuples(st.integers(0, len(content)), st.integers(0, 9), st.binary()), max_size=3)
    ):
        content[start : start + length] = junk
    return bytes(content)


@pytest.mark.parametrize("name", SAMPLES)
def test_no_bytes_make_a_reader_raise(box, name):
    sample = SAMPLES[name]
    source = installed_sources()[sample.agent]
    identity = Identity("s", document=sample.document, stand_in="session" if "history" in name else None)

    @settings(max_examples=40)
    @given(spoiled(sample) | st.binary())
    def holds(content):
        path = save(box, sample, content)
        survey_files(ledger, source, [(path, path.stat())])
        for turn in read_events(source, identity, io.BytesIO(content)):
            if isinstance(turn, Turn):
                assert isinstance(turn.text, str) and isinstance(turn.key, str)
                assert turn.place.line == content.count(b"\n", 0, turn.place.start) + 1

    with open_ledger(box.home) as ledger:
        ledger.execute("PRAGMA synchronous = OFF")
        holds()


def respelled(spell):
    def form(sample):
        times = rb'"(\d{4}-\d\d-\d\dT[\d:]+\+00:00)"'
        return re.sub(
            times, lambda m: json.dumps(spell(datetime.fromisoformat(m[1].decode()))).encode(), sample.encode()
        )

    return form


FORMS = {
    "crlf and bom": lambda sample: codecs.BOM_UTF8 + sample.encode().replace(b"\n", b"\r\n"),
    "blank lines, no last newline": lambda sample: b"\n" + sample.encode().replace(b"\n", b"\n \n").rstrip(),
    "local time": respelled(lambda time: str(time.astimezone(timezone(timedelta(hours=-8))))),
    "mail dates": respelled(format_datetime),
    "epoch milliseconds": respelled(lambda time: int(time.timestamp() * 1000)),
}


@pytest.mark.parametrize("form", FORMS)
def test_files_as_people_save_them_read_like_clean_ones(shared_box, clean, form):
    turns, problems = read_all(shared_box, FORMS[form])
    assert (said(turns), problems) == (said(clean), {})


@pytest.mark.parametrize("spelling", [rb"\1.0", rb'"\1"'])
def test_exit_codes_and_step_numbers_may_be_decimals_or_text(shared_box, spelling):
    numbers = rb'(?:(?<="exit_code": )|(?<="step_index": ))(\d+)'
    read_all(shared_box, lambda sample: re.sub(numbers, spelling, sample.encode()))
    events = events_by_file(Home(shared_box.root / "scratch")).values()
    assert [call.exit_code for held in events for call in held if getattr(call, "outcome", "") == "failed"] == [2] * 9


@pytest.mark.parametrize("flaw", [rb"\ud83d", b"\xf6"])
def test_half_an_emoji_or_a_foreign_byte_in_an_output_loses_no_turn(shared_box, clean, flaw):
    turns, problems = read_all(shared_box, lambda sample: sample.encode().replace(b"boom", b"boom" + flaw))
    assert not problems
    assert {path: len(held) for path, held in turns.items()} == {path: len(held) for path, held in clean.items()}


def test_utf16_files_are_each_reported_with_the_cause(shared_box, clean):
    turns, problems = read_all(shared_box, lambda sample: sample.encode().decode().encode("utf-16"))
    assert not turns
    assert problems.keys() == clean.keys()
    assert all("not UTF-8 text" in problem for problem in problems.values())


READ_UNDER_CAP = """
import json
from harvest_assets.sources.events import Skipped, Turn
from harvest_assets.sources.reading import read_events
from harvest_assets.sources.registry import installed_sources
from harvest_assets.store.archive import open_archived
from harvest_assets.store.home import Home
from harvest_assets.store.ledger import open_ledger
from harvest_assets.ingest.archiving import archive_files
from harvest_assets.ingest.manifest import entries_by_day
from harvest_assets.admin.overview import unreadable_files
from harvest_assets.ingest.survey import changed_files, survey

home, seen = Home.from_env(), []
with open_ledger(home) as ledger:
    survey(ledger)
    archive_files(home, ledger, changed_files(home, ledger))
    seen += [file["problem"] for file in unreadable_files(ledger)]
    for entry in (entry for day in entries_by_day(ledger).values() for entry in day):
        with open_archived(home, entry.generations[0]) as stream:
            for event in read_events(installed_sources()[entry.agent], entry.identity, stream):
                seen += [event.reason] if isinstance(event, Skipped) else []
                seen += [event.text] if isinstance(event, Turn) and event.speaker == "human" else []
print(json.dumps(seen))
"""


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux enforces the cap.")
def test_past_a_limit_only_that_line_or_file_is_lost_under_a_memory_cap(box):
    def nested(depth):
        return b'{"role": "user", "message": {"content": "deep"}, "x": %b%b}\n' % (b"[" * depth, b"]" * depth)

    crowded = b'{"role": "user", "x": [%b{}]}\n' % (b"{}," * 20_000_000)
    cursor, codex = SAMPLES["cursor"], SAMPLES["codex"]
    with save(box, cursor, lines(cursor.records[:1]) + nested(200) + nested(100_000) + crowded).open("r+b") as file:
        file.seek(MEMORY_CAP + 2**20, io.SEEK_END)  # A hole: a line larger than the cap that takes no disk.
        file.write(b"\n" + lines(cursor.records[1:]))
    with save(box, SAMPLES["gemini document"]).open("r+b") as file:
        file.truncate(MEMORY_CAP + MAX_LINE_BYTES)
    box.put(f"{codex.path}.zst", zstd.compress(codex.encode()) + zstd.compress(bytes(2**24)) * 256)
    box.harvest("track", "--all")

    done = subprocess.run(
        [sys.executable, "-c", READ_UNDER_CAP],
        capture_output=True,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_CAP, MEMORY_CAP)),
    )
    assert done.returncode == 0, done.stderr
    bomb, *rest = json.loads(done.stdout)
    assert bomb.startswith("decompresses to more than")
    refused = ["nested too deeply", "more than 1,000,000 values", "longer than 64 MB"]
    assert rest == ["longer than 64 MB", PROMPTS[0], "deep", *refused, PROMPTS[1]]
    assert len(list(box.home.archive.rglob("*.zst"))) == 1


def test_commas_and_brackets_in_a_string_are_no_values():
    table = json.dumps({"output": 'a,"b",[{' * 400_000}).encode()
    assert parse_line(table)[1] is None


def test_a_file_past_the_size_limit_is_refused_unread(box):
    for name in ("claude", "inbox", "gemini document"):
        with save(box, SAMPLES[name]).open("r+b") as file:
            file.truncate(17 * 2**30)
    assert list(take_all_in(box.home).values()) == ["larger than 16 GB"] * 3
    assert not list(box.home.archive.rglob("*.zst"))


def test_an_inbox_file_is_read_or_named_whatever_its_ending(box):
    def line(name):
        return {"session_id": name, "speaker": "human", "text": "Hello."}

    readable = ["a.JSONL", "b.json", "c.ndjson", "d.jsonl.txt"]
    for name in [*readable, "e.jsonl.gz", "f.jsonl.tmp"]:
        box.put(f".harvest/inbox/{name}", lines([line(name)]))
    box.put(".harvest/inbox/g.json", json.dumps([line("g")], indent=2))
    problems = {Path(path).name: problem for path, problem in take_all_in(box.home).items()}
    assert sorted(Path(path).name for path in turns_by_file(box.home)) == readable
    assert problems.keys() == {"e.jsonl.gz", "g.json"}
    assert "unpack" in problems["e.jsonl.gz"] and "one object a line" in problems["g.json"]


def test_the_documented_inbox_example_reads_as_described(box):
    page = (Path(__file__).parents[2] / "docs" / "inbox.md").read_text("utf-8")
    box.put(".harvest/inbox/example.jsonl", page.partition("```jsonl\n")[2].partition("```")[0])
    assert take_all_in(box.home) == {}
    [turns] = turns_by_file(box.home).values()
    assert [turn.kind for turn in turns] == ["prompt", "tool_call", "tool_result", "message", "prompt"]
