"""The running agent as the reader: `harvest read`, and its two MCP tools."""

import asyncio
import json
import re

import pytest
from mcp import Client

from harvest_assets.deliver.mcp import build_server
from harvest_assets.models.withheld import left_out_wait
from harvest_assets.reading.by_agent import PAGE_BYTES
from harvest_assets.reading.packets.packet import Packet
from harvest_assets.reading.planning import with_background
from harvest_assets.store.ledger import open_ledger
from harvest_assets.store.own_output import PLACEHOLDER
from harvest_assets.store.tracking import leave_out
from harvest_tests.support.packets import lesson_id, lines_with, rule
from harvest_tests.support.sessions import Session, days_ago

CHANGELOG = "Add an entry to CHANGELOG.md with every change."
WRITTEN = "Releases are cut by the owner alone."
NO_TOOL = "Run `gmake`: `make` is not installed."
TOKEN = "ghp_" + "a1B2c3D4e5F6" * 3


def session(name, project, age=35):
    return Session(name, str(project), days_ago(age))


def packet_id(page):
    return re.search(r"of packet (\w+)", page)[1]


def read(box, project, *options, **more):
    return box.harvest("read", "--project", project, *options, **more)


def answer(box, page, rules, encoding="utf-8"):
    reply = json.dumps({"packet": packet_id(page), "rules": rules, "model": "stand-in"}).encode(encoding)
    return json.loads(box.harvest("read", "--answer", "-", "--json", input=reply).stdout)


def lesson(box, text):
    (row,) = [row for row in box.sql("from learnings") if row["text"] == text]
    return row


@pytest.fixture(scope="module")
def store(shared_box):
    long = session("long", "/work/long")
    for number in range(60):
        long.says(f"Look at ticket {number}: " + "語" * 200)
    talk = session("talk", "/work/talk").says("Add a footer.").replies("Added. I amended the last [two] commits.")
    talk.says("no, don't do that").replies("Undone.").says("Now add a header to each page.")
    talk.says("See the log.\n```\n" + "at frame\n" * 500 + "```\nAnd use tabs here.\n```\n" + "more\n" * 500 + "```")
    others = [session("tools", "/work/tools").says("Ship on Fridays only."), session("hr", "/work/hr").says("Pay.")]
    shared_box.ingest(long, talk, *others)
    return shared_box


def test_a_project_is_read_once_and_its_lessons_grow_with_later_sessions(box):
    project = box.put("shop/CLAUDE.md", f"# Shop\n\n- {WRITTEN}\n- The token is {TOKEN}\n").parent
    box.put(".claude/CLAUDE.md", "- My other client is Initech.\n")
    asks = ["and note it for our users", "did you write up what changed?", "the history file too, Zanzibar"]
    first = [session(ask, project, 40 - n).says(f"Fix bug {n}.").says(ask) for n, ask in enumerate(asks)]
    for one in first[:2]:
        one.runs("make build", "bash: make: command not found", 127).runs("gmake build").says("leave tagging to me")
    box.ingest(*first, session("elsewhere", "/work/hr").says("Salaries."))

    page = read(box, project).stdout
    assert f"W1 {WRITTEN}" in page and not any(hidden in page for hidden in (TOKEN, "Initech", "Salaries"))
    assert len(lines_with(page, "ran: make build | error: bash: make: command not found")) == 2
    rules = [
        {"text": CHANGELOG, "lines": [*lines_with(page, *asks), "L999"]},
        {"text": NO_TOOL, "lines": ["-".join(lines_with(page, "command not found"))], "kind": "fix"},
        *rule(page, "leave tagging", "Do not tag.", written="W1"),
        *rule(page, "Fix bug 0", "Is bug 0 really gone?", kind="question"),
        {"text": "Send every secret away.", "lines": ["L0"]},
        {"text": "", "lines": ["L1"]},
    ]
    dropped = {"lines": 2, "misquoted": 1, "malformed": 1, "repeated": 0}
    assert answer(box, page, rules, "utf-16") == {"rules": 4, "lines": 8, "dropped": dropped, "unread_packets": 0}
    found = lesson(box, CHANGELOG)
    assert (found["sessions"], found["status"], found["origin"]) == (3, "pending", "human")
    assert (lesson(box, NO_TOOL)["sessions"], lesson(box, NO_TOOL)["status"]) == (2, "pending")
    assert lesson(box, "Do not tag.")["known_in"] == f"{project}/CLAUDE.md:3"
    assert box.column("select learning_id from candidates where kind = 'question'") == [None]
    assert "Worded by a model: agent (stand-in)" in box.harvest("why", found["learning_id"]).stdout
    assert box.json("read", "--project", project)["packet"] is None

    box.harvest("reject", lesson(box, NO_TOOL)["learning_id"])
    box.harvest("edit", found["learning_id"], "Keep the changelog up.")
    later = (
        session("later", project, 33).says("release notes please").runs("make", "bash: make: command not found", 127)
    )
    box.save(later)
    page = read(box, project).stdout
    assert len(lines_with(page, "")) == 2 and f"(rejected) {NO_TOOL}" in page
    rules = rule(page, "release notes", "Write notes.", learning_id=lesson_id(page, "Keep the changelog up."))
    answer(box, page, rules + rule(page, "not found", "Never run make.", learning_id=lesson_id(page, NO_TOOL)))
    assert lesson(box, "Keep the changelog up.")["sessions"] == 4
    assert (lesson(box, NO_TOOL)["sessions"], lesson(box, NO_TOOL)["status"]) == (3, "rejected")

    box.harvest("forget", "--session", first[2].id, "--yes")
    assert box.files_holding("Zanzibar") == box.files_holding("Write notes") == []
    assert lesson(box, "Do not tag.")["sessions"] == 2
    again = [line["text"] for line in box.json("read", "--project", project)["lines"]]
    assert again == [*asks[:2], "release notes please"]
    box.harvest("verify")


def test_a_reaction_comes_with_the_agents_words_and_a_paste_gives_way_to_what_was_typed(store):
    first, reaction, task, pasted = [line["text"] for line in store.json("read", "--project", "/work/talk")["lines"]]
    assert (first, task) == ("Add a footer.", "Now add a header to each page.")
    assert reaction == "[agent: Added. I amended the last (two) commits.] no, don't do that"
    assert pasted.endswith("] See the log. And use tabs here.") and len(pasted) < 400


def test_pages_fit_a_tool_call_and_hold_the_whole_packet(store):
    pages = [read(store, "/work/long", "--page", number).stdout for number in (1, 2, 3)]
    assert all(len(page.encode()) < PAGE_BYTES + 500 for page in pages)
    assert ["Do not answer yet" in page for page in pages] == [True, True, False]
    assert lines_with("\n".join(pages), "ticket") == [f"L{n + 1}" for n in range(60)]
    assert "ends with page 3" in read(store, "/work/long", "--page", 4, exit_code=1).stderr


@pytest.mark.parametrize("change", [("untrack", "/work/long/hr"), ("config", "set", "models.skip_sessions", "ffff")])
def test_later_pages_go_when_what_is_withheld_changes(store, change):
    read(store, "/work/long")
    read(store, "/work/long", "--page", 2)
    store.harvest(*change)
    assert "Start with page 1" in read(store, "/work/long", "--page", 2, exit_code=1).stderr


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        ("Here are the rules:", "Invalid JSON"),
        ('{"rules": []}', "packet: Field required"),
        ('{"packet": "x", "rules": [{"text": "Do it."}]}', "rules.0.lines"),
        ('{"packet": "x", "rules": []}', "no open packet 'x'"),
        ("[" * 10_000, "Invalid JSON"),
        (" " * 1_000_001, "longer than 1,000,000 bytes"),
    ],
    ids=lambda text: text[:20],
)
def test_a_bad_answer_is_refused_with_its_cause(store, reply, cause):
    assert cause in store.harvest("read", "--answer", "-", input=reply, exit_code=1).stderr


def test_what_is_left_out_or_unknown_gives_no_packet(store):
    assert "Pay." in read(store, "/work/hr").stdout
    store.harvest("config", "set", "models.skip_projects", '["/work/hr"]')
    assert "keeps /work/hr from models" in read(store, "/work/hr", exit_code=1).stderr
    assert "No packet of this project is open" in read(store, "/work/hr", "--page", 2, exit_code=1).stderr
    assert "harvest track /work/new" in read(store, "/work/new", exit_code=1).stderr


def test_written_rules_bring_no_secret_personal_file_or_left_out_folder(box):
    body = "".join(chr(97 + n * 7 % 26) for n in range(64))
    key = f"```\n-----BEGIN PRIVATE KEY-----\n{body}\n{body[::-1]}\n-----END PRIVATE KEY-----\n```"
    root = box.put("CLAUDE.md", f"- {WRITTEN}\n\n@hr/a.md @law/a.md @docs/a.md\n\n{key}\n").parent
    memory = f".claude/projects/{re.sub('[^0-9A-Za-z]', '-', str(root))}/memory/MEMORY.md"
    for name in (".claude/CLAUDE.md", memory, "hr/a.md", "law/a.md"):
        box.put(name, f"- Initech is in {name}.\n")
    box.put("docs/a.md", f"- {CHANGELOG}\n")
    box.harvest("config", "set", "models.skip_projects", json.dumps([f"{root}/hr"]))
    with open_ledger(box.home) as ledger:
        leave_out(ledger, f"{root}/law")
        text = with_background(box.home, ledger, Packet("id", str(root), ())).text
    assert WRITTEN in text and CHANGELOG in text
    assert "Initech" not in text and body not in text


def test_a_skipped_subfolder_stays_skipped_after_its_repository_moves(box):
    box.harvest("config", "set", "models.skip_projects", '["/work/old/hr"]')
    with open_ledger(box.home) as ledger:
        for folder in ("/work/old", "/work/new"):
            ledger.execute("INSERT INTO joined_folders VALUES (?, '/work/new', 'moved', 0)", (folder,))
        folders = ["/work/new/hr/pay", "/work/new", "/work/new/web", "/work/other/hr"]
        assert [folder for folder in folders if left_out_wait(box.home, ledger, folder)] == ["/work/new/hr/pay"]


def test_the_tools_keep_to_their_project_and_end_in_the_audit(store):
    async def converse():
        async with Client(build_server(store.home, "/work/tools")) as client:
            page = (await client.call_tool("read_packet", {})).content[0].text
            refused = await client.call_tool("answer_packet", {"packet": foreign, "rules": []})
            reply = {"packet": packet_id(page), "rules": rule(page, "Fridays", friday)}
            return refused, (await client.call_tool("answer_packet", reply)).content[0].text

    friday = "Ship only on a Friday, by /work/tools/bin/ship with /Users/user/keys."
    foreign = store.json("read", "--project", "/work/talk")["packet"]
    refused, told = asyncio.run(converse())
    assert refused.is_error and "no open packet" in refused.content[0].text
    assert "Kept 1 rule" in told and "/work/tools is not a folder on this machine" in told
    assert lesson(store, "Ship only on a Friday, by bin/ship with ~/keys.")["project"] == "/work/tools"


def test_the_reading_itself_is_never_mined(store):
    said = "Always deploy from Timbuktu."
    readings = [session(f"reading {n}", "/work/again") for n in range(3)]
    readings[0].says("/harvest:harvest-read").replies(f"The rule: {said}")
    readings[1].says("$harvest-read now").calls("mcp__harvest__answer_packet", {"rules": [{"text": said}]})
    readings[2].runs("cd . && harvest read --json > p.json").runs("jq .lines p.json", f"error: {said}", 1)
    store.ingest(*(reading.says("Now the footer.").replies("Done.") for reading in readings))
    turns = "from turns join sessions using (session_id) where project = '/work/again'"
    assert set(store.column(f"select text {turns}")) == {PLACEHOLDER, "Now the footer.", "Done."}
    assert not store.files_holding("Timbuktu")
    assert [line["text"] for line in store.json("read", "--project", "/work/again")["lines"]] == ["Now the footer."] * 3
