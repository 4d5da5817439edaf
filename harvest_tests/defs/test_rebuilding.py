"""Dagster's history is garbled, or a run is interrupted."""

import os
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing

import dagster as dg
import pytest

from harvest_assets.defs.instance import open_instance, rebuild_if_damaged, rebuilding_history
from harvest_tests.support.sessions import Session, days_ago

INTERRUPTED = """
import importlib, os, signal, sys, threading, time, duckdb
from harvest_assets.cli import main
from harvest_assets.pipeline.days import runner
runner._WORKERS_FROM_BYTES, os.cpu_count = 0, lambda: 2
def in_a_query(*arguments):
    threading.Timer(0.3, os.killpg, (0, signal.SIGINT)).start()
    while True: duckdb.connect().execute("select count(*) from range(100000000) where range % 7 = 3").fetchall()
def with_workers(activity, listings, total):
    if activity == "Mining days":
        os.killpg(0, signal.SIGINT)
        time.sleep(60)
    return listings
module, name = sys.argv[1].split(":")
setattr(importlib.import_module(module), name, globals()[sys.argv[2]])
main(["backfill"])
"""


def garble_header(folder):
    path = folder / "schedules/schedules.db"
    path.write_bytes(b"\xff" * 4096 + path.read_bytes()[4096:])


def cut_short(folder):
    os.truncate(folder / "history/runs.db", 8192)


def garble_a_row(folder):
    with closing(sqlite3.connect(folder / "history/event_log.db")) as events, events:
        events.execute("UPDATE event_logs SET event = '{rubbish'")
    with closing(sqlite3.connect(folder / "history/runs.db")) as runs, runs:
        runs.execute("UPDATE runs SET run_body = '{rubbish', status = 'STARTED'")


def test_a_damaged_history_is_rebuilt_with_the_days_that_were_mined(box):
    box.ingest(Session("old", start=days_ago(30)).says("Old."))
    session = Session("growing")
    for spoil in (garble_header, cut_short, garble_a_row):
        spoil(box.home.dagster)
        box.save(session.says(spoil.__name__))
        box.harvest("run")
        assert spoil.__name__ in box.column("select text from turns")
        with open_instance(box.home) as instance:
            assert str(days_ago(30).date()) in instance.get_materialized_partitions(dg.AssetKey("turns"))
    assert box.harvest("daemon", "logs").stdout.count("started anew") == 3


def test_only_damage_costs_the_history(box):
    with open_instance(box.home) as instance:
        instance.add_run(dg.DagsterRun("harvest"))
    rebuild_if_damaged(box.home)
    with pytest.raises(sqlite3.OperationalError):
        rebuilding_history(box.home, lambda: sqlite3.connect(":memory:").execute("select nothing"))
    with open_instance(box.home) as instance:
        assert instance.get_runs_count() == 1
    cut_short(box.home.dagster)
    rebuild_if_damaged(box.home)
    with open_instance(box.home) as instance:
        assert instance.get_runs_count() == 0


def test_ctrl_c_ends_a_backfill_without_a_traceback(box):
    for age in (2, 3):
        box.save(Session(f"day {age}", start=days_ago(age)).says(f"Day {age}."))
    box.harvest("track", "--all")
    for place in (
        ("harvest_assets.store.progress:through", "with_workers"),
        ("harvest_assets.store.join_days:write_query", "in_a_query"),
    ):
        command = [sys.executable, "-c", INTERRUPTED, *place]
        ended = subprocess.run(
            command,
            capture_output=True,
            text=True,
            start_new_session=True,
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.default_int_handler),
        )
        assert (ended.returncode, ended.stderr.strip()) == (1, "Aborted!")
    box.harvest("backfill")
    assert box.column("select text from turns order by all") == ["Day 2.", "Day 3."]
