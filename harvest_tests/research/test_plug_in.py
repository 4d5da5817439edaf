"""A research provider from another package, found by its entry point."""

import pytest

from harvest_assets.research.protocol import provider_named
from harvest_tests.support.research import one_pass

SECRET = "ghp_" + "a1B2c3D4e5F6g7H8i9J0k1L2m3N4o5P6q7R8"
MODULE = f"""
from datetime import datetime
from harvest_assets.research.protocol import Findings, Source, Statement

class Wiki:
    remote = False

    def research(self, home, inquiry):
        text = f"A {{inquiry.term}} is a check that holds a release back, and signs in with {SECRET}."
        return Findings([Statement(text, Source("wiki", "Gates"), "Gates#1", 9, date=datetime(2026, 3, 2, 12))])

class Offline(Wiki):
    def research(self, home, inquiry):
        raise ConnectionError("no route")
"""


@pytest.fixture
def installed(box, monkeypatch):
    box.put("site/team_wiki.py", MODULE)
    box.put("site/team_wiki-1.dist-info/METADATA", "Name: team-wiki\nVersion: 1\n")
    entries = "[harvest.research_providers]\nwiki = team_wiki:Wiki\noffline = team_wiki:Offline\n"
    box.put("site/team_wiki-1.dist-info/entry_points.txt", entries)
    monkeypatch.syspath_prepend(box.user_home / "site")
    yield
    provider_named.cache_clear()


def test_a_plug_ins_statements_are_redacted_and_kept_though_another_fails(box, installed):
    assert "offline, web, wiki" in box.harvest("config", "set", "research.providers", "wikki", exit_code=1).stderr
    box.harvest("config", "set", "research.providers", '["offline", "wiki"]')
    box.harvest("research", "add", "frost gate")

    report = one_pass(box)

    assert (report["status"], report["problem"]) == ("pending", "offline: it failed (ConnectionError: no route)")
    (brief,) = box.json("research", "show", "frost gate")["briefs"]
    assert (brief["provider"], brief["source_kind"], brief["source_date"][:7]) == ("wiki", "wiki", "2026-03")
    assert brief["executive_summary"].startswith("A frost gate is a check") and box.files_holding(SECRET) == []
