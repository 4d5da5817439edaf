"""The tools by which the running agent reads its project's packets."""

import os
import subprocess
import sys
from dataclasses import dataclass
from typing import Annotated

from pydantic import Field

from harvest_assets.reading.packets import ALL_READ
from harvest_assets.reading.packets.answers import AgentAnswer, Rule
from harvest_assets.store.errors import HarvestError
from harvest_assets.store.home import Home
from harvest_assets.store.own_output import marked


@dataclass(frozen=True)
class Reading:
    home: Home
    folder: str

    def read_packet(self, page: Annotated[int, Field(ge=1)] = 1) -> str:
        """A page of this project's unread history, with instructions. Only when the user asks to have it read."""
        return self._then_audit(self._harvest("read", "--page", str(page)))

    def answer_packet(
        self,
        packet: Annotated[str, Field(description="The packet's id.")],
        rules: list[Rule],
        model: Annotated[str | None, Field(description="The name of the model that you are.")] = None,
    ) -> str:
        """Takes the rules that a whole packet shows. They wait for the user's review."""
        answer = AgentAnswer(packet=packet, rules=rules, model=model).model_dump_json()
        return self._then_audit(self._harvest("read", "--answer", "-", stdin=answer))

    def _then_audit(self, told: str) -> str:
        return marked(f"{told}\n\n{self._harvest('audit', '--report')}") if told.endswith(ALL_READ) else told

    def _harvest(self, *arguments: str, stdin: str = "") -> str:
        """In a process of its own: mining loads Dagster and the models, and the server lives as long as the agent."""
        python = [sys.executable, "-E", "-P", "-X", "utf8"]  # The agent's PYTHONPATH may lead into the project.
        done = subprocess.run(
            [*python, "-m", "harvest_assets", *arguments, f"--project={self.folder}"],
            input=stdin,
            capture_output=True,
            encoding="utf-8",
            env={**os.environ, "HARVEST_HOME": str(self.home.root)},
        )
        if done.returncode:
            raise HarvestError(done.stderr.strip().rpartition("\n")[2].removeprefix("Error: "))
        return done.stdout.strip()
