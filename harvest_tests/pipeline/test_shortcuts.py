"""What makes a run quick changes none of its results: worker processes, the head start, and skipped steps."""

import os
import signal
import time
from contextlib import chdir
from unittest.mock import Mock

import psutil
import pytest

from harvest_assets.curate import update
from harvest_assets.pipeline import head_start
from harvest_assets.pipeline.days import runner
from harvest_assets.store import lake, lake_writer
from harvest_assets.store.errors import HarvestError
from harvest_tests.support.sessions import Session, days_ago
from harvest_tests.support.small_history import RULE, clean_lineage, history, lineage


def leave_the_days_to_workers(patch):
    patch.setattr(os, "cpu_count", lambda: 64)
    patch.setattr(lake_writer.TableWriter, "__init__", refusing_days(lake_writer.TableWriter.__init__))


def refusing_days(real):
    def start(writer, home, table, prefix):
        assert table.name != "turns", "a day was written by the run's own process"
        real(writer, home, table, prefix)

    return start


def test_worker_processes_give_what_one_process_does(box, monkeypatch):
    with monkeypatch.context() as patch:
        leave_the_days_to_workers(patch)
        patch.setattr(runner, "_WORKERS_FROM_BYTES", 0)
        box.ingest(*history())
    assert lineage(box) == clean_lineage(box) and lineage(box)[2]


def test_a_head_start_gives_what_the_assets_do_and_hands_over_its_error(box, monkeypatch):
    sessions = history()
    with monkeypatch.context() as patch:
        leave_the_days_to_workers(patch)
        patch.setattr(head_start, "_FROM_BYTES", 0)
        box.ingest(*sessions)
        box.save(sessions[-1].says(RULE))
        with monkeypatch.context() as failing:
            failing.setattr(head_start, "take_in", intake := Mock(side_effect=HarvestError("The archive is away.")))
            assert box.harvest("run", exit_code=1).stderr.endswith("The archive is away.\n")
            assert intake.call_count == 1
        box.harvest("run")
    assert box.column(f"select count(*) from turns where text = '{RULE}'") == [2]
    assert box.tables()["turns"] and lineage(box)[0] == clean_lineage(box)[0]


def workers_of(run):
    deadline = time.monotonic() + 120
    while not (workers := [it for it in psutil.Process(run.pid).children() if "popen_loky" in str(it.cmdline())]):
        assert run.poll() is None and time.monotonic() < deadline
        time.sleep(0.01)
    return workers


@pytest.mark.skipif(os.cpu_count() < 2, reason="One core gets no workers.")
def test_workers_end_quietly_with_their_run_and_import_nothing_from_its_folder(box, monkeypatch):
    session = Session("long", start=days_ago(2)).says(RULE).runs("cat dump", "line\n" * 1_000_000)
    box.harvest("track", "--all")

    def start(**options):
        box.save(session.replies("More."))  # A large file that changed is what starts a worker.
        return box.spawn("run", **options)

    workers = workers_of(run := start())
    run.kill()
    run.wait()
    assert "Traceback" not in run.communicate(timeout=60)[1]  # The workers hold its pipes for as long as they live.
    assert all(worker.status() == psutil.STATUS_ZOMBIE for worker in psutil.wait_procs(workers, timeout=5)[1])

    workers_of(run := start(start_new_session=True))
    os.killpg(run.pid, signal.SIGINT)
    assert "Traceback" not in run.communicate(timeout=60)[1] and run.returncode

    workers_of(run := start())[0].kill()
    assert run.communicate(timeout=120)[1].splitlines() == [
        "Error: A worker process was ended, most likely for lack of memory. Nothing is lost: run this again."
    ]

    folder = box.put("repository/queue.py", "raise SystemExit('A file of the repository ran.')").parent
    box.save(session.replies("Done."))
    monkeypatch.setenv("PYTHONSAFEPATH", "")
    with chdir(folder):
        box.harvest("run")
    assert box.column("select count(*) from sessions") == [1]


def test_a_head_start_joins_nothing_once_a_day_has_failed(box, monkeypatch):
    box.ingest(Session("first", start=days_ago(4)).says(RULE))
    joined = lake.read_listing(box.home, lake.ALL_DAYS)
    for age in (2, 3):
        box.save(Session(f"day {age}", start=days_ago(age)).says("Add a footer."))
    (box.home.lake / f"days/{days_ago(3):%F}/lock").mkdir(parents=True)
    monkeypatch.setattr(os, "cpu_count", lambda: 2)
    monkeypatch.setattr(head_start, "_FROM_BYTES", 0)
    box.harvest("run", exit_code=1)
    assert lake.read_listing(box.home, lake.ALL_DAYS) == joined


def test_a_reply_alone_regroups_nothing_and_a_prompt_does(box, monkeypatch):
    session = Session("growing", start=days_ago(2)).says("Add a footer.")
    box.ingest(Session("first", start=days_ago(3)).says(RULE), session)
    monkeypatch.setattr(update, "group_new_clauses", grouping := Mock(wraps=update.group_new_clauses))

    box.save(session.replies("Done."))
    box.harvest("run")
    assert not grouping.called and "Done." in box.column("select text from turns")

    box.save(session.says(RULE))
    box.harvest("run")
    assert grouping.called and box.column("select sessions from learnings") == [2]
