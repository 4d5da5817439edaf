"""`harvest ui`, driven through the requests that its pages make."""

import json
import re
import socket
import urllib.error
import urllib.request

import dagster as dg
import pytest

from harvest_assets.defs.instance import open_instance
from harvest_assets.work.daemon.process import stop_daemon
from harvest_tests.support.processes import ended_afterwards, eventually
from harvest_tests.support.sessions import Session, days_ago

LAUNCH = """mutation ($selector: JobOrPipelineSelector!, $day: String!) {
  launchRun(executionParams: {
    selector: $selector, executionMetadata: {tags: [{key: "dagster/partition", value: $day}]}
  }) { ... on LaunchRunSuccess { run { id } } } }"""
JOB = {"repositoryLocationName": "harvest", "repositoryName": "__repository__", "jobName": "harvest"}


def ask(address, query, headers=None, **variables):
    body = json.dumps({"query": query, "variables": variables}).encode()
    request = urllib.request.Request(
        f"{address}/graphql", body, {"Content-Type": "application/json", **(headers or {})}
    )
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as response:
        return json.load(response)["data"]


def test_the_ui_mines_only_what_is_asked_and_gives_way_to_the_daemon_and_its_digest(box):
    box.save(Session("old", start=days_ago(3)).says("Asked for."))
    box.save(Session("other", start=days_ago(30)).says("Not asked for."), days_old=30)
    box.harvest("track", "--all")
    with ended_afterwards(box.spawn("ui", "--port", 0)) as ui, open_instance(box.home) as instance:
        address = re.search(r"http://\S+", ui.stderr.readline())[0]
        run_id = ask(address, LAUNCH, selector=JOB, day=f"{days_ago(3):%F}")["launchRun"]["run"]["id"]
        eventually(lambda: instance.get_run_by_id(run_id).is_finished, "the run")
        assert [run.status for run in instance.get_runs()] == [dg.DagsterRunStatus.SUCCESS]
        assert box.column("select text from turns") == ["Asked for."]
        assert not {"SENSOR", "SCHEDULER"} & instance.get_daemon_heartbeats().keys()

        with pytest.raises(urllib.error.HTTPError, match="400"):
            ask(address, "{ version }", {"Host": "rebound.example"})

        def one_set_of_daemons():
            beats = instance.get_daemon_heartbeats()
            return "SENSOR" in beats and len({beat.daemon_id for beat in beats.values()}) == 1

        try:
            box.spawn("daemon", "start").communicate()
            eventually(one_set_of_daemons, "the daemon to take over")
            # Its schedule makes up the tick that was missed while it was off.
            eventually(lambda: "digest run" in box.harvest("daemon", "logs").stdout, "the digest")
            assert instance.get_materialized_partitions(dg.AssetKey("daily_digest"))
        finally:
            stop_daemon(box.home)
        ui.terminate()
        assert (ui.communicate()[1], ui.returncode) == ("", 0)


def test_a_port_in_use_gets_one_sentence(box):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "Choose another with --port" in box.harvest("ui", "--port", taken.getsockname()[1], exit_code=1).stderr
