"""Which folders the user has opted in."""

import os
import re
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from harvest_assets.store.file_paths import is_within, normalize
from harvest_assets.store.ledger import Ledger, transaction
from harvest_assets.store.state import Flag, Key

EVERYTHING = ""
ANY_AGENT = ""
PUBLISH_DUE = Key("publish_due", str)
INTAKE_DUE = Key("intake_due", str)
DRAFT_REFUSED = Flag("draft_refused")  # The ledger holds lessons of a run that failed its checks.


@dataclass(frozen=True)
class Rule:
    path: str
    agent: str
    included: bool
    first_run_at: datetime | None


class Tracking:
    def __init__(self, ledger: Ledger) -> None:
        rows = ledger.execute("SELECT * FROM tracked ORDER BY length(path) DESC, agent DESC")
        self.rules = [
            Rule(path, agent, bool(included), first_run_at and datetime.fromisoformat(first_run_at))
            for path, agent, included, first_run_at in rows
        ]

    def __bool__(self) -> bool:
        return any(rule.included for rule in self.rules)

    def covers_agent(self, agent: str) -> bool:
        return any(rule.included and rule.agent in (ANY_AGENT, agent) for rule in self.rules)

    def rule_for(self, agent: str | None, *folders: str | None) -> Rule | None:
        """The most specific rule that holds one of these folders, if it opts in. No agent means any."""
        for rule in self.rules:
            inside = rule.path == EVERYTHING or any(folder and is_within(folder, rule.path) for folder in folders)
            if inside and (rule.agent in (ANY_AGENT, agent) or (agent is None and rule.included)):
                return rule if rule.included else None
        return None


def tracking_of_handed_in(ledger: Ledger) -> Tracking:
    """What is imported or put in the inbox needs no tracking, but a folder that the user left out stays out."""
    tracking = Tracking(ledger)
    tracking.rules.append(Rule(EVERYTHING, ANY_AGENT, included=True, first_run_at=None))
    return tracking


def typed_path(text: str | Path) -> str:
    """A folder as the user typed it. It may be of another machine, and need not exist here."""
    if re.match(r"[A-Za-z]:[\\/]|\\\\", str(text)):
        return normalize(str(text))
    return normalize(os.path.realpath(os.path.expanduser(text)))  # noqa: PTH111 (pathlib raises for `~typo`)


def track(ledger: Ledger, path: str, agent: str = ANY_AGENT) -> None:
    with transaction(ledger):
        ledger.execute(
            "DELETE FROM tracked WHERE NOT included AND path = :path AND :agent IN ('', agent)",
            {"path": path, "agent": agent},
        )
        ledger.execute("INSERT OR IGNORE INTO tracked VALUES (?, ?, 1, NULL)", (path, agent))
        INTAKE_DUE.set(ledger, "the tracked projects changed")


def untrack(ledger: Ledger, path: str, agent: str = ANY_AGENT) -> bool:
    """Stops reading the folder and all below it. Returns whether any of it was tracked."""
    with transaction(ledger):
        dropped = [
            rule
            for rule in Tracking(ledger).rules
            if rule.included
            and agent in (ANY_AGENT, rule.agent)
            and (path == EVERYTHING or (rule.path and is_within(rule.path, path)))
        ]
        ledger.executemany("DELETE FROM tracked WHERE path = ? AND agent = ?", [(r.path, r.agent) for r in dropped])
        still_covered = Tracking(ledger).rule_for(agent or None, path) is not None or _is_handed_in(ledger, path)
        # Kept even when no wider rule exists, so that a later `track --all` does not undo this choice.
        if (dropped or still_covered) and (path != EVERYTHING or agent):
            leave_out(ledger, path, agent)
    return bool(dropped) or still_covered


def leave_out(ledger: Ledger, path: str, agent: str = ANY_AGENT) -> None:
    ledger.execute("INSERT OR REPLACE INTO tracked VALUES (?, ?, 0, NULL)", (path, agent))


def _is_handed_in(ledger: Ledger, path: str) -> bool:
    """The inbox and imports bring sessions of folders that no rule covers."""
    folders = ledger.execute("SELECT DISTINCT cwd FROM transcripts WHERE cwd NOT NULL")
    return path != EVERYTHING and any(is_within(folder, path) for (folder,) in folders)


def note_first_run(ledger: Ledger, moment: str) -> None:
    """For the rules that no run has followed yet."""
    ledger.execute("UPDATE tracked SET first_run_at = ?1 WHERE first_run_at IS NULL", (moment,))


def rewind_first_runs(ledger: Ledger, moment: str) -> None:
    ledger.execute("UPDATE tracked SET first_run_at = ?1 WHERE first_run_at > ?1", (moment,))
