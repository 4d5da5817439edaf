"""The keyless provider, from sessions and documents to briefs, and what becomes of them. The tests share a story."""

import json
from datetime import date

import pytest

from harvest_assets.deliver.mcp.tools import Tools
from harvest_assets.store.ledger import open_ledger
from harvest_tests.support.research import one_pass
from harvest_tests.support.sessions import Session, days_ago

DEFINITION = "A frost gate is a check that holds a release back until `orchard-probe` and `bloom-report` agree."
VERSION = "The frost gate requires Postgres 14 on every machine that runs a release."
VAGUE = "Somebody in the canteen mentioned frost gates over a rather long lunch."
DOCUMENTED = "Each frost gate stores its verdict in `verdicts.db`, and deletes it after 30 days."
SECRET = "ghp_" + "a1B2c3D4e5F6g7H8i9J0k1L2m3N4o5P6q7R8"


@pytest.fixture(scope="module")
def story(shared_box):
    box, project = shared_box, shared_box.user_home / "orchard"
    guide = f"# Gates\r\n\r\n{DOCUMENTED}\r\n\r\nThe frost gate signs each report with the token {SECRET} when it runs."
    box.put("orchard/docs/gates.md", guide.encode("utf-16"))
    box.put("orchard/node_modules/x/README.md", "A frost gate is a thing of some other package entirely.")
    box.put("orchard/private/notes.md", "A frost gate is a matter that the user keeps from Harvest.")
    box.put("orchard/huge.md", "A frost gate is a thing in a very large file.\n" * 30_000)
    passing = "Give me an absolute path."
    explained = (
        Session("explained", str(project))
        .says(f"What is the frost gate? {passing}")
        .replies(
            f"Let me check the frost gate code first of all.\n\n**{DEFINITION}**\n\n```\nThe frost gate is a stub.\n```"
        )
        .runs("cat x", "The frost gate is a line of tool output that is long enough.")
    )
    versioned = Session("versioned", str(project)).says(f"Look at the frost gate. {passing}").replies(VERSION)
    vague = Session("vague", str(project), days_ago(900)).says(f"Is the frost gate up? {passing}").replies(VAGUE)
    box.ingest(explained, versioned, vague)
    box.harvest("untrack", project / "private")
    box.suggested = box.json("research", "suggest")
    box.harvest("config", "set", "research.entities_per_brief", 1)
    box.harvest("research", "add", "verdicts.db", "--priority", -1)
    box.harvest("research", "add", "frost gate", "--destination", "Notes/Release")
    box.project, box.explained = project, explained
    return box


def statements(box):
    query = "select text, change from brief_statements join briefs using (brief_id) where term = 'frost gate'"
    return {row["text"]: row["change"] for row in box.sql(query)}


def again(box):
    box.harvest("research", "add", "frost gate", "--again")
    return one_pass(box)


def test_a_topic_of_three_sessions_is_suggested_until_it_is_queued(story):
    assert [(row["term"], row["sessions"]) for row in story.suggested] == [("frost gate", 3)]
    assert story.json("research", "suggest") == []


def test_a_dry_run_finds_what_a_run_does_and_stores_nothing(story):
    def ledger_dump():
        with open_ledger(story.home) as ledger:
            return list(ledger.iterdump())

    before = ledger_dump()
    (rehearsed,) = story.json("research", "run", "--dry-run", "--limit", 1)
    assert ledger_dump() == before

    (report,) = story.json("research", "run", "--limit", 1)
    assert report["counts"] == rehearsed["counts"]
    assert [b["brief_id"] for b in report["briefs"]] == [b["brief_id"] for b in rehearsed["briefs"]] != []
    assert report["counts"]["documents over 1 MB"] == 1
    assert report["interval_days"] == 3.5


def test_the_briefs_explain_the_term_and_cite_each_statement(story):
    shown = story.json("research", "show", "Frost Gate")
    assert shown["summary"] == DEFINITION
    cited = {said["text"]: said["citation"] for brief in shown["briefs"] for said in brief["statements"]}
    (redacted,) = (text for text in cited if "[REDACTED:" in text)
    assert cited.keys() == {DEFINITION, VERSION, VAGUE, DOCUMENTED, redacted}
    assert cited[DOCUMENTED] == f"{story.project}/docs/gates.md:3"
    assert cited[DEFINITION] == f"{story.user_home / story.explained.path}:2"
    assert story.files_holding(SECRET) == []
    assert all(brief["new_events"] == brief["potential_consequences"] == [] for brief in shown["briefs"])
    text = story.harvest("research", "show", "frost gate").stdout
    assert all(name in text for name in ("relevance", "novelty", "source credibility", "specificity", "recency"))


def test_unknown_entities_are_queued_up_to_the_limit(story):
    (brief,) = story.sql(f"from briefs where source = '{story.explained.id}'")
    assert (brief["connections"], brief["entities_left_out"]) == (["orchard-probe"], 1)
    (child,) = story.sql("from research_targets where term = 'orchard-probe'")
    assert (child["depth"], child["parent_target_id"], child["private"]) == (1, brief["target_id"], True)
    linked = story.column(f"select dst_id from edges where relation = 'links_to' and src_id = '{brief['brief_id']}'")
    assert linked == [child["target_id"]]


def test_a_known_entity_is_linked_and_not_queued_again(story):
    assert story.column("select connections from briefs where source_kind = 'document'") == [["verdicts.db"]]
    assert story.column("select depth from research_targets where term = 'verdicts.db'") == [0]


def test_a_weak_brief_waits_for_a_verdict(story):
    no_definition, brief = story.json("research", "quarantine")
    assert (no_definition["main_takeaways"], brief["main_takeaways"]) == ([VERSION], [VAGUE])
    assert 3 <= brief["score"] < 6 <= no_definition["score"]
    for verdict, status in (("approve", "ingested"), ("discard", "discarded")):
        story.harvest("research", verdict, brief["brief_id"])
        assert story.column(f"select status from briefs where brief_id = '{brief['brief_id']}'") == [status]


def test_a_second_pass_stores_nothing_and_waits_longer(story):
    before = statements(story)
    report = again(story)
    assert (report["briefs"], report["interval_days"]) == ([], 5.25)
    assert statements(story) == before


def test_a_changed_version_is_kept_and_a_rewording_is_not(story):
    before, changed = statements(story), VERSION.replace("14", "16")
    reworded = VERSION.replace("every machine", "each machine")
    story.ingest(Session("later", str(story.project), days_ago(0, 0)).says("Go on.").replies(f"{reworded} {changed}"))
    assert again(story)["counts"]["redundant statements"] == 1
    assert statements(story) == before | {changed: "contradicts"}


def test_ingested_briefs_are_in_the_digest_and_are_no_lessons(story):
    digest = story.harvest("digest", "--date", date.today()).stdout  # noqa: DTZ011
    assert f"{DEFINITION} (from session {story.explained.id[:8]}, claude" in digest
    assert "canteen" not in digest
    assert "frost" not in json.dumps(story.json("recall", "frost gate", "--project", story.project))


def test_ingested_briefs_are_searchable_within_their_project(story):
    def over_mcp(folder, query):
        return [brief.executive_summary for brief in Tools(story.home, str(folder)).search(query).briefs]

    assert [(row["kind"], row["text"]) for row in story.json("search", "FROST", "agree")] == [("brief", DEFINITION)]
    assert f"from session {story.explained.id[:8]}" in story.harvest("search", "frost", "agree").stdout
    assert over_mcp(story.project, "frost agree") == [DEFINITION]
    assert over_mcp(story.user_home / "other", "frost") == over_mcp(story.project, "canteen") == []


def test_the_vault_has_the_term_in_its_folder_and_is_no_source_itself(story):
    vault = story.project / "vault"
    story.harvest("export", "vault", vault)
    (page,) = (vault / "Notes/Release").glob("frost-gate-*.md")
    assert all(text in page.read_text() for text in (DEFINITION, "Reference material", "gates.md:3"))
    assert "canteen" not in page.read_text()
    assert page.name in (vault / "_harvest.md").read_text()
    assert again(story)["counts"] == {"documents over 1 MB": 1}


def test_forgetting_purges_briefs_and_the_terms_that_they_queued(story):
    assert story.files_holding("orchard-probe")
    story.harvest("forget", "--session", story.explained.id, "--yes")
    assert story.files_holding("orchard-probe") == []
    assert VERSION in statements(story)
    (page,) = (story.project / "vault/Notes/Release").iterdir()
    assert "orchard-probe" not in page.read_text()

    story.harvest("research", "add", "thaw window", "--project", story.project)
    story.harvest("forget", "--project", story.project, "--yes")
    assert story.files_holding("stores its verdict") == story.files_holding("thaw window") == []
    assert story.sql("select term, briefs, summary from research_targets where priority = 0") == [
        {"term": "frost gate", "briefs": 0, "summary": None}
    ]
