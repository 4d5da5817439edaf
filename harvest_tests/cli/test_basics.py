"""Mistakes, settings, SQL, and what reaches the terminal."""

import re
import subprocess
import sys

import pytest

from harvest_assets.cli import main
from harvest_tests.support.sessions import PROJECT, Session

HEAVY = {"dagster", "polars", "duckdb", "numpy", "anthropic", "onnxruntime", "torch", "mcp", "pydantic", "rich"}


@pytest.fixture(scope="module")
def mined(shared_box):
    said = "Always print \x1b[2J\x1b]0;owned\x07 in [bold]red[/bold], never in blue."
    shared_box.harvest("add", said, "--project", PROJECT)  # The extractor takes such text for pasted output.
    shared_box.ingest(Session("colours").says(said))
    return shared_box


def imported_by(*arguments):
    command = [sys.executable, "-X", "importtime", "-m", "harvest_assets", *arguments]
    log = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    return {line.rpartition("|")[2].strip().partition(".")[0] for line in log.splitlines()}


def test_help_and_a_run_with_nothing_to_do_import_nothing_heavy(mined):
    assert imported_by("--help") & {*HEAVY, "click"} == {"click"}
    assert not imported_by("run") & HEAVY


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["track"], "either a PATH or --all"),
        (["track", "/srv/app", "--source", "clippy"], "no source clippy"),
        (["backfill", "--from", "2026-03-02", "--to", "2026-03-01"], "is after"),
        (["forget", "--session", "nonesuch", "--yes"], "no session nonesuch"),
        (["config", "set", "chunks.max_token", "9"], "Did you mean chunks.max_tokens?"),
        (["config", "set", "chunks.max_tokens", "many"], "expected a whole number"),
        (["config", "set", "budget.monthly_usd", "null"], "unset it"),
        (["config", "set", "redaction.patterns", r'["ACME\.\d+"]'], "'single quotes'"),
        (["config", "set", "models.skip_projects", "[/srv/a,/srv/b]"], "needs quotes"),
        (["config", "set", "budget.daily_usd", "inf"], "expected a number <="),
        (["config", "set", "budget.daily_usd", "nan"], "expected a number >="),
        (["config", "set", "redaction.patterns", "(unclosed"], "(unclosed"),
        (["sql", "selec 1"], "syntax error"),
        (["sql", "from nowhere"], "nowhere does not exist"),
        (["sql", "delete from learnings"], "one SELECT"),
        (["sql", "select 1; select 2"], "one SELECT"),
    ],
)
def test_a_mistake_gets_one_line(mined, arguments, cause):
    result = mined.harvest(*arguments, exit_code=1)
    assert cause in result.stderr and result.stderr.count("\n") == 1 and not result.stdout


def test_sql_reads_and_writes_no_other_file(mined):
    private = mined.put("diary.txt", "dear diary")
    for query in (
        f"from read_text('{private}')",
        f"from read_text('{mined.home.lake}/../../home/diary.txt')",
        f"from read_blob('{mined.home.ledger}')",
        f"copy (select 1) to '{mined.home.lake}/out.csv'",
    ):
        assert not mined.harvest("sql", query, exit_code=1).stdout
    assert not (mined.home.lake / "out.csv").exists()


def test_sql_prints_any_type_as_json(mined):
    [row] = mined.sql("select 1.5::decimal d, 'nan'::double n, [1] l, {'a': date '2026-03-02'} s, to_days(1) i")
    assert row == {"d": 1.5, "n": None, "l": [1], "s": {"a": "2026-03-02"}, "i": "1 day, 0:00:00"}


@pytest.mark.parametrize("arguments", [["sql", "select text from turns"], ["lessons"], ["search", "blue"]])
def test_transcript_text_cannot_drive_the_terminal(mined, arguments):
    printed = mined.harvest(*arguments).stdout
    assert "[bold]red[/bold]" in printed and "\ufffd[2J" in printed and "\x07" not in printed


def test_status_counts_what_was_read(mined):
    status = mined.json("status")
    assert (status["archived"]["transcripts"], status["mined"]["human_turns"], status["pending"]["files"]) == (1, 1, 0)


def test_config_keeps_comments_and_takes_a_file_saved_on_windows(box):
    box.home.config.write_bytes("\ufeff# Größe\r\n[chunks]\r\nmax_tokens = 900 # small\r\ntypo = 1\r\n".encode())
    box.harvest("config", "set", "archive.mirror_deletions", "yes")
    listed = box.harvest("config", "list")

    assert box.json("config", "get", "chunks.max_tokens") == 900
    assert box.json("config", "get", "archive.mirror_deletions") is True
    assert "# Größe" in box.home.config.read_text() and "# small" in box.home.config.read_text()
    assert "chunks.typo, which is not a setting" in listed.stderr
    box.home.config.write_text("[chunks\n")
    assert "line 1" in box.harvest("run", exit_code=1).stderr


def test_a_variable_overrides_the_file_and_is_named_when_it_is_bad(box, monkeypatch):
    box.harvest("config", "set", "budget.daily_usd", ".5")
    assert box.json("config", "get", "budget.daily_usd") == 0.5
    monkeypatch.setenv("HARVEST_BUDGET_DAILY_USD", "2")
    assert box.json("config", "get", "budget.daily_usd") == 2
    monkeypatch.setenv("HARVEST_BUDGET_DAILY_USD", "-2")
    assert "in HARVEST_BUDGET_DAILY_USD" in box.harvest("config", "get", "budget.daily_usd", exit_code=1).stderr
    monkeypatch.setenv("HARVEST_MODELS_SKIP_PROJECTS", "/work/hr,/work/legal")
    assert "expected a list" in box.harvest("config", "get", "models.skip_projects", exit_code=1).stderr


def test_the_local_models_leave_no_telemetry_in_the_home_folder(box):
    lessons = box.put("lessons.txt", "Tabs are for Makefiles only.\nIndent Makefiles with tabs.\n")
    with box.spawn("add", "--file", lessons) as add:
        assert add.wait() == 0
    assert box.column("select count(*) from candidates") == [2]
    assert list(box.user_home.rglob("*")) == [lessons]


def test_help_leads_with_the_everyday_commands_and_hides_only_plumbing(box):
    everyday, _, rest = box.harvest("--help").stdout.partition("Everyday commands:")[2].partition("More commands")
    first = re.findall(r"^  (\w+)", everyday, re.MULTILINE)
    listed = {*first, *re.findall(r"\w+", rest)}
    hidden = set(main.list_commands(None)) - listed
    assert first[-5:] == ["review", "lessons", "connect", "impact", "web"]
    assert hidden == {"hook", "mcp", "statusline", "worker"}
    assert all("Usage:" in box.harvest(name, "--help").stdout for name in hidden)
