"""OpenCode's database through the whole graph, while OpenCode holds it open."""

import json
import shutil
import sqlite3
from contextlib import closing
from itertools import count
from random import Random

import pytest
from backports import zstd

from harvest_assets.sources.events import Place, Record, Turn
from harvest_assets.sources.opencode import OpenCodeSource
from harvest_assets.sources.protocol import Identity
from harvest_assets.sources.reading import events_of
from harvest_tests.sources.archived import entries, take_all_in, turns_by_file
from harvest_tests.sources.replay import damaged
from harvest_tests.sources.samples import PROJECT, START

RULE = "From now on always use pnpm in this repo, never npm."
SESSION = "(id, parent_id, directory, title, version, permission, time_created, time_updated)"
SCHEMA = f"""
PRAGMA journal_mode = WAL;
CREATE TABLE credential AS SELECT 'opensesame' AS token;
CREATE TABLE session {SESSION};
CREATE TABLE session_v2 {SESSION};
CREATE TABLE message (id, session_id, time_created, time_updated, data);
CREATE TABLE part (id, message_id, session_id, time_created, time_updated, data);
CREATE TABLE session_message (id, session_id, type, seq, time_created, time_updated, data);
"""
NO_QUESTIONS = json.dumps([{"permission": "question", "pattern": "*", "action": "deny"}])


class Database:
    def __init__(self, path):
        path.parent.mkdir(parents=True)
        self.path, self.db = path, sqlite3.connect(path, isolation_level=None)
        self.db.executescript(SCHEMA)
        self.clock = count(int(START.timestamp() * 1000), 1000)

    def insert(self, table, *row):
        self.db.execute(f"INSERT INTO {table} VALUES ({', '.join('?' * len(row))})", row)

    def session(self, key, folder=PROJECT, parent=None, permission=None, table="session"):
        now = next(self.clock)
        self.insert(table, key, parent, folder, "A title", "1.19.5", permission, now, now)

    def message(self, session, role, *parts, created=None, **fields):
        now = next(self.clock)
        data = {"role": role, "time": {"created": created or now}, **fields}
        self.insert("message", f"msg{now}", session, now, now, json.dumps(data))
        for number, part in enumerate(parts):
            self.insert("part", f"prt{now}{number}", f"msg{now}", session, now, now, json.dumps(part, indent=1))
        return now

    def message_v2(self, session, kind, **data):
        now = next(self.clock)
        self.insert("session_message", f"msg{now}", session, kind, now, now, now, json.dumps(data))


def text(words, **fields):
    return {"type": "text", "text": words, **fields}


def tool(name, arguments, status="completed", **state):
    return {"type": "tool", "tool": name, "callID": name, "state": {"status": status, "input": arguments, **state}}


def fill(data):
    data.session("main")
    first = data.message("main", "user", text(RULE), text("Called the Read tool.", synthetic=True))
    tokens = {"input": 10, "output": 4, "reasoning": 1, "cache": {"read": 7, "write": 0}}
    refusal = "The user rejected permission to use this specific tool call with the following feedback: use tabs"
    asked = {"questions": [{"options": [{"label": "Red"}]}] * 2}
    data.message(
        "main",
        "assistant",
        {"type": "step-start"},
        tool("bash", {"command": "make"}, output="boom", metadata={"exit": 2}),
        tool("edit", {"filePath": "a.py"}, "error", error=refusal),
        tool("write", {"filePath": "b.py", "content": "x"}, output="Wrote it."),
        tool("question", asked, output="Answered.", metadata={"answers": [["Red"], ["paler"]]}),
        modelID="m-1",
        tokens=tokens,
    )
    data.message("main", "user", text("The following tool was executed by the user", synthetic=True))
    data.message("main", "assistant", tool("bash", {"command": "ls"}, output="a.py"))
    data.session("child", parent="main")
    data.message("child", "user", text("List the files."))
    data.session("fork")
    data.message("fork", "user", text(RULE), created=first)
    data.message("fork", "user", text("Try another way."))
    data.session("script", permission=NO_QUESTIONS)
    data.message("script", "user", text('"run the \\"slow\\" tests"'))
    data.session("private", folder="/home/ada/diary")
    data.message("private", "user", text("Dear diary."))
    data.session("newer", table="session_v2")
    data.message_v2("newer", "user", text="Build it.")
    state = {"status": "completed", "input": {"command": "make all"}, "content": [text("no")], "metadata": {"exit": 1}}
    data.message_v2("newer", "assistant", content=[{"type": "tool", "id": "c", "name": "shell", "state": state}])
    data.message_v2("newer", "idle")


@pytest.fixture
def data(box):
    database = Database(box.user_home / ".local/share/opencode/opencode.db")
    with closing(database.db):
        fill(database)
        yield database


def rows(box, query):
    return [tuple(row.values()) for row in box.sql(query)]


def archived(box):
    return b"".join(zstd.decompress(path.read_bytes()) for path in box.home.archive.rglob("*.zst"))


def test_sessions_are_tracked_archived_verified_and_forgotten_one_by_one(box, data):
    box.harvest("track", "--all")
    box.harvest("untrack", "/home/ada/diary")
    box.harvest("backfill")
    assert rows(box, "select session_id, kind, text from turns where speaker = 'human' order by ts, seq") == [
        ("main", "prompt", RULE),
        ("main", "rejection", "use tabs"),
        ("main", "answer", "paler"),
        ("fork", "prompt", "Try another way."),
        ("script", "prompt", 'run the "slow" tests'),
        ("newer", "prompt", "Build it."),
    ]
    assert rows(box, "select tool, command, outcome, exit_code, writes from tool_calls order by tool") == [
        ("bash", "make", "failed", 2, []),
        ("edit", None, "rejected", None, []),
        ("question", None, "ok", None, []),
        ("shell", "make all", "failed", 1, []),
        ("write", None, "ok", None, [f"{PROJECT}/b.py"]),
    ]
    assert box.column("select session_id from sessions where headless") == ["script"]
    facts = "select agent, project, model, input_tokens, output_tokens from sessions where session_id = 'main'"
    assert rows(box, facts) == [("opencode", PROJECT, "m-1", 10, 5)]
    assert box.sql("from skipped_records") == []
    shown = box.harvest("sessions", "main").stdout
    assert "you chose · question" in shown and "you ran" in shown
    assert b"Dear diary" not in archived(box) and b"opensesame" not in archived(box)

    data.db.execute("DELETE FROM session WHERE id = 'newer' OR id = 'script'")
    data.message("fork", "user", text("And one more."))
    assert box.json("run")["transcripts_mined"] == 1
    assert box.column("select human_turns from sessions where session_id in ('fork', 'script') order by 1") == [1, 2]
    assert box.json("verify")["quotes"] > 0

    box.harvest("forget", "--session", "main", "--yes")
    data.message("main", "user", text("Still forgotten."))
    box.harvest("run")
    assert box.column("select session_id from sessions order by 1") == ["fork", "newer", "script"]
    assert b"use tabs" not in archived(box) and b"List the files" not in archived(box)
    assert box.files_holding("pnpm in this repo") == []


def test_a_reply_that_was_streaming_counts_once_and_an_undone_prompt_stays(box, data):
    data.message("script", "assistant", text("Half a sen"))
    take_all_in(box.home)
    whole = json.dumps(text("Half a sentence."))
    data.db.execute("UPDATE part SET data = ?, time_updated = ? WHERE data LIKE '%Half%'", (whole, next(data.clock)))
    data.db.execute("DELETE FROM message WHERE id = (SELECT message_id FROM part WHERE data LIKE '%another way%')")
    take_all_in(box.home)
    [turns] = turns_by_file(box.home).values()
    assert [turn.text for turn in turns if turn.text.startswith(("Half", "Try"))] == [
        "Try another way.",
        "Half a sentence.",
    ]
    assert sum(len(entry.generations) for entry in entries(box.home)) == len(entries(box.home)) + 1


def test_a_damaged_row_costs_itself_and_a_damaged_database_is_named(box, data):
    data.db.execute("UPDATE part SET data = '{\"type\": ' WHERE data LIKE '%boom%'")
    assert take_all_in(box.home) == {}
    [turns] = turns_by_file(box.home).values()
    assert "use tabs" in [turn.text for turn in turns]
    data.db.close()
    data.path.write_bytes(b"garbage" * 1000)
    box.home.config.write_text("[archive]\nmirror_deletions = true\n")
    assert "not a database" in take_all_in(box.home)[str(data.path)]
    assert len(entries(box.home)) == 6


def test_a_copied_database_can_be_imported(box, data):
    data.db.close()
    shutil.move(data.path.parent, box.root / "copy")
    assert box.json("import", box.root / "copy")["sessions"] == 6
    assert box.column("select distinct imported from sessions") == [True]


def test_damaged_records_cost_only_themselves(data):
    source, chance = OpenCodeSource(), Random(1)
    records = [json.loads(line) for key in ("main", "newer") for line in source.lines_of(data.path, Identity(key))]
    last = {"type": "user", "id": "z", "time_created": 1, "data": {"text": "Last."}}
    for _ in range(100):
        spoiled = [each for record in records if isinstance(each := damaged(record, chance), dict)]
        events = events_of(source.reader(Identity("s")), (Record(Place(1, 0, 0), each) for each in [*spoiled, last]))
        turns = [event for event in events if isinstance(event, Turn)]
        assert all(isinstance(turn.text, str) for turn in turns) and turns[-1].text == "Last."
