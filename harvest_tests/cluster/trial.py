"""Backfills a home folder on two workers, kills one midway, and compares the tables with those of one process.

python -m harvest_tests.cluster.trial [HOME]
"""

import argparse
import os
import signal
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

import dagster as dg

from harvest_assets.admin.demo import Sample
from harvest_assets.defs.instance import postgres_storage
from harvest_assets.store.clock import now
from harvest_assets.store.home import Home
from harvest_assets.store.lineage import read_lineage
from harvest_tests.cluster import servers
from harvest_tests.support.processes import eventually

HARVEST = [sys.executable, "-m", "harvest_assets"]
PRIVATE = ("ANTHROPIC", "CLAUDE", "CODEX", "GEMINI", "OPENAI", "XDG_", "DAGSTER", "HARVEST")
DAY_RUNS = dg.RunsFilter(job_name="days")


def environment(user_home, store, **settings):
    """The caches stay where they are, so that nothing is written into the home folder that is read."""
    caches = {"HF_HOME": "huggingface", "KF_RULE_CACHE_DIR": "harvest-tests/kingfisher"}
    return (
        {name: str(Path.home() / ".cache" / folder) for name, folder in caches.items()}
        | {name: value for name, value in os.environ.items() if not name.startswith(PRIVATE)}
        | {"HOME": str(user_home), "HARVEST_HOME": str(store.root)}
        | {f"HARVEST_CLUSTER_{name.upper()}": value for name, value in settings.items()}
    )


def harvest(env, *arguments):
    subprocess.run([*HARVEST, *arguments], env=env, check=True, stdout=subprocess.DEVNULL)


def worker_store(folder, shared):
    """All that another machine has: the shared archive and lake, and neither the ledger nor the agents' files."""
    store = Home(folder)
    store.create()
    for own, common in ((store.archive, shared.archive), (store.lake, shared.lake)):
        common.mkdir(exist_ok=True)
        own.symlink_to(common)
    return store


def worker_of(instance, run):
    """The process group of the worker that took this run."""
    for entry in instance.all_logs(run.run_id, of_type=dg.DagsterEventType.ENGINE_EVENT):
        if pid := entry.dagster_event.engine_event_data.metadata.get("pid"):
            return os.getpgid(int(pid.value))
    raise AssertionError(f"Run {run.run_id} names no process.")


def kill_a_worker_midway(instance):
    """Returns the run that it was in, which had begun its step but not finished it; or None for now."""

    def is_midway(run):
        kinds = {dg.DagsterEventType.STEP_START, dg.DagsterEventType.STEP_SUCCESS}
        return len(instance.all_logs(run.run_id, of_type=kinds)) == 1

    for run in filter(is_midway, instance.get_runs(DAY_RUNS)):
        worker = worker_of(instance, run)
        os.killpg(worker, signal.SIGSTOP)  # So that it cannot finish between the look and the kill.
        if is_midway(run):
            os.killpg(worker, signal.SIGKILL)
            return run
        os.killpg(worker, signal.SIGCONT)
    return None


def backfill_on_cluster(user_home, scratch, store):
    with ExitStack() as stack:
        settings = {
            "postgres_url": stack.enter_context(servers.postgres(scratch)),
            "redis_url": stack.enter_context(servers.redis(scratch)),
            "lost_after_seconds": "6",
        }
        storage = postgres_storage(settings["postgres_url"])
        instance = stack.enter_context(dg.DagsterInstance.local_temp(str(scratch), overrides=storage))
        env = environment(user_home, store, **settings)
        harvest(env, "track", "--all")

        def start(name, *arguments, env):
            log = scratch / f"{name}.log"
            return stack.enter_context(servers.running([*HARVEST, *arguments], log, env=env)), log

        stores = {name: worker_store(scratch / name, store) for name in ("first", "second")}
        workers = [
            start(name, "worker", "--slots", "1", "--name", name, env=environment(own.root, own, **settings))
            for name, own in stores.items()
        ]
        for process, log in workers:
            servers.wait_for_line(process, log, "[queues]")
        backfill, log = start("backfill", "backfill", env=env)
        killed = eventually(lambda: kill_a_worker_midway(instance) or backfill.poll() is not None, "a run")
        assert backfill.wait() == 0, log.read_text()
        assert killed is not True, "The backfill ended before a worker could be killed."

        runs = instance.get_runs(DAY_RUNS)
        assert instance.get_run_by_id(killed.run_id).is_failure, "The killed worker's run was not given up."
        assert [process.poll() for process, _ in workers].count(None) == 1, "One worker should be left."
        assert not [path for own in stores.values() for path in own.root.glob("ledger*")], "A worker opened a ledger."
        parsed = instance.fetch_materializations(dg.AssetKey("turns"), limit=10_000).records
        # Empty days belong to no run, and the host counts a day again if it holds a fork.
        first_runs = {record.partition_key: record.run_id for record in parsed if record.run_id}
        assert set(first_runs.values()) <= {run.run_id for run in runs}, "The host mined days itself."
        days = instance.get_materialized_partitions(dg.AssetKey("candidates"))
        print(f"{len(days)} days in {len(runs)} runs on two workers, one of them killed in run {killed.run_id[:8]}.")


def tables(store, started):
    """Every published row. The times at which Harvest itself acted are those of this trial, and are left out."""
    with read_lineage(store) as db:
        found = {}
        for (name,) in db.execute("SHOW TABLES").fetchall():
            columns = [
                f'if("{column}" BETWEEN $started AND now(), $started, "{column}")'
                if "TIMESTAMP" in kind
                else f'"{column}"'
                for column, kind, *_ in db.execute(f"DESCRIBE {name}").fetchall()
            ]
            query = f"SELECT md5(row({', '.join(columns)})::TEXT) FROM {name} WHERE $started NOT NULL ORDER BY 1"
            found[name] = db.execute(query, {"started": started}).fetchall()
    return found


def sample_home(folder):
    sample = Sample(folder)
    sample.write_first_week()
    sample.write_second_week()
    return folder


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("home", nargs="?", type=Path, help="A home folder, which is only read. Default: the sample.")
    chosen, started = parser.parse_args().home, now()
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that a cancelled trial cleans up too.
    with tempfile.TemporaryDirectory(prefix="harvest-cluster-") as folder:
        scratch = Path(folder).resolve()
        user_home = chosen.resolve(strict=True) if chosen else sample_home(scratch / "home")
        alone, clustered = Home(scratch / "alone"), Home(scratch / "clustered")
        harvest(environment(user_home, alone), "track", "--all")
        harvest(environment(user_home, alone), "backfill")
        backfill_on_cluster(user_home, scratch, clustered)
        expected, actual = tables(alone, started), tables(clustered, started)
    assert expected["turns"], f"{user_home} holds no transcripts."
    different = [name for name in expected.keys() | actual.keys() if expected.get(name) != actual.get(name)]
    assert not different, f"These tables differ from those of one process: {', '.join(sorted(different))}"
    print(f"All {len(expected)} tables ({sum(map(len, expected.values())):,} rows) equal those of one process.")


if __name__ == "__main__":
    main()
