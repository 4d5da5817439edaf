"""When digests are written, redone, worded, announced and purged."""

import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import dagster as dg
import pytest

from harvest_assets.definitions import defs
from harvest_assets.defs.digest import digest_schedule
from harvest_assets.defs.launch import open_instance, run_graph
from harvest_assets.defs.resources import RESOURCES
from harvest_assets.digest import files
from harvest_assets.store.ledger import open_ledger
from harvest_tests.support.messages_server import MessagesServer, user_text
from harvest_tests.support.sessions import Session, days_ago


def day(ago):
    return f"{days_ago(ago):%F}"


def lacking(program, start, name=None):
    work = Session(name or program, start=start).says("Go on.")
    return work.runs(f"{program} --version", f"zsh:1: command not found: {program}", 127)


def written(box):
    return {path.stem: path.read_text() for path in box.home.root.glob("digests/*.md")}


@pytest.fixture
def box(box):
    box.home.config.write_text("[digest]\ntime_zone = 'UTC'\nhour = 0\n")
    return box


@pytest.fixture
def inbox():
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            server.messages.append(json.loads(self.rfile.read(int(self.headers["content-length"])))["message"])
            self.send_response(200)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.messages = []
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def test_runs_write_recent_digests_redo_touched_days_and_announce_once(box, inbox):
    box.harvest("config", "set", "notify.urls", json.dumps([f"json://127.0.0.1:{inbox.server_port}"]))
    sessions = {ago: lacking(f"tool{ago}", days_ago(ago, hour=0)) for ago in (0, 9, 10, 11, 12, 60)}
    for session in sessions.values():
        box.save(session)
    box.harvest("track", "--all")
    box.harvest("backfill", "--dry-run")
    assert inbox.messages == []
    box.harvest("run")
    assert list(written(box)) == [day(9)]
    assert [message.partition(" in ")[0] for message in inbox.messages] == [f"{day(9)}: 1 finding"]
    assert "tool9" not in inbox.messages[0]
    assert "digest" not in box.harvest("run").output
    assert "tool9" in box.harvest("digest", "--json").stdout
    assert "tool60" in box.harvest("digest", "--date", day(60)).stdout

    for ago in (9, 60):
        box.save(sessions[ago].runs("late", "zsh:1: command not found: late", 127))
    assert f"Wrote the digest of {day(9)}. " in box.harvest("run").stderr
    assert "`late`" in written(box)[day(9)] and "`late`" not in written(box)[day(60)]
    assert "`late`" in box.harvest("digest", "--date", day(60)).stdout
    assert len(inbox.messages) == 1

    (box.home.root / f"digests/{day(60)}.json").write_text('{"day": ')
    assert "tool60" in box.harvest("digest", "--date", day(60)).stdout
    with open_instance(box.home) as instance:
        assert instance.get_materialized_partitions(dg.AssetKey("daily_digest")) == {day(9)}
        shown = instance.get_latest_materialization_event(dg.AssetKey("daily_digest")).asset_materialization.metadata
    assert shown["dagster/partition_row_count"].value == 2
    assert shown["link"].value == f"/digests/{day(9)}"

    for ago in (4, 5, 6, 7):
        box.save(lacking(f"tool{ago}", days_ago(ago)))
    assert f"Wrote the digest of {day(6)}, {day(5)}, {day(4)}. " in box.harvest("run").stderr


def test_a_changed_format_is_told_on_a_day_that_it_left_without_turns(box):
    for name in "abc":
        changed = Session(name, start=days_ago(2)).says("Go on.").says("And on.")
        changed.records = [record | {"type": "utterance"} for record in changed.records]
        box.save(changed, days_old=2)
    box.ingest()
    assert written(box)[day(1)].count("may have changed") == 1


def test_a_day_is_due_from_its_hour_on_and_the_schedule_catches_it_up(box, monkeypatch):
    def at(moment):
        monkeypatch.setattr(files, "now", lambda: moment)
        with dg.build_schedule_context(resources=RESOURCES, repository_def=defs.get_repository_def()) as context:
            return digest_schedule.evaluate_tick(context).run_requests

    box.harvest("config", "set", "digest.hour", 7)
    assert at(days_ago(3, hour=6)) == []
    box.ingest(lacking("jq", days_ago(4)), lacking("fd", days_ago(3)))
    assert written(box) == {} and digest_schedule.default_status == dg.DefaultScheduleStatus.STOPPED
    assert [request.tags["days"] for request in at(days_ago(3, hour=7))] == [day(4)]

    [request] = at(days_ago(0))
    assert f"the digest of {day(4)}, {day(3)}" in box.harvest("status").stdout
    arguments = {"tags": request.tags, "run_config": request.run_config}
    run_graph(box.home, defs.resolve_job_def("digest"), arguments)
    assert sorted(written(box)) == [day(4), day(3)] and at(days_ago(0)) == []

    with open_ledger(box.home) as ledger:
        ledger.execute("UPDATE digest_days SET built_from = NULL")
    caught_up = box.harvest("run")
    assert "Wrote the digest" in caught_up.stderr and "Waiting" not in caught_up.stdout


def test_a_model_words_only_what_exists_and_forget_purges_what_quoted_a_session(box, monkeypatch):
    words = {
        "jq": ("It is installed for login shells only.", [1]),
        "fd": ("See scripts/setup.sh.", [1]),
        "zanzibar": ("The second failure shows it.", [2]),
        "invented": ("It is missing.", [1]),
    }
    answers = [
        {"slug": f"missing-command-{name}", "cause": cause, "next_step": "Mend the PATH.", "evidence": cited}
        for name, (cause, cited) in words.items()
    ]
    secret = lacking("zanzibar", days_ago(2))
    with MessagesServer(monkeypatch) as server:
        server.answer = lambda request: {"findings": answers if "missing-command" in user_text(request) else []}
        server.choose(box)
        box.ingest(secret, lacking("jq", days_ago(2)), lacking("fd", days_ago(2)), lacking("quokka", days_ago(50)))
        found = box.json("digest", "--date", day(2))["findings"]
        assert {f["slug"]: (f["cause"], f["next_step"]) for f in found if f["worded_by"]} == {
            "missing-command-jq": ("It is installed for login shells only.", "Mend the PATH.")
        }
        box.harvest("digest", "--date", day(50))
        box.harvest("route", "missing-command-zanzibar", "--yes")
        box.harvest("route", "missing-command-jq", "--as", "issue")
        assert "zanzibar" in written(box)[day(2)]

        box.harvest("forget", "--session", secret.id, "--yes")
        assert sum("missing-command" in user_text(request) for request in server.requests) == 1
        assert box.files_holding("zanzibar") == []
        assert "`jq`" in written(box)[day(2)] and "quokka" in written(box)[day(50)]
        assert [path.name for path in box.home.root.glob("digests/drafts/*")] == ["missing-command-jq.issue.md"]

        box.harvest("config", "set", "budget.daily_usd", 0)
        assert "Model work waits: " in box.harvest("digest", "--date", day(2)).stdout
        box.harvest("config", "set", "redaction.patterns", '["quokka", "not found"]')
        box.harvest("run")
        assert list(written(box)) == [day(2)]
        (draft,) = box.home.root.glob("digests/drafts/*")
        assert "command [REDACTED" in draft.read_text()


def test_a_backfill_that_a_run_finishes_still_gives_the_whole_period(box, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    for age in (2, 4):
        box.save(lacking(f"tool{age}", days_ago(age)))
    box.harvest("track", "--all")
    with monkeypatch.context() as patch:
        patch.setattr("harvest_assets.defs.launch.run_graph", interrupt)
        box.harvest("backfill", exit_code=1)
    box.harvest("run")
    digest = box.json("digest")
    assert (digest["since"], digest["day"]) == (day(4), day(2))
