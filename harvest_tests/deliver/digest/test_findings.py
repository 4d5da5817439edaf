"""What trajectory mining finds and leaves out. Each scenario has a day of its own in one store."""

import json
import re
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from harvest_assets.deliver.digest.kinds import KINDS
from harvest_assets.deliver.digest.library import list_days
from harvest_assets.deliver.digest.queries import query
from harvest_assets.store.lake_views import connect
from harvest_tests.support.sessions import Session

TROUBLE, ORDINARY, FRIDAY, MONDAY, DRIFT = "2026-03-02", "2026-03-11", "2026-03-20", "2026-03-23", "2026-04-01"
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
    drifted.records += [{"type": "hologram", "sessionId": drifted.id, "frames": n} for n in range(3)]
    weekend = [lasting(FRIDAY, ["jq"] * 3 + ["fd"]), lasting(MONDAY, ["jq"] * 3 + ["fd"] * 2)]
    shared_box.harvest("config", "set", "digest.time_zone", "UTC")
    shared_box.ingest(*trouble(), *ordinary(), *weekend, drifted, across_the_clock_change())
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
        "runtime-error-worker-n-died": ("daemon-lifecycle", 2, "medium"),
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
    assert left_out and listed + left_out + 1 == 16  # The rate limit needs no action, and is named without its slug.
    html = MarkdownIt().render(text)
    assert "&lt;img src=x&gt;" in html and "<img" not in html and "<a " not in html and "\x1b" not in text
    assert (box.home.root / f"digests/{TROUBLE}.md").read_text() == text
    stored = json.loads((box.home.root / f"digests/{TROUBLE}.json").read_text())
    assert stored["findings"] == box.json("digest", "--date", TROUBLE)["findings"]


def test_red_tests_empty_searches_and_waits_for_permission_make_a_quiet_day(box):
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
        (("digest", "--date", "0001-01-01"), "There is no digest of 0001-01-01"),
        (("config", "set", "digest.time_zone", "Mars/Olympus"), "Mars/Olympus is not a time zone"),
    ],
)
def test_a_mistake_gets_one_sentence(box, arguments, message):
    assert message in box.harvest(*arguments, exit_code=1).stderr


@pytest.fixture(scope="module")
def macros():
    with connect() as db:
        db.execute(query("causes"))
        yield db


@given(number=st.integers(0, 10**12), name=st.text("abcxyz_-.0189", min_size=1, max_size=12))
def test_a_signature_ignores_paths_numbers_and_quoted_names(macros, number, name):
    line = f"error: can't lock /tmp/{name}/{number}.lock after {number} tries (commit {number:x}1) as '{name} x'"
    signature = macros.execute("SELECT without_particulars(?)", [line]).fetchall()
    assert signature == [("error: can't lock PATH after N tries (commit N) as …",)]


@pytest.mark.parametrize(
    ("line", "kind", "subject"),
    [
        ("sh: 1: tsc: not found", "missing-command", "tsc"),
        ("'rg' is not recognized as an internal or external command", "missing-command", "rg"),
        ('exec: "gcc": executable file not found in $PATH', "missing-command", "gcc"),
        ("Error: Cannot find module '@scope/pkg'", "missing-module", "@scope/pkg"),
        ("Error: unknown flag: --disable-all", "unknown-option", "--disable-all"),
        ("git@github.com: Permission denied (publickey).", "authentication", ""),
        ("open /a/b: operation not permitted", "permission", "operation not permitted"),
        ("getaddrinfo ENOTFOUND registry.test", "no-network", ""),
        ("FileNotFoundError: the report is gone", "crash", ""),
        ("curl: (6) Could not resolve host: example.org", "no-network", ""),
        ("Command timed out after 2m 0s", "timeout", ""),
        ("bash: line 1: cd: website: No such file or directory", "wrong-folder", ""),
        ("zsh:1: no matches found: *.go", "unmatched-glob", ""),
        ("String to replace not found in file.", "edit-mismatch", ""),
    ],
)
def test_known_causes(macros, line, kind, subject):
    [(cause,)] = macros.execute("SELECT cause_of(?, false)", [line]).fetchall()
    assert (cause["kind"], cause["captured"]) == (kind, subject)
    assert kind in KINDS
