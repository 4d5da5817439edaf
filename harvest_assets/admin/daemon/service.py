"""Has the system's service manager keep the daemon running, or run the pending work at an interval."""

import os
import plistlib
import re
import subprocess
import sys
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from platformdirs.unix import Unix

from harvest_assets.admin.daemon.process import DAEMON_COMMAND, stop_daemon
from harvest_assets.pipeline.unattended import log_path
from harvest_assets.sources.registry import installed_sources
from harvest_assets.store.atomic import write_if_changed
from harvest_assets.store.errors import HarvestError
from harvest_assets.store.home import Home
from harvest_assets.store.ids import stable_id

# What systemd and launchd have in common: the task they are given, and how they are driven.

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
        """The interval of the installed timer."""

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
    """The variables that say where an agent keeps its files. A service does not see the shell's."""
    environment = _Noting()
    for source in installed_sources().values():
        source.roots(Path.home(), environment)
    return environment.asked


# A launchd agent, kept alive or started at an interval.


class Launchd(Manager):
    @property
    def paths(self) -> list[Path]:
        return [self._plist]

    def render(self, task: Task) -> dict[Path, bytes]:
        # `harvest daemon stop` ends it with status 0, after which it stays stopped.
        kept_running = {"KeepAlive": {"SuccessfulExit": False}, "ThrottleInterval": RESTART_SECONDS}
        agent = {
            "Label": self._label,
            "ProgramArguments": task.command,
            "EnvironmentVariables": task.environment,
            "StandardOutPath": str(task.log),
            "StandardErrorPath": str(task.log),
            "RunAtLoad": True,
            "Nice": 10,
            **({"StartInterval": task.every_seconds} if task.every_seconds else kept_running),
        }
        return {self._plist: plistlib.dumps(agent)}

    def interval(self) -> int | None:
        seconds: int | None = plistlib.loads(self._plist.read_bytes()).get("StartInterval")
        return seconds

    def check(self) -> None:
        call("launchctl", "print", self._domain)

    def enable(self) -> None:
        call("launchctl", "bootstrap", self._domain, str(self._plist))

    def start(self) -> None:
        call("launchctl", "kickstart", f"{self._domain}/{self._label}")

    def uninstall(self) -> None:
        call("launchctl", "bootout", f"{self._domain}/{self._label}", may_fail=True)  # It fails when not loaded.
        self.remove_files()

    @property
    def _label(self) -> str:
        return f"local.{self.name}"

    @property
    def _domain(self) -> str:
        return f"gui/{os.getuid()}"

    @property
    def _plist(self) -> Path:
        return Path.home() / "Library" / "LaunchAgents" / f"{self._label}.plist"


# A systemd user service, with or without a timer.

_SERVICE = """\
[Unit]
Description=Harvest: lessons from coding-agent transcripts

[Service]
ExecStart={command}
Environment={environment}
StandardOutput=append:{log}
StandardError=inherit
Nice=10
"""
_ONCE = "Type=oneshot\n"
# `harvest daemon stop` ends it with status 0, which is not a failure. `mixed` lets it end its own runs.
_KEPT_RUNNING = f"""\
Restart=on-failure
RestartSec={RESTART_SECONDS}
KillMode=mixed

[Install]
WantedBy=default.target
"""
_TIMER = """\
[Unit]
Description=Harvest: look for new transcripts

[Timer]
OnActiveSec=1
OnUnitInactiveSec={seconds}
AccuracySec=10

[Install]
WantedBy=timers.target
"""


class Systemd(Manager):
    @property
    def paths(self) -> list[Path]:
        return [self._unit("timer"), self._unit("service")]

    def render(self, task: Task) -> dict[Path, bytes]:
        service = _SERVICE.format(
            # Variables are expanded in the arguments, but not in the program's path.
            command=" ".join(map(_quoted, [task.command[0], *(word.replace("$", "$$") for word in task.command[1:])])),
            environment=" ".join(_quoted(f"{name}={value}") for name, value in task.environment.items()),
            log=str(task.log).replace("%", "%%"),
        )
        if task.every_seconds is None:
            return {self._unit("service"): (service + _KEPT_RUNNING).encode()}
        timer = _TIMER.format(seconds=task.every_seconds)
        return {self._unit("service"): (service + _ONCE).encode(), self._unit("timer"): timer.encode()}

    def interval(self) -> int | None:
        timer = self._unit("timer")
        match = timer.exists() and re.search(r"^OnUnitInactiveSec=(\d+)$", timer.read_text("utf-8"), re.MULTILINE)
        return int(match[1]) if match else None

    def check(self) -> None:
        _systemctl("daemon-reload")

    def enable(self) -> None:
        _systemctl("daemon-reload")
        _systemctl("enable", "--now", self._present()[0])

    def start(self) -> None:
        _systemctl("start", self._unit("service").name)

    def uninstall(self) -> None:
        _systemctl("disable", "--now", *self._present())
        self.remove_files()
        _systemctl("daemon-reload")

    def _present(self) -> list[str]:
        return [path.name for path in self.paths if path.exists()]

    def _unit(self, kind: str) -> Path:
        return Unix().user_config_path / "systemd" / "user" / f"{self.name}.{kind}"


def _quoted(word: str) -> str:
    """Quotes a word as systemd.syntax(7) reads it, with no specifier expanded."""
    return '"' + word.replace("\\", "\\\\").replace('"', '\\"').replace("%", "%%") + '"'


def _systemctl(*arguments: str) -> None:
    call("systemctl", "--user", *arguments)


MANAGERS: dict[str, type[Manager]] = {"linux": Systemd, "darwin": Launchd}
_SECONDS = {"s": 1, "m": 60, "h": 3600}
_SHORTEST, _LONGEST = 60, 24 * 3600


@dataclass(frozen=True)
class Installed:
    files: list[Path]
    every_seconds: int | None  # None for the daemon.


def parse_interval(text: str) -> int:
    match = re.fullmatch(r"([0-9]{1,6}) ?([smh])", text.strip().lower())
    seconds = int(match[1]) * _SECONDS[match[2]] if match else 0
    if not _SHORTEST <= seconds <= _LONGEST:
        raise HarvestError("The interval must be from 1m to 24h, written like 90s, 5m or 2h.")
    return seconds


def installed_service(home: Home) -> Installed | None:
    if sys.platform not in MANAGERS:
        return None
    manager = _manager(home)
    files = [path for path in manager.paths if path.exists()]
    return Installed(files, manager.interval()) if files else None


def install_service(home: Home, every_seconds: int | None = None) -> Installed:
    """Takes the place of an earlier installation, and of a daemon that was started by hand."""
    manager = _manager(home)
    files = manager.render(task_for(home, every_seconds))
    manager.check()
    uninstall_service(home)
    stop_daemon(home)
    for path, content in files.items():
        write_if_changed(path, content)
    try:
        manager.enable()
    except HarvestError:
        manager.remove_files()
        raise
    return Installed(list(files), every_seconds)


def uninstall_service(home: Home) -> Installed | None:
    """Stops what was installed, and returns it."""
    if installed := installed_service(home):
        _manager(home).uninstall()
    return installed


def start_service(home: Home) -> None:
    _manager(home).start()


def _manager(home: Home) -> Manager:
    if sys.platform not in MANAGERS:
        raise HarvestError("Installing needs systemd or launchd. Have your own scheduler run: harvest daemon once")
    return MANAGERS[sys.platform](service_name(home))
