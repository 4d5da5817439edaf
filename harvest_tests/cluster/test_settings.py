"""Mistakes in setting a cluster up. The cluster itself is tried by `trial.py`."""


def test_workers_need_the_database_and_the_shared_folders(box, monkeypatch):
    assert "cluster.redis_url" in box.harvest("worker", exit_code=1).stderr
    box.harvest("config", "set", "cluster.redis_url", "redis://127.0.0.1:1")
    assert "needs cluster.postgres_url" in box.harvest("worker", exit_code=1).stderr

    box.harvest("config", "set", "cluster.postgres_url", "postgresql://127.0.0.1:1/harvest")
    monkeypatch.setattr("importlib.util.find_spec", lambda name: None)
    assert ".[cluster]" in box.harvest("worker", exit_code=1).stderr
    monkeypatch.setattr("importlib.util.find_spec", lambda name: name)
    assert f"{box.home.archive} is missing" in box.harvest("worker", exit_code=1).stderr
