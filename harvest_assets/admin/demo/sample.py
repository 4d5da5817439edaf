"""The sample's fortnight, laid out as a home folder whose day 14 is yesterday."""

import os
from datetime import datetime, timedelta
from importlib.resources import files
from pathlib import Path
from uuid import NAMESPACE_URL, uuid5

import yaml

from harvest_assets.admin.demo.formats import SampleSession
from harvest_assets.store.clock import now

DAYS = 14


class Sample:
    def __init__(self, user_home: Path) -> None:
        script = yaml.safe_load(files("harvest_sample").joinpath("fortnight.yaml").read_text("utf-8"))
        self._user_home = user_home
        self._files: dict[str, str] = script["files"]
        self._today = now().astimezone().replace(hour=0, minute=0, second=0, microsecond=0)
        self.delivered_at = self._start_of(script["delivered_on_day"])
        self.sessions = [
            SampleSession(
                str(uuid5(NAMESPACE_URL, f"harvest-sample/{number}")),
                session["agent"],
                user_home / "code" / session["project"],
                self._start_of(session["day"]) + timedelta(hours=9, minutes=20 * number),
                session["steps"],
            )
            for number, session in enumerate(script["sessions"])
        ]
        self.projects = sorted({session.folder for session in self.sessions})

    def write_first_week(self) -> int:
        """With the projects' folders. Returns how many sessions it has."""
        for project in self.projects:
            (project / ".git").mkdir(parents=True)
        written_at = (self._start_of(0) + timedelta(hours=12)).timestamp()
        for name, text in self._files.items():
            (path := self._user_home / "code" / name).parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text, "utf-8")
            os.utime(path, (written_at, written_at))  # The audit dates a line by this where git has no date.
        return self._write([session for session in self.sessions if session.started_at < self.delivered_at])

    def write_second_week(self) -> int:
        return self._write([session for session in self.sessions if session.started_at >= self.delivered_at])

    def _write(self, sessions: list[SampleSession]) -> int:
        for session in sessions:
            session.write(self._user_home)
        return len(sessions)

    def _start_of(self, day: int) -> datetime:
        return self._today - timedelta(days=DAYS + 1 - day)
