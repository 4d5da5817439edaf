"""Every test gets its own home folder and store, and an environment with nothing of the developer's in it."""

import os
import shutil
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from harvest_tests.support.sandbox import Sandbox
from harvest_tests.support.small_history import history, lineage, reject_the_unwanted

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=[HealthCheck.too_slow]
)
settings.load_profile("seeded")

PRIVATE = ("ANTHROPIC", "CLAUDE", "CODEX", "GEMINI", "OPENAI", "XDG_", "DAGSTER", "HARVEST")
# Downloaded models and compiled redaction rules are shared, or each test would make its own.
os.environ.setdefault("HF_HOME", str(Path.home() / ".cache/huggingface"))
os.environ.setdefault("KF_RULE_CACHE_DIR", str(Path.home() / ".cache/harvest-tests/kingfisher"))


def _holds(folder, program):
    return shutil.which(program, path=folder)


@pytest.fixture(scope="session", autouse=True)
def clean_environment(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith(PRIVATE)]:
            patch.delenv(name)
        patch.setenv("HOME", str(tmp_path_factory.mktemp("home")))
        # With an agent installed, the audit would offer it. A folder that also holds git has to stay.
        folders = [f for f in os.get_exec_path() if _holds(f, "git") or not (_holds(f, "claude") or _holds(f, "codex"))]
        patch.setenv("PATH", os.pathsep.join(folders))
        patch.setenv("NO_COLOR", "1")
        yield


@pytest.fixture(scope="session")
def empty_dagster_instance(tmp_path_factory, clean_environment):
    """Creating Dagster's tables takes a second, so stores start from a copy."""
    from harvest_assets.defs.launch import open_instance
    from harvest_assets.store.home import Home

    home = Home(tmp_path_factory.mktemp("instance"))
    open_instance(home).dispose()
    return home.dagster


def _sandbox(root, instance):
    box = Sandbox(root.resolve())
    shutil.copytree(instance, box.home.dagster)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HOME", str(box.user_home))
        patch.setenv("HARVEST_HOME", str(box.home.root))
        yield box


@pytest.fixture
def box(tmp_path, empty_dagster_instance):
    yield from _sandbox(tmp_path, empty_dagster_instance)


@pytest.fixture(scope="module")
def shared_box(tmp_path_factory, empty_dagster_instance):
    """One store for all the tests of a module."""
    yield from _sandbox(tmp_path_factory.mktemp("shared"), empty_dagster_instance)


@pytest.fixture
def decided(box):
    """A store with a decision in it, whose transcripts the agent has since deleted. Gives its lineage."""
    box.ingest(*history())
    reject_the_unwanted(box)
    shutil.rmtree(box.user_home / ".claude")
    return lineage(box)
