"""A systemd user service, with or without a timer."""

import re
from pathlib import Path

from platformdirs.unix import Unix

from harvest_assets.admin.daemon.service.manager import RESTART_SECONDS, Manager, Task, call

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
    """As systemd.syntax(7) reads it, with no specifier expanded."""
    return '"' + word.replace("\\", "\\\\").replace('"', '\\"').replace("%", "%%") + '"'


def _systemctl(*arguments: str) -> None:
    call("systemctl", "--user", *arguments)
