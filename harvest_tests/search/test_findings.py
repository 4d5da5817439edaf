"""Findings lead to the files that they are about, and those left open can be listed."""

import json

import pytest

from harvest_assets.deliver.mcp.tools import Tools
from harvest_tests.support.sessions import PROJECT, Session

BLOG = "/home/ada/blog"
REFUSAL = "The user doesn't want to proceed with this tool use. To tell you how to proceed, the user said:\n"
ABOUT = {
    "src/Cart.tsx": "From now on, never import the database client in cart.tsx.",
    "src/PricePanel.tsx": "From now on, always round amounts before they reach PricePanel.",
    "gen/schema.ts": "From now on, never edit gen/schema.ts by hand.",
    "api/index.ts": "From now on, always sort the exports of api/index.ts by name.",
    "tailwind.config.js": "From now on, never add colours to tailwind.config.js.",
}
REFUSED = "From now on, never use default exports in this repo."
TODO = "We still have to move the invoices off the old queue some day."


@pytest.fixture(scope="module")
def store(shared_box):
    session = Session("files").says("Tidy the shop.")
    for path in ("src/Cart.tsx", "src/PricePanel.tsx", "src/app.ts", "api/index.ts", "src/index.ts"):
        session.calls("Edit", {"file_path": f"{PROJECT}/{path}"})
    for rule in (*ABOUT.values(), "From now on, always use pnpm for the app, never npm.", TODO):
        session.replies("Done.").says(rule)
    session.calls("Edit", {"file_path": f"{PROJECT}/src/menu.ts"}, REFUSAL + REFUSED, failed=True)
    shared_box.ingest(session, Session("blog", BLOG).says("From now on, never edit gen/schema.ts on Fridays."))
    return shared_box


def findings(store, folder=PROJECT, **wanted):
    return [finding.text for finding in Tools(store.home, folder).find_session_findings(**wanted).findings]


@pytest.mark.parametrize(("file", "said"), [*ABOUT.items(), ("src/menu.ts", REFUSED)])
def test_a_file_has_the_findings_about_it_and_no_others(store, file, said):
    for spelling in (file, f"{PROJECT}/{file}"):
        [text] = findings(store, file=spelling)
        assert said.removeprefix("From now on, ").rstrip(".") in text.replace("Never", "never").replace("Alw", "alw")


@pytest.mark.parametrize("file", ["src/app.ts", "src/index.ts", "art.tsx", "config.js", "a (b.c"])
def test_a_file_that_was_only_edited_or_is_only_alike_has_none(store, file):
    assert findings(store, file=file) == []


def test_a_sighting_of_any_extractor_is_linked(store):
    linked = "select extractor from candidates join edges on src_id = candidate_id where dst_id like '%/Cart.tsx'"
    assert sorted(store.column(linked)) == sorted(
        store.column("select extractor from candidates where text ilike '%cart.tsx%'")
    )


def test_what_was_left_open_is_listed_within_its_project(store):
    assert "None is open" in store.harvest("lessons", "--kind", "open").stdout
    packet = store.json("read", "--project", PROJECT)
    [line] = [line for line in packet["lines"] if "invoices" in line["text"]]
    rules = [{"text": "Move the invoices off the old queue.", "kind": "todo", "lines": [line["id"]]}]
    store.harvest("read", "--answer", "-", input=json.dumps({"packet": packet["packet"], "rules": rules}))

    [todo] = store.json("lessons", "--kind", "todo")
    assert (todo["text"], todo["turn_id"]) == (rules[0]["text"], line["turn_id"])
    assert f"--turn {line['turn_id']}" in store.harvest("lessons", "--kind", "open").stdout
    assert (
        store.json("lessons", "--kind", "question") == store.json("lessons", "--kind", "open", "--project", BLOG) == []
    )
    assert findings(store) == findings(store, kinds=["todo"]) == [todo["text"]]
    assert findings(store, BLOG) == findings(store, kinds=["hypothesis"]) == []
