"""The real daemon, as a process of its own."""

import json
import os
import re
import subprocess
import sys

import dagster as dg
import psutil
import pytest

from harvest_assets.admin.daemon.process import is_alive, running_daemon, stop_daemon
from harvest_assets.defs.instance import open_instance
from harvest_tests.support.processes import eventually
from harvest_tests.support.sessions import Session, days_ago

LESSON = "From now on, always use pnpm in this repo, never npm."


@pytest.fixture
def daemon_box(box):
    yield box
    stop_daemon(box.home)


def run_processes(daemon):
    return [
        child for child in daemon.children(recursive=True) if is_alive(child) and "spawn_main" in str(child.cmdline())
    ]


def first_outcome(box):
    return eventually(lambda: re.search("The harvest run .*", box.harvest("daemon", "logs").stdout), "a run's end")[0]


def test_the_daemon_mines_a_new_file_outlives_a_restore_and_stops_without_a_trace(daemon_box):
    box = daemon_box
    box.harvest("track", "--all")
    box.harvest("config", "set", "daemon.rest_seconds", "0")
    # A pid file from before a restart, whose number is now that of this very process.
    (box.home.root / "daemon.pid").write_text(json.dumps({"pid": os.getpid(), "started_at": "2026-01-01T00:00:00Z"}))
    assert "not running" in box.harvest("daemon", "stop").stdout

    with open_instance(box.home) as instance:
        killed = instance.add_run(dg.DagsterRun("harvest", status=dg.DagsterRunStatus.STARTED))
        starts = [box.spawn("daemon", "start") for _ in range(2)]
        said = [start.communicate()[0] for start in starts]
        daemon = psutil.Process(running_daemon(box.home).pid)
        assert all(f"pid {daemon.pid})" in line for line in said)
        assert "already running" in box.harvest("daemon", "start").stdout

        session = Session("resumed", start=days_ago(40)).says(LESSON).replies("Understood.")
        box.save(session)
        assert "succeeded" in first_outcome(box)
        assert any("pnpm" in text for text in box.column("select text from learnings"))
        assert instance.get_run_by_id(killed.run_id).is_failure
        assert str(days_ago(40).date()) in instance.get_materialized_partitions(dg.AssetKey("turns"))

        status = box.json("daemon", "status")
        assert (status["pid"], status["files_processed"], status["candidates_found"]) == (daemon.pid, 1, 1)
        assert status["watched_paths"] == [str(box.user_home / ".claude")]
        assert status["activity"]["last_run_at"] and not status["activity"]["last_error"]
        if sys.platform == "linux":
            libraries = " ".join(mapping.path for it in (daemon, *daemon.children()) for mapping in it.memory_maps())
            assert "sqlite" in libraries and not any(name in libraries for name in ("polars", "onnx", "torch", "jiter"))

        mined = box.sql("select learning_id, status, text from learnings")
        box.harvest("backup", box.root / "backup.tar")
        box.harvest("reject", mined[0]["learning_id"], "--reason", "by mistake")
        box.harvest("restore", box.root / "backup.tar", "--replace")
        assert box.sql("select learning_id, status, text from learnings") == mined

        box.save(session.says("One more thing."))
        eventually(lambda: run_processes(daemon), "a second run")
        tree = [daemon, *daemon.children(recursive=True)]
        box.harvest("daemon", "stop")
        assert not any(map(is_alive, tree))
        assert all(run.is_finished for run in instance.get_runs())
    assert "Not running" in box.harvest("daemon", "status").stdout
    assert "Traceback" not in box.harvest("daemon", "logs").stdout


def test_a_killed_run_shows_in_the_status_and_a_killed_daemon_leaves_no_process(daemon_box):
    box = daemon_box
    box.save(Session("one").says(LESSON))
    box.harvest("track", "--all")
    box.spawn("daemon", "start").communicate()
    daemon = psutil.Process(running_daemon(box.home).pid)
    eventually(lambda: run_processes(daemon), "a run")[0].kill()
    assert "failed" in first_outcome(box)

    status = box.harvest("daemon", "status").stdout
    assert "1 failure in a row" in status and "ended before it did" in status and "changed files: 1" in status
    with open_instance(box.home) as instance:
        assert (
            eventually(lambda: instance.get_runs()[-1].is_finished, "its status") and instance.get_runs()[-1].is_failure
        )
    tree = daemon.children(recursive=True)
    daemon.kill()
    eventually(lambda: not any(map(is_alive, tree)), "its children to end")


def test_the_idle_code_location_imports_nothing_heavy():
    script = "import sys, harvest_assets.definitions; print(*sys.modules)"
    modules = set(subprocess.check_output([sys.executable, "-c", script], text=True).split())
    assert "dagster" in modules and not modules & {"torch", "polars", "anthropic", "onnxruntime", "duckdb", "numpy"}
