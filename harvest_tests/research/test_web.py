"""The web provider, through the real SDK against a loopback server."""

import json

import pytest

from harvest_assets.store.ledger import open_ledger
from harvest_tests.support.messages_server import MessagesServer, error, message, user_text
from harvest_tests.support.packets import rule
from harvest_tests.support.research import one_pass
from harvest_tests.support.sessions import Session

DOCS, BLOG = "https://docs.orchard.example/gates", "https://blog.example/cake"
DEFINITION = "A frost gate is a check in Orchard Deploy that holds a release until `probe run` passes 3 times."
BODY = "the fetched body of the page"
NOTES = {
    "executive_summary": "It holds releases back.",
    "new_events": ["Three passes are now needed."],
    "potential_consequences": ["Releases take longer."],
    "entities": ["Orchard Deploy", "Something Invented"],
}


def searched(content):
    return [
        {"type": "server_tool_use", "id": "srvtoolu_1", "name": "web_search", "input": {"query": "frost gate"}},
        {"type": "web_search_tool_result", "tool_use_id": "srvtoolu_1", "content": content},
    ]


def cited(text, url):
    place = {"type": "web_search_result_location", "url": url, "title": "Gates", "encrypted_index": "x"}
    return {"type": "text", "text": text, "citations": [place | {"cited_text": BODY}]}


def answer(request, definition=DEFINITION):
    if "tools" not in request:
        return NOTES
    pages = [
        {"type": "web_search_result", "url": url, "title": "Gates", "encrypted_content": BODY, "page_age": age}
        for url, age in ((DOCS, "April 30, 2025"), (BLOG, "May 1, 2011"))
    ]
    blocks = [
        {"type": "text", "text": "I'll search for that."},
        *searched(pages),
        cited(definition, DOCS),
        cited("Lemon cake tastes rather nice on a warm afternoon.", BLOG),
        cited("A frost gate is a link that a page must not get.", "javascript:alert(1)"),
    ]
    return message(blocks, server_tool_use={"web_search_requests": 1, "web_fetch_requests": 0})


@pytest.fixture
def server(box, monkeypatch):
    with MessagesServer(monkeypatch) as server:
        server.answer = answer
        yield server


def switch_on(box, server):
    server.choose(box)
    box.harvest("config", "set", "research.providers", '["archive", "web"]')


def test_only_the_term_is_sent_and_only_cited_sentences_are_kept(box, server):
    box.ingest(Session("own").says("Explain.").replies("A frost gate is a check that runs `walnut-probe` on a merge."))
    server.choose(box)
    box.harvest("research", "add", "frost gate", "--domain", "releases")
    one_pass(box)
    switch_on(box, server)
    box.harvest("research", "add", "frost gate", "--again")
    box.harvest("research", "run", "--dry-run")
    assert server.requests == []

    report, from_transcript = box.json("research", "run")
    assert from_transcript["term"] == "walnut-probe"
    assert [user_text(request) for request in server.requests if "tools" in request] == ["frost gate (in releases)"]
    assert "walnut" not in json.dumps(server.requests)
    assert (report["counts"]["briefs discarded"], report["counts"]["web sentences that cite no page"]) == (1, 2)
    (brief,) = box.sql("from briefs where provider = 'web'")
    assert (brief["url"], brief["author"], brief["source_date"][:10]) == (DOCS, "docs.orchard.example", "2025-04-30")
    assert (brief["status"], brief["main_takeaways"]) == ("ingested", [DEFINITION])
    assert {name: brief[name] for name in NOTES} == NOTES | {"entities": ["Orchard Deploy"]}
    assert box.files_holding(BODY) == box.files_holding("Lemon cake") == []
    assert box.column("select tokens_spent from research_targets where depth = 0") == [2200]
    assert box.column("select sum(web_searches) from spend where purpose = 'research'") == [1]

    def again(definition):
        server.answer = lambda request: answer(request, definition)
        box.harvest("research", "add", "frost gate", "--again")
        return [said["text"] for brief in one_pass(box)["briefs"] for said in brief["statements"]]

    assert again("Nothing ships past a frost gate before its probe has succeeded on three occasions.") == []
    assert again(changed := DEFINITION.replace("3", "5")) == [changed]


def test_an_open_question_that_a_model_found_is_suggested(box, server):
    asked = "Why does the nightly build time out on a cold cache?"
    server.answer = lambda request: {"rules": rule(user_text(request), asked, asked, kind="question")}
    server.choose(box)
    box.ingest(Session("open").says(f"No, leave that for now. {asked}").replies("I could not find out."))
    assert [(row["term"], row["kind"]) for row in box.json("research", "suggest")] == [(asked, "question")]


def test_a_target_waits_out_the_budget_and_faults_and_nothing_is_queued_past_depth_three(box, server):
    switch_on(box, server)
    box.harvest("research", "add", "frost gate")
    box.harvest("config", "set", "budget.daily_usd", 0)
    assert "budget.daily_usd" in one_pass(box)["problem"]
    assert server.requests == []

    box.harvest("config", "set", "budget.daily_usd", 10)
    failed_search = message(searched({"type": "web_search_tool_result_error", "error_code": "unavailable"}))
    server.script = [error(529), failed_search]
    report = one_pass(box)
    assert (report["status"], report["problem"]) == ("pending", "web: the web search failed (unavailable)")

    with open_ledger(box.home) as ledger:
        ledger.execute("UPDATE research_targets SET depth = 3")
    report = one_pass(box)
    assert (report["status"], report["counts"]["entities left out"]) == ("known", 1)
    assert box.column("select term from research_targets") == ["frost gate"]
