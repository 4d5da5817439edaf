"""Every test gets its own home folder and store, and an environment with nothing of the developer's in it."""

import os
import shutil
from contextlib import contextmanager
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from harvest_assets.store.home import Home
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
# Many tests start processes, which would each compile the source again.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)

GRAPH_TESTS = Path(__file__).parent / "defs"
# They start first, so that no worker is left alone with one at the end.
LONGEST_FILES = (
    "test_faults",
    "test_reading",
    "test_daemon",
    "test_backup",
    "test_rebuilding",
    "test_joining",
    "test_clocks",
    "test_upkeep",
    "test_incremental",
    "test_over_time",
    "test_graph",
    "test_forget",
    "test_ui",
    "test_pages",
    "test_input",
    "test_storage_creation",
)


def pytest_xdist_auto_num_workers():
    return os.cpu_count() + 1  # Some tests mostly wait, for a daemon or the disk.


def pytest_collection_modifyitems(items):
    places = {name: place for place, name in enumerate(LONGEST_FILES)}
    items.sort(key=lambda item: places.get(item.path.stem, len(places)))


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
def new_history(tmp_path_factory, clean_environment):
    """Creating Dagster's tables takes a second, so stores start from a copy."""
    from harvest_assets.defs.instance import open_instance

    home = Home(tmp_path_factory.mktemp("instance"))
    open_instance(home).dispose()
    return home.dagster


@pytest.fixture(scope="session")
def backfilled_history(tmp_path_factory, new_history):
    """As a backfill of nothing leaves it, which spares each store the recording of hundreds of empty days."""
    with _sandbox(tmp_path_factory.mktemp("backfilled"), new_history) as box:
        box.harvest("backfill")
    return box.home.dagster


def _history_for(request, new_history, backfilled_history):
    is_new = request.path.is_relative_to(GRAPH_TESTS) or request.node.get_closest_marker("new_history")
    return new_history if is_new else backfilled_history


@contextmanager
def _sandbox(root, history):
    box = Sandbox(root.resolve())
    shutil.copytree(history, box.home.dagster)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HOME", str(box.user_home))
        patch.setenv("HARVEST_HOME", str(box.home.root))
        yield box


@pytest.fixture
def box(request, tmp_path, new_history, backfilled_history):
    with _sandbox(tmp_path, _history_for(request, new_history, backfilled_history)) as box:
        yield box


@pytest.fixture(scope="module")
def shared_box(request, tmp_path_factory, new_history, backfilled_history):
    """One store for all the tests of a module."""
    with _sandbox(tmp_path_factory.mktemp("shared"), _history_for(request, new_history, backfilled_history)) as box:
        yield box


@pytest.fixture(scope="session")
def decided_store(tmp_path_factory, backfilled_history):
    with _sandbox(tmp_path_factory.mktemp("decided"), backfilled_history) as box:
        box.ingest(*history())
        reject_the_unwanted(box)
    shutil.rmtree(box.user_home / ".claude")
    return box.home.root


@pytest.fixture
def decided(box, decided_store):
    """A store with a decision in it, whose transcripts the agent has since deleted. Gives its lineage."""
    shutil.rmtree(box.home.root)
    shutil.copytree(decided_store, box.home.root)
    return lineage(box)
