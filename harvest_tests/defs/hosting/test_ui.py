"""`harvest ui`, driven through the requests that its pages make."""

import json
import re
import socket
import urllib.error
import urllib.request

import dagster as dg
import pytest

from harvest_assets.admin.daemon.process import stop_daemon
from harvest_assets.definitions import defs
from harvest_assets.defs.instance import open_instance
from harvest_tests.support.processes import ended_afterwards, eventually
from harvest_tests.support.sessions import Session, days_ago

LAUNCH = """mutation ($selector: JobOrPipelineSelector!, $day: String!) {
  launchRun(executionParams: {
    selector: $selector, executionMetadata: {tags: [{key: "dagster/partition", value: $day}]}
  }) { ... on LaunchRunSuccess { run { id } } } }"""
RELOAD = """mutation { reloadRepositoryLocation(repositoryLocationName: "harvest") {
  ... on WorkspaceLocationEntry { locationOrLoadError { ... on RepositoryLocation { repositories { name } } } } } }"""
SENSOR = """{ sensorOrError(sensorSelector: {
  repositoryLocationName: "harvest", repositoryName: "__repository__", sensorName: "new_transcripts"
}) { ... on Sensor { sensorState { id ticks(limit: 1) { skipReason } } } } }"""
STOP = "mutation ($id: String!) { stopSensor(id: $id) { __typename } }"
PREVIEW = """query ($assets: [AssetKeyInput!]!, $day: String!) {
  assetBackfillPreview(params: {assetSelection: $assets, partitionNames: [$day]}) {
    assetKey { path } partitions { ranges { start } } } }"""
JOB = {"repositoryLocationName": "harvest", "repositoryName": "__repository__", "jobName": "harvest"}


def ask(address, query, headers=None, **variables):
    body = json.dumps({"query": query, "variables": variables}).encode()
    request = urllib.request.Request(
        f"{address}/graphql", body, {"Content-Type": "application/json", **(headers or {})}
    )
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as response:
        return json.load(response)["data"]


def test_the_ui_mines_only_what_is_asked_shows_the_digest_and_gives_way_to_the_daemon(box):
    box.save(Session("old", start=days_ago(3)).says("Asked for."))
    box.save(Session("other", start=days_ago(30)).says("Not asked for."), days_old=30)
    box.harvest("track", "--all")
    with ended_afterwards(box.spawn("ui", "--port", 0)) as ui, open_instance(box.home) as instance:
        address = re.search(r"http://\S+", ui.stderr.readline())[0]
        key = re.search(r"http://\S+", ui.stderr.readline())[0]
        assert ask(address, RELOAD)["reloadRepositoryLocation"]["locationOrLoadError"]["repositories"]
        everything = [{"path": key.path} for key in defs.resolve_asset_graph().materializable_asset_keys]
        planned = ask(address, PREVIEW, assets=everything, day="2025-03-01")["assetBackfillPreview"]
        assert {"assetKey": {"path": ["daily_digest"]}, "partitions": {"ranges": [{"start": "2025-03-01"}]}} in planned
        run_id = ask(address, LAUNCH, selector=JOB, day=f"{days_ago(3):%F}")["launchRun"]["run"]["id"]
        eventually(lambda: instance.get_run_by_id(run_id).is_finished, "the run")
        assert [run.status for run in instance.get_runs()] == [dg.DagsterRunStatus.SUCCESS]
        assert box.column("select text from turns") == ["Asked for."]
        eventually(lambda: "without the daemon" in str(ask(address, SENSOR)), "the sensor to say why it idles")

        [written] = instance.fetch_materializations(dg.AssetKey("daily_digest"), limit=9).records
        page = address + written.asset_materialization.metadata["link"].value
        browser = urllib.request.build_opener(urllib.request.ProxyHandler({}), urllib.request.HTTPCookieProcessor())
        with pytest.raises(urllib.error.HTTPError, match="403"):
            browser.open(page)
        browser.open(key).close()
        with browser.open(page) as response:
            assert f"{days_ago(3):%F} was quiet: 1 session" in response.read().decode()

        with pytest.raises(urllib.error.HTTPError, match="400"):
            ask(address, "{ version }", {"Host": "rebound.example"})

        try:
            box.save(Session("new").says("For the daemon."))
            box.spawn("daemon", "start").communicate()
            eventually(lambda: "For the daemon." in box.column("select text from turns"), "the daemon to take over")
            assert box.json("daemon", "status")["switched_off"] == []
            ask(address, STOP, id=ask(address, SENSOR)["sensorOrError"]["sensorState"]["id"])
            assert "Switched off in the UI: new_transcripts" in box.harvest("daemon", "status").stdout
        finally:
            stop_daemon(box.home)
        ui.terminate()
        assert (ui.communicate()[1], ui.returncode) == ("", 0)


def test_a_port_in_use_gets_one_sentence(box):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "Choose another with --port" in box.harvest("ui", "--port", taken.getsockname()[1], exit_code=1).stderr
