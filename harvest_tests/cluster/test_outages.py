"""What a backfill says when a part of the cluster is not there."""

import shutil

import dagster as dg
import pytest

from harvest_assets.store.errors import HarvestError
from harvest_assets.store.settings.sections import ClusterSettings
from harvest_tests.cluster.servers import free_port, redis
from harvest_tests.support.sessions import Session

pytest.importorskip("dagster_celery", reason="Needs the cluster extra")


def hand_out_a_day(redis_url):
    from harvest_assets.defs.cluster.broker import open_launcher
    from harvest_assets.defs.cluster.dispatch import Dispatcher

    with open_launcher(ClusterSettings(redis_url=redis_url)) as launcher:
        Dispatcher(dg.DagsterInstance.ephemeral(), launcher, [], lost_after=0).mine(["2026-01-01"])


@pytest.mark.skipif(not shutil.which("redis-server"), reason="Needs redis-server")
def test_no_worker_and_then_no_redis(tmp_path, monkeypatch):
    monkeypatch.setattr("kombu.utils.functional.sleep", lambda seconds: None)  # Between its attempts to connect.
    with redis(tmp_path) as url, pytest.raises(HarvestError, match="No worker answers"):
        hand_out_a_day(url)
    with pytest.raises(HarvestError, match="redis_url does not answer"):
        hand_out_a_day(url)


def test_no_postgres(box, monkeypatch):
    monkeypatch.setattr("time.sleep", lambda seconds: None)
    box.save(Session("one").says("Hello."))
    box.harvest("track", "--all")
    box.harvest("config", "set", "cluster.postgres_url", f"postgresql://ada:walnut@127.0.0.1:{free_port()}/harvest")
    said = box.harvest("backfill", exit_code=1).stderr
    assert "cluster.postgres_url" in said and "walnut" not in said
