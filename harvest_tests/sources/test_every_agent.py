"""All the formats through the whole graph, in one store."""

import json
import shutil
import sqlite3
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import pytest

from harvest_tests.sources.samples import PROJECT, PROMPTS, SAMPLES, antigravity_step, cursor_says, lines, save

CURSOR, ANTIGRAVITY, DOCUMENT = SAMPLES["cursor"], SAMPLES["antigravity"], SAMPLES["gemini document"]


def summarize(box, *rows):
    with closing(sqlite3.connect(box.user_home / ".gemini/antigravity-cli/conversation_summaries.db")) as db, db:
        db.execute(
            "CREATE TABLE IF NOT EXISTS conversation_summaries "
            "(conversation_id, workspace_uris, step_count, nesting_depth, parent_conversation_id)"
        )
        db.executemany("INSERT INTO conversation_summaries VALUES (?, ?, 5, ?, ?)", rows)


@pytest.fixture(scope="module")
def store(shared_box):
    box = shared_box
    for sample in SAMPLES.values():
        save(box, sample)
    box.put(
        CURSOR.path.replace("cursor-1.jsonl", "subagents/helper.jsonl"), lines([cursor_says("user", "List files.")])
    )
    box.put(".gemini/tmp/cd34/chats/session-2.jsonl", lines(DOCUMENT.records))
    for name in ("agy-child", "agy-late", "agy-typed"):
        order = antigravity_step(0, "USER_EXPLICIT", "USER_INPUT", f"<USER_REQUEST>Order for {name}</USER_REQUEST>")
        box.put(ANTIGRAVITY.path.replace("agy-1", name), lines([order]))
    save(box, replace(ANTIGRAVITY, path=ANTIGRAVITY.path.replace("transcript.", "transcript_full.")))
    save(box, ANTIGRAVITY, lines(ANTIGRAVITY.records[:1]))
    summarize(box, ("agy-1", json.dumps(["file:///home/ada/my%20orchard"]), 0, ""), ("agy-child", "[]", 1, "agy-1"))
    history = [
        {"display": f"Order for {name}", "timestamp": 1772355600000, "workspace": PROJECT, "conversationId": name}
        for name in ("agy-typed", "agy-deleted")
    ]
    box.put(".gemini/antigravity-cli/history.jsonl", lines(history))
    assert "failed" not in box.ingest().stdout
    return box


def turns_of(box, session_id):
    rows = box.sql(f"select kind, text from turns where session_id = '{session_id}' order by transcript_id, seq")
    return [(row["kind"], row["text"]) for row in rows]


def test_only_the_persons_words_are_human_and_each_counts_once(store):
    rows = store.sql(
        "select agent, list(text order by text) as said from turns join sessions using (session_id) "
        "where speaker = 'human' and text not like 'Order for%' group by agent"
    )
    copies = {"claude": 2, "gemini": 2}  # With its history, and with its document.
    agents = {sample.agent for sample in SAMPLES.values()}
    assert {row["agent"]: row["said"] for row in rows} == {a: sorted(PROMPTS * copies.get(a, 1)) for a in agents}
    assert store.sql("from skipped_records") == []


def test_a_failed_command_is_seen_wherever_the_format_records_results(store):
    rows = store.sql(
        "select distinct agent, command, outcome, exit_code from tool_calls join sessions using (session_id)"
    )
    failed = {(sample.agent, "make", "failed", 2) for sample in SAMPLES.values() if sample.agent != "cursor"}
    assert {tuple(row.values()) for row in rows} == failed | {("cursor", "make", "unknown", None)}


def test_every_human_turn_points_at_its_bytes_in_the_agents_own_file(store):
    for turn in store.sql("from turns where speaker = 'human'"):
        content = Path(turn["source_path"]).read_bytes()
        record = json.loads(content[turn["byte_start"] : turn["byte_end"]])
        assert turn["text"] in json.dumps(record, ensure_ascii=False)
        assert turn["line"] == content.count(b"\n", 0, turn["byte_start"]) + 1


def test_gemini_keeps_rewound_turns_and_counts_a_replaced_message_once(store):
    assert [kind for kind, _ in turns_of(store, "gemini-1")] == [
        "prompt", "message", "tool_call", "tool_result", "prompt", "compaction",
    ]  # fmt: skip
    [session] = store.sql(
        "select project, input_tokens, output_tokens, cache_read_tokens from sessions where session_id = 'gemini-1'"
    )
    assert tuple(session.values()) == (PROJECT, 60, 10, 40)


def test_a_lingtai_log_is_a_session_per_molt_and_active_day(store):
    rows = store.sql(
        "select day, project, list(kind order by seq) as kinds from turns join raw_transcripts using (transcript_id) "
        "join sessions on sessions.session_id = turns.session_id where sessions.agent = 'lingtai' "
        "group by day, project, transcript_id order by min(line)"
    )
    assert {row["project"] for row in rows} == {str(store.user_home / "orchard")}
    assert [(row["day"], row["kinds"]) for row in rows] == [
        ("2026-03-01", ["notice", "prompt", "error", "tool_call", "tool_result", "message", "delegation"]),
        ("2026-03-01", ["compaction"]),
        ("2026-04-10", ["prompt"]),
    ]


def test_lingtai_failures_reach_the_digest(store):
    log = SAMPLES["lingtai"]
    failures = [log.records[3] | {"ts": log.records[-1]["ts"] + second} for second in (1, 2, 3)]
    save(store, log.plus(*failures))
    store.harvest("run")
    assert "limited the rate. 3 times in 1 session (lingtai" in store.harvest("digest", "--date", "2026-04-10").stdout


def test_antigravitys_indexes_give_projects_and_mark_subagents_even_if_they_come_late(store):
    def placed():
        rows = store.sql("select session_id, project, subagent, human_turns from sessions where agent = 'antigravity'")
        return {row.pop("session_id"): tuple(row.values()) for row in rows}

    assert store.column("select model from sessions where session_id = 'agy-1'") == ["Gemini 3.1 Pro (Low)"]
    assert placed() == {
        "agy-1": ("/home/ada/my orchard", False, 2),
        "agy-child": ("/home/ada/my orchard", True, 0),
        "agy-typed": (PROJECT, False, 1),
        "agy-deleted": (PROJECT, False, 1),
        "agy-late": (None, False, 1),
    }
    summarize(store, ("agy-late", json.dumps([f"file://{PROJECT}"]), 1, "agy-typed"))
    store.harvest("run")
    assert placed()["agy-late"] == (PROJECT, True, 0)


def test_an_assigned_project_covers_its_workspace_and_survives_a_rebuild(store):
    def projects():
        return store.column("select project from sessions where agent = 'cursor' order by session_id")

    assert projects() == [None]
    assert [session["session_id"] for session in store.json("assign")] == ["cursor-1", "gemini-2"]
    assert "names no workspace" in store.harvest("assign", "codex-1", PROJECT, "--workspace", exit_code=1).output
    store.harvest("untrack", "--all")
    store.harvest("track", PROJECT)
    store.put(CURSOR.path.replace("cursor-1", "cursor-2"), CURSOR.encode())
    store.put(CURSOR.path.replace("cursor-1", "cursor-3").replace("orchard", "elsewhere"), CURSOR.encode())
    store.harvest("assign", "cursor-1", PROJECT, "--workspace")
    assert projects() == [PROJECT, PROJECT]
    store.home.lineage.unlink()
    shutil.rmtree(store.home.lake)
    store.harvest("run")
    assert projects() == [PROJECT, PROJECT]
    assert store.json("run")["mined"] is None
