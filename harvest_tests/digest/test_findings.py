"""What trajectory mining finds and leaves out. Each scenario has a day of its own in one store."""

import json
import re
from datetime import UTC, date, datetime, timedelta
from pathlib import Path

import pytest
from markdown_it import MarkdownIt

from harvest_assets.digest.files import BACKFILLED
from harvest_assets.digest.kinds import KINDS
from harvest_assets.digest.library import list_days
from harvest_assets.extract import error_kinds
from harvest_assets.store.ledger import open_ledger
from harvest_assets.web.pages import reports
from harvest_tests.support.sessions import PROJECT, Session

TROUBLE, ORDINARY, FRIDAY, MONDAY, DRIFT = "2026-03-02", "2026-03-11", "2026-03-20", "2026-03-23", "2026-04-01"
STUCK, GROVE = "2026-04-10", "/home/ada/grove"
HOSTILE = "error: <img src=x> ![a](http://x.test) !`touch pwned` $ARGUMENTS $0 \x1b[2J ```!"


def session(name, day):
    return Session(f"{name} {day}", start=datetime.fromisoformat(day).replace(hour=10, tzinfo=UTC)).says("Go on.")


def taking(seconds, work, command):
    work.runs(command)
    work.start += timedelta(seconds=seconds)
    called = datetime.fromisoformat(work.records[-2]["timestamp"])
    work.records[-1]["timestamp"] = (called + timedelta(seconds=seconds)).isoformat()


def trouble():
    for n in range(3):
        work = session(f"module {n}", TROUBLE)
        work.runs(f"pytest t{n}.py", f"t{n}.py:{n}: ModuleNotFoundError: No module named 'orchard'", 1)
        work.runs(f"uv run pytest t{n}.py", "4 passed")
        yield work.runs("make clean && make proto && ./scripts/seed.sh --fresh")
    work = session("mixed", TROUBLE).runs("jq . a.json", "zsh:1: command not found: jq", 127)
    for n in range(2):
        work.runs(f"gh pr view {n}", "HTTP 401: Bad credentials", 1)
        work.runs(f"./sync.sh {n}", f"error: lock /tmp/run-{n}/a.lock is held by pid 4{n}7 ('job {n}')", 1)
        work.runs(f"python report.py {n}", f"Traceback (most recent call last):\n  File 'r.py'\nKeyError: 'k{n}'", 1)
        work.runs(f"./quiet.sh {n}", "", 3).runs(f"./evil.sh {n}", HOSTILE, 1)
        work.record("user", "This session is being continued from a previous conversation.", isCompactSummary=True)
    for _ in range(3):
        work.runs("cargo test", "test a ... FAILED", 101)
    for seconds in (100, 110, 120):
        taking(seconds, work, "npm run e2e")
        work.record("user", "[Request interrupted by user]")
        work.calls("Write", {"file_path": "/a.py"}, "The user doesn't want to proceed with this tool use.", True)
    work.calls("Read", {"file_path": "/home/ada/orchard/big.json"}, "0, " * 40_000)
    work.says("Try the other one.")
    for text in ("API Error: 429", "Worker 12 died", "Worker 13 died"):
        work.record("assistant", [{"type": "text", "text": text}], isApiErrorMessage=True)
    yield work


def ordinary():
    for n in range(3):
        work = session(f"red green {n}", ORDINARY)
        for _ in range(3):
            work.runs("cd api && uv run pytest -q", "E   assert 'HTTP 401' == 'permission denied'\n1 failed", 1)
            work.calls("Edit", {"file_path": "/a.py"})
        work.runs("pytest", "ModuleNotFoundError: No module named 'orchard.not_written_yet'", 2)
        work.runs("grep -r needle .", "", 1).runs("rg needle", "", 1).runs("cat a | grep needle", "", 1)
        work.runs("ls attic", "ls: cannot access 'attic': No such file or directory", 2)
        work.runs(f"./tool{n}.sh", f"finished {n} parts", 1)
        yield work
    waits = session("waits for permission", ORDINARY)
    for seconds in (2, 3, 2, 2, 90, 400, 3000):
        taking(seconds, waits, "go vet ./...")
    for _ in range(3):
        taking(100, waits, "git push")
    yield waits


def stuck():
    for n, answer in enumerate(("works now, thanks", "Leave it, and show me the logs.")):
        work = Session(f"stuck {n}", GROVE, datetime.fromisoformat(STUCK).replace(hour=10, tzinfo=UTC))
        work.says("ugh, the export is still broken").calls("Edit", {"file_path": f"{GROVE}/zone.py"})
        work.runs("npm run lint", "Code style issues found in 2 files.", 1).runs("npm run lint:fix")
        yield work.replies("The dates were written in local time.").says(answer)


def lasting(day, missing):
    work = session("lasting", day)
    for n, program in enumerate(missing):
        work.runs(f"{program} {n}", f"bash: line 1: {program}: command not found", 127)
    return work


def across_the_clock_change():
    """Berlin's 26 October 2025 has 25 hours: from 22:00 UTC on the 25th to 23:00 UTC."""
    work = Session("clock change", start=datetime(2025, 10, 25, 21, 50, tzinfo=UTC))
    for program, later in (("before", 0), ("early", 0.25), ("late", 24.75), ("after", 0.25)):
        work.start += timedelta(hours=later)
        work.runs(program, f"zsh:1: command not found: {program}", 127)
    return work


@pytest.fixture(scope="module")
def box(shared_box):
    drifted = session("drifted", DRIFT)
    drifted.records += [drifted.records[0] | {"type": "hologram", "uuid": f"frame-{n}"} for n in range(3)]
    weekend = [lasting(FRIDAY, ["jq"] * 3 + ["fd"]), lasting(MONDAY, ["jq"] * 3 + ["fd"] * 2)]
    shared_box.harvest("config", "set", "digest.time_zone", "UTC")
    shared_box.ingest(*trouble(), *ordinary(), *weekend, *stuck(), drifted, across_the_clock_change())
    return shared_box


def findings(box, day):
    """By slug, without the hash that some end in."""
    return {re.sub("-[0-9a-f]{4}$", "", f["slug"]): f for f in box.json("digest", "--date", day)["findings"]}


def page(box, day):
    return box.harvest("digest", "--date", day).stdout


def test_each_kind_of_trouble_is_found_once_and_graded(box):
    graded = {slug: (f["category"], f["occurrences"], f["confidence"]) for slug, f in findings(box, TROUBLE).items()}
    assert graded == {
        "missing-module-orchard": ("doc-gap", 3, "high"),
        "recipe-make-clean-make": ("missing-skill", 3, "high"),
        "missing-command-jq": ("auth-env", 1, "low"),
        "authentication-gh": ("auth-env", 2, "medium"),
        "failure-sync-sh-error": ("tool-failure", 2, "medium"),
        "failure-evil-sh-error": ("tool-failure", 2, "medium"),
        "crash-python-keyerror": ("bug-candidate", 2, "medium"),
        "silent-failure-quiet-sh": ("observability-gap", 2, "medium"),
        "compaction": ("context-pressure", 2, "medium"),
        "huge-output-big-json": ("context-pressure", 1, "low"),
        "retry-loop-cargo-test": ("process-improvement", 3, "high"),
        "slow-call-npm-run-e2e": ("latency", 3, "high"),
        "interruption": ("process-improvement", 3, "high"),
        "rejection-write": ("process-improvement", 3, "high"),
        "rate-limit": ("latency", 1, "low"),
        "runtime-error-worker-died": ("daemon-lifecycle", 2, "medium"),
    }


def test_a_finding_names_the_fix_that_worked_and_lines_that_show_it(box):
    found = findings(box, TROUBLE)
    module = found["missing-module-orchard"]
    assert (module["section"], module["sessions"], module["severity"]) == ("High-signal findings", 3, "high")
    assert "Run `uv run pytest` instead of `pytest`" in module["next_step"]
    assert found["authentication-gh"]["needs_approval"] and not module["needs_approval"]
    assert len({evidence["source_path"] for evidence in module["evidence"]}) == 3
    for evidence in module["evidence"] + found["failure-sync-sh-error"]["evidence"]:
        assert evidence["quote"] in Path(evidence["source_path"]).read_text().splitlines()[evidence["line"] - 1]


def test_the_page_has_its_sections_in_order_and_transcript_text_stays_text(box):
    text = page(box, TROUBLE)
    assert re.findall("^## (.*)", text, re.MULTILINE) == [
        "High-signal findings", "Quick wins", "Issue candidates", "Observability gaps", "No-action observations",
        "Evidence appendix", "Next steps",
    ]  # fmt: skip
    assert "Scanned 4 sessions (claude 4)" in text and "Models: claude-sonnet-4-5" in text
    listed = sum(f"`{finding['slug']}`" in text for finding in findings(box, TROUBLE).values())
    left_out = sum(map(int, re.findall(r"And (\d+) more: `harvest digest", text)))
    passing = sum(finding["section"] == "No-action observations" for finding in findings(box, TROUBLE).values())
    assert listed + left_out + passing == 16  # What needs no action is named without its slug.
    html = MarkdownIt().render(text)
    assert "&lt;img src=x&gt;" in html and "<img" not in html and "<a " not in html and "\x1b" not in text
    assert (box.home.root / f"digests/{TROUBLE}.md").read_text() == text
    stored = json.loads((box.home.root / f"digests/{TROUBLE}.json").read_text())
    assert stored["findings"] == box.json("digest", "--date", TROUBLE)["findings"]


def test_red_tests_empty_searches_and_waits_for_permission_make_a_quiet_day(box):
    assert not box.sql(f"from learnings where first_seen::date = '{ORDINARY}'")
    # A lesson of an earlier day that waits for review is something to report.
    for earlier in box.column(f"select learning_id from review_queue where first_seen < '{ORDINARY}'"):
        box.harvest("reject", earlier)
    assert page(box, ORDINARY) == f"{ORDINARY} was quiet: 4 sessions, nothing to report.\n"
    assert box.json("digest", "--date", ORDINARY)["ordinary_failures"] == 27
    assert page(box, "2026-03-12") == "2026-03-12 was quiet: no sessions.\n"


def test_the_last_working_days_finding_is_news_only_if_it_grew(box):
    assert findings(box, FRIDAY)["missing-command-jq"]["section"] == "High-signal findings"
    monday = {slug: (f["is_news"], f["section"]) for slug, f in findings(box, MONDAY).items()}
    assert monday == {
        "missing-command-jq": (False, "No-action observations"),
        "missing-command-fd": (True, "High-signal findings"),
    }
    assert "## Quick wins" not in page(box, MONDAY)


def test_a_turn_belongs_to_its_own_day_in_the_users_time_zone(box, monkeypatch):
    assert set(findings(box, "2025-10-26")) == {"missing-command-late", "missing-command-after"}
    monkeypatch.setenv("HARVEST_DIGEST_TIME_ZONE", "Europe/Berlin")
    assert set(findings(box, "2025-10-26")) == {"missing-command-early", "missing-command-late"}
    days = [(str(each.day), each.turns) for each in list_days(box.home)[-3:]]
    assert days == [("2025-10-27", 2), ("2025-10-26", 4), ("2025-10-25", 2)]


def test_format_drift_reaches_the_digest(box):
    drift = findings(box, DRIFT)["format-drift-claude"]
    assert (drift["section"], [each["line"] for each in drift["evidence"]]) == ("Observability gaps", [2, 3, 4])
    assert "Skipped: 3 records" in page(box, DRIFT)
    assert "A format may have changed (claude: 3 records" in page(box, f"{datetime.now(UTC):%F}")
    assert "A format may have changed" not in page(box, DRIFT)


def test_a_routed_lesson_is_shown_first_then_waits_for_review(box):
    def proposed():
        return box.sql(
            "select l.text, status from learnings l join candidates using (learning_id) where proposed_by = 'digest'"
        )

    draft = box.json("route", "missing-command-jq", "--date", TROUBLE)
    assert (draft["form"], draft["learning_id"], proposed()) == ("lesson", None, [])
    assert "`jq` is not on the PATH" in draft["text"]
    (box.home.root / draft["path"]).write_bytes("\ufeffUse gojq,\r\nnever jq.\r\n".encode())
    box.harvest("route", "missing-command-jq", "--yes")
    assert proposed() == [{"text": "Use gojq, never jq.", "status": "pending"}]


def test_skill_and_issue_drafts_hold_nothing_that_runs(box):
    slug = findings(box, TROUBLE)["failure-evil-sh-error"]["slug"]
    skill, issue = box.json("route", slug, "--as", "skill"), box.json("route", slug)
    assert skill["text"].startswith(f"---\nname: {slug}\n") and "touch pwned" in skill["text"]
    assert not re.search(r"!`|```!|(?<!\\)\$(?:ARGUMENTS|0)", skill["text"])
    assert issue["form"] == "issue" and ".jsonl:" in issue["text"]
    assert "<img" not in MarkdownIt().render(issue["text"])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("route", "../../config", "--date", TROUBLE), "There is no finding ../../config"),
        (("route", "rate-limit", "--date", TROUBLE), "needs no action"),
        (("digest", "--date", "2999-01-01"), "There is no digest of 2999-01-01"),
        (("digest", "--since", MONDAY, "--date", FRIDAY), f"--since {MONDAY} is after --date {FRIDAY}"),
        (("digest", "--project", "/nowhere"), "No session of /nowhere has been mined"),
        (("digest", "--date", "0001-01-01"), "There is no digest of 0001-01-01"),
        (("config", "set", "digest.time_zone", "Mars/Olympus"), "Mars/Olympus is not a time zone"),
    ],
)
def test_a_mistake_gets_one_sentence(box, arguments, message):
    assert message in box.harvest(*arguments, exit_code=1).stderr


def test_every_kind_of_error_has_its_words():
    assert {kind.name for kind in (*error_kinds.KINDS, *error_kinds.TOOL_KINDS)} <= KINDS.keys()


def test_a_period_shows_what_recurs_in_it_and_one_project_only_its_own(box):
    def slugs(*options):
        return {f["slug"]: (f["occurrences"], f["sessions"]) for f in box.json("digest", *options)["findings"]}

    weekend = ("--since", FRIDAY, "--date", MONDAY)
    assert slugs(*weekend) == {"missing-command-jq": (6, 2), "missing-command-fd": (3, 2)}
    assert box.harvest("digest", *weekend).stdout.startswith(f"# Digest of {FRIDAY} to {MONDAY}\n")
    assert slugs("--since", TROUBLE, "--project", GROVE) == {"unformatted": (2, 2)}
    assert slugs("--project", GROVE) == {"unformatted": (2, 2)}
    assert "unformatted" not in slugs("--since", TROUBLE, "--project", PROJECT)
    assert box.json("digest", "--since", TROUBLE, "--project", GROVE)["scanned"]["sessions"] == {"claude": 2}


def test_after_a_backfill_the_digest_is_of_the_whole_period(box):
    digest = box.json("digest")
    assert (digest["since"], digest["day"]) == ("2025-10-25", STUCK)
    assert "missing-module-orchard" in [f["slug"] for f in digest["findings"] if f["section"] == "High-signal findings"]
    with open_ledger(box.home) as ledger:
        noted = BACKFILLED.get(ledger)
        BACKFILLED.set(
            ledger, tuple(map(date.fromisoformat, ("2025-01-01", MONDAY, MONDAY)))
        )  # Days have passed since.
        digest = box.json("digest")
        BACKFILLED.set(ledger, noted)
    assert (digest["since"], digest["day"]) == (None, STUCK)


def test_the_next_step_is_what_worked_and_the_evidence_opens(box):
    found = findings(box, STUCK)["unformatted"]
    assert found["next_step"] == found["fix"] == "What worked: running `npm run lint:fix` first."
    assert "`npm run lint:fix`" in box.json("route", "unformatted", "--project", GROVE)["text"]
    link = re.search("See it: `harvest (.*)`", page(box, TROUBLE))[1]
    assert "No module named 'orchard'" in box.harvest(*link.split()).stdout


def test_the_local_page_links_to_the_evidence_and_to_nothing_else(box):
    links = re.findall('href="(.*?)"', reports._MARKDOWN.render(page(box, TROUBLE)))
    [first, *_] = findings(box, TROUBLE)["missing-module-orchard"]["evidence"]
    assert f"/session?id={first['session_id']}&amp;turn={first['turn_id']}#t{first['turn_id']}" in links
    assert all(link.startswith("/session?id=") for link in links)


def test_frustration_is_paired_with_what_solved_it(box):
    [section] = box.json("digest", "--date", STUCK)["extras"]
    solved, rest = section["lines"]
    assert solved.startswith("“ugh, the export is still broken” The agent changed `zone.py`, and reported: “The dates")
    assert "You said “works now, thanks”" in solved and rest == "1 other complaint had no clear end."


def test_no_draft_is_empty_advice(box):
    for slug, finding in findings(box, TROUBLE).items():
        if not finding["lesson"]:
            routed = ("route", finding["slug"], "--date", TROUBLE, "--as", "lesson")
            assert "nothing to tell an agent" in box.harvest(*routed, exit_code=1).stderr, slug
    interruption = findings(box, TROUBLE)["interruption"]
    assert (interruption["lesson"], interruption["destination"]) == (None, "no-action")
    assert interruption["evidence"][0]["quote"] == "Try the other one."
