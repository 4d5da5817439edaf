"""The MCP server, through the SDK's own client."""

import asyncio
import json

import pytest
from mcp import Client, StdioServerParameters

from harvest_assets.deliver.mcp import build_server
from harvest_assets.store.own_output import PLACEHOLDER
from harvest_tests.support.promoted import seed
from harvest_tests.support.sessions import PROJECT, Session, days_ago

BLOG = "/home/ada/blog"
PNPM = "From now on, always use pnpm in this repo, never npm."
SECRET = "From now on, never publish the walnut drafts before the editor has read them."


@pytest.fixture(scope="module")
def store(shared_box):
    ours = Session("ours").says("Add a date picker").calls("Edit", {"file_path": f"{PROJECT}/src/app.ts"}).says(PNPM)
    older = Session("older", start=days_ago(5)).says("What time is it?").says("/model sonnet")
    theirs = Session("theirs", BLOG).calls("Edit", {"file_path": f"{BLOG}/src/app.ts"}).says(SECRET)
    shared_box.ingest(ours, older, theirs)
    for key in shared_box.column("select learning_id from learnings where text ilike '%never%' and status = 'pending'"):
        shared_box.harvest("promote", key)
    return shared_box


def call(box, tool, folder=PROJECT, **arguments):
    async def ask():
        async with Client(build_server(box.home, folder)) as client:
            return await client.call_tool(tool, arguments)

    result = asyncio.run(ask())
    return result.content[0].text if result.is_error else result.structured_content


def test_the_registered_server_starts_and_sees_new_lessons_without_a_restart(store):
    store.harvest("connect", "claude", "--yes")
    entry = json.loads((store.user_home / ".claude.json").read_text())["mcpServers"]["harvest"]
    environment = entry["env"] | {"CLAUDE_PROJECT_DIR": PROJECT, "PATH": ""}

    async def converse():
        async with Client(
            StdioServerParameters(command=entry["command"], args=entry["args"], env=environment)
        ) as client:
            names = {tool.name for tool in (await client.list_tools()).tools}
            assert names == {
                "recall",
                "why",
                "search",
                "list_sessions",
                "find_session_findings",
                "propose_lesson",
                "search_sessions",
                "read_session",
                "read_packet",
                "answer_packet",
            }
            for tool in ("recall", "search"):
                assert (await client.call_tool(tool, {"query": "changelog"})).structured_content["lessons"] == []
            store.harvest("add", "Every change gets a changelog entry.", "--project", PROJECT)
            for tool in ("recall", "search"):
                assert len((await client.call_tool(tool, {"query": "changelog"})).structured_content["lessons"]) == 1

    asyncio.run(converse())


def test_a_lesson_leads_to_its_quotes_sessions_and_files(store):
    [lesson] = call(store, "recall", query="install it with npm")["lessons"]
    [finding] = call(store, "why", id=lesson["learning_id"][:6])["findings"]
    assert (finding["quotes"][0]["line"], finding["quotes"][0]["speaker"]) == (4, "human")
    found = call(store, "find_session_findings", kinds=["rule"], learning=lesson["learning_id"])["findings"]
    assert found[0]["candidate_id"] == finding["candidate_id"] and "walnut" not in str(found)
    assert call(store, "find_session_findings", file="src/app.ts")["findings"] == []  # Only edited in its session.
    recent = call(store, "list_sessions", since=days_ago(3).date().isoformat(), project=f"{PROJECT}/src")["sessions"]
    assert [session["session_id"] for session in recent] == [finding["session_id"]]
    assert call(store, "list_sessions", limit=1)["left_out"] == 1


def test_it_keeps_to_its_project(store):
    [theirs] = call(store, "search", BLOG, query="walnut")["lessons"]
    assert call(store, "search", query="walnut")["lessons"] == call(store, "recall", query="walnut")["lessons"] == []
    assert "There is no lesson" in call(store, "why", id=theirs["learning_id"])
    assert call(store, "find_session_findings", learning=theirs["learning_id"])["findings"] == []
    assert f"keeps to {PROJECT}" in call(store, "list_sessions", project=BLOG)
    store.harvest("promote", theirs["learning_id"], "--user")
    shared = call(store, "why", id=theirs["learning_id"])
    assert (shared["findings"], shared["in_other_projects"]) == ([], 1) and BLOG not in str(shared)


def test_sessions_are_searched_and_read_inside_the_project_only(store):
    [hit] = call(store, "search_sessions", query="where was that date picker, or walnut?")["sessions"]
    read = call(store, "read_session", session_id=hit["session_id"], turn_id=hit["turn_id"], after=1)
    assert [(turn["speaker"], turn["tool"]) for turn in read["turns"]] == [("human", None), ("assistant", "Edit")]
    assert (hit["snippet"], read["later"], next(iter(read))) == ("Add a date picker", 2, "source")
    assert call(store, "search_sessions", query="picker", until=str(days_ago(4).date()))["sessions"] == []
    for elsewhere in (BLOG, str(store.user_home)):
        assert call(store, "search_sessions", elsewhere, query="picker")["sessions"] == []
        assert "There is no session" in call(store, "read_session", elsewhere, session_id=hit["session_id"])


@pytest.mark.parametrize("setting", ["SESSIONS", "PROJECTS"])
def test_no_tool_shows_a_session_that_is_kept_from_models(store, monkeypatch, setting):
    [hit] = call(store, "search_sessions", query="picker")["sessions"]
    [lesson] = store.column(f"select distinct learning_id from candidates where text = '{PNPM}'")
    session = hit["session_id"]
    asked = {"list_sessions": {}, "why": {"id": lesson}, "find_session_findings": {"learning": lesson}}
    assert all(session in str(call(store, tool, **arguments)) for tool, arguments in asked.items())
    monkeypatch.setenv(f"HARVEST_MODELS_SKIP_{setting}", json.dumps([session if setting == "SESSIONS" else PROJECT]))
    for answer in (call(store, tool, **arguments) for tool, arguments in asked.items()):
        assert answer["left_out"] and session not in str(answer)
    assert call(store, "search_sessions", query="picker")["sessions"] == []
    assert "keeps this from models" in call(store, "read_session", session_id=session)


def test_a_read_turn_says_what_the_person_did(store):
    [older] = store.column("select session_id from turns where text = 'What time is it?'")
    turns = call(store, "read_session", session_id=older)["turns"]
    assert [(turn["text"], turn["action"]) for turn in turns if turn["action"]] == [("/model sonnet", "command")]


def test_reading_imports_nothing_from_the_projects_python_path(store, tmp_path, monkeypatch):
    (tmp_path / "click.py").write_text("raise SystemExit('imported from the project')")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    refusal = call(store, "answer_packet", packet="no-such-packet", rules=[])
    assert "no-such-packet" in refusal and "imported from the project" not in refusal


def test_the_nearest_lessons_come_only_on_request(store):
    assert call(store, "search", query="pnpm workspaces")["lessons"] == []
    near = call(store, "search", query="pnpm workspaces", nearest=True)
    assert near["nearest"] and "pnpm" in near["lessons"][0]["text"]


def test_an_untracked_folder_gets_the_users_lessons_only(store):
    seed(store.home, None, "Sign every commit.")
    store.harvest("untrack", BLOG)
    seed(store.home, BLOG, "Sign every post.")
    assert [lesson["text"] for lesson in call(store, "recall", BLOG, query="sign")["lessons"]] == ["Sign every commit."]
    assert call(store, "list_sessions", BLOG)["sessions"] == call(store, "search", BLOG, query="pnpm")["lessons"] == []
    assert "is not tracked" in call(store, "propose_lesson", BLOG, text="Sign nothing.")


def test_a_proposal_waits_for_review(store):
    proposal = call(store, "propose_lesson", text="Always vendor the fonts.")
    assert proposal["status"] == "pending" and call(store, "recall", query="fonts")["lessons"] == []
    assert proposal["learning_id"] in store.column("select learning_id from review_queue")


def test_what_was_delivered_is_recorded_and_never_mined(store):
    event = json.dumps({"session_id": "echo", "cwd": PROJECT})
    context = json.loads(store.harvest("hook", "session-start", input=event).stdout)["hookSpecificOutput"]
    text, answer = context["additionalContext"], call(store, "recall", query="pnpm")
    assert "pnpm" in text and "pnpm" in str(answer)
    echo = Session("echo").record("attachment", "", attachment={"type": "hook_additional_context", "content": [text]})
    echo.says(f"What does this mean?\n{text}").calls("mcp__harvest__recall", {}, json.dumps(answer, indent=2))
    store.save(echo.runs("cat AGENTS.md", f"# Orchard\n{text}\nMine"))
    store.harvest("run")
    turns = store.column(f"select text from turns where session_id = '{echo.id}'")
    assert sum(PLACEHOLDER in turn for turn in turns) == 4 and "pnpm" not in str(turns)
    assert store.column("select sessions from learnings where text like '%pnpm%'") == [1]
    assert set(store.column("select channel from deliveries")) == {"mcp", "session-start"}
