"""What systemd and launchd have in common: the task they are given, and how they are driven."""

import os
import subprocess
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from harvest_assets.admin.daemon.process import DAEMON_COMMAND
from harvest_assets.pipeline.unattended import log_path
from harvest_assets.sources.registry import installed_sources
from harvest_assets.store.errors import HarvestError
from harvest_assets.store.home import Home
from harvest_assets.store.ids import stable_id

RESTART_SECONDS = 10
# Places only. A service's file is no home for a key.
_PASSED_ON = ("PATH", "TZ", "HF_HOME", "HF_HUB_CACHE", "XDG_CACHE_HOME", "XDG_CONFIG_HOME", "XDG_DATA_HOME")


@dataclass(frozen=True)
class Task:
    command: list[str]
    environment: dict[str, str]
    log: Path
    every_seconds: int | None  # None to keep it running.


@dataclass(frozen=True)
class Manager(ABC):
    name: str

    @property
    @abstractmethod
    def paths(self) -> list[Path]:
        """Every file that an installation may have written."""

    @abstractmethod
    def render(self, task: Task) -> dict[Path, bytes]: ...

    @abstractmethod
    def interval(self) -> int | None:
        """That of the installed timer."""

    @abstractmethod
    def check(self) -> None:
        """Raises unless the manager answers for this user."""

    @abstractmethod
    def enable(self) -> None:
        """Starts it now, and at every login."""

    @abstractmethod
    def start(self) -> None: ...

    @abstractmethod
    def uninstall(self) -> None: ...

    def remove_files(self) -> None:
        for path in self.paths:
            path.unlink(missing_ok=True)


def call(*command: str, may_fail: bool = False) -> None:
    advice = "Without a service manager, use: harvest daemon start"
    try:
        result = subprocess.run(command, capture_output=True, text=True, errors="replace", stdin=subprocess.DEVNULL)
    except FileNotFoundError as error:
        raise HarvestError(f"{command[0]} is not on the PATH. {advice}") from error
    if result.returncode and not may_fail:
        raise HarvestError(f"`{' '.join(command)}` failed: {result.stderr.strip().rstrip('.')}. {advice}")


def service_name(home: Home) -> str:
    """A second store gets a service of its own."""
    return "harvest" if home == Home.usual() else f"harvest-{stable_id(str(home.root), length=8)}"


def task_for(home: Home, every_seconds: int | None) -> Task:
    names = sorted({*_PASSED_ON, *_agents_variables()} & os.environ.keys())
    environment = {name: os.environ[name] for name in names} | {"HARVEST_HOME": str(home.root)}
    command = [*DAEMON_COMMAND, "once" if every_seconds else "run"]
    for value in (*command, *environment.values()):
        if not value.isprintable():
            raise HarvestError(f"A service's file cannot hold {value!r}, which has a control character.")
    return Task(command, environment, log_path(home), every_seconds)


class _Noting(Mapping[str, str]):
    """The environment, noting which names are looked up."""

    def __init__(self) -> None:
        self.asked: set[str] = set()

    def __getitem__(self, name: str) -> str:
        self.asked.add(name)
        return os.environ[name]

    def __iter__(self) -> Iterator[str]:
        return iter(os.environ)

    def __len__(self) -> int:
        return len(os.environ)


def _agents_variables() -> set[str]:
    """Those that say where an agent keeps its files. A service does not see the shell's."""
    environment = _Noting()
    for source in installed_sources().values():
        source.roots(Path.home(), environment)
    return environment.asked
