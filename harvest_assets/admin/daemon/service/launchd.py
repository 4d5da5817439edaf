"""A launchd agent, kept alive or started at an interval."""

import os
import plistlib
from pathlib import Path

from harvest_assets.admin.daemon.service.manager import RESTART_SECONDS, Manager, Task, call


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
