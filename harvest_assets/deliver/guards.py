"""An opt-in stop for a wrong command that a lesson alone did not prevent."""

from dataclasses import dataclass

from harvest_assets.curate.lesson_commands import runs_wrong
from harvest_assets.deliver.recall import IN_SCOPE
from harvest_assets.extract.fixes import Commands
from harvest_assets.store.ledger import Ledger
from harvest_assets.store.own_output import guard_reason

# A guard holds while its lesson is promoted.
_GUARDS = """
SELECT l.learning_id, l.project, wrong_command, right_command FROM guards g
LEFT JOIN aliases a ON a.alias_id = g.learning_id
JOIN learnings l ON l.learning_id = coalesce(a.learning_id, g.learning_id)
WHERE l.status = 'promoted'
"""
_REMOVE = (
    "DELETE FROM guards WHERE learning_id = ?1 OR learning_id IN (SELECT alias_id FROM aliases WHERE learning_id = ?1)"
)
_ORPHANS = (
    "DELETE FROM guards WHERE learning_id NOT IN (SELECT learning_id FROM learnings UNION SELECT alias_id FROM aliases)"
)


@dataclass(frozen=True)
class Guard:
    learning_id: str
    project: str | None
    wrong: str
    right: str


def active_guards(ledger: Ledger) -> list[Guard]:
    return [Guard(*row) for row in ledger.execute(f"{_GUARDS} ORDER BY l.learning_id")]


def set_guard(ledger: Ledger, learning_id: str, commands: Commands) -> None:
    remove_guard(ledger, learning_id)
    ledger.execute("INSERT INTO guards VALUES (?, ?, ?)", (learning_id, *commands))


def remove_guard(ledger: Ledger, learning_id: str) -> bool:
    return ledger.execute(_REMOVE, (learning_id,)).rowcount > 0


def remove_orphaned_guards(ledger: Ledger) -> None:
    ledger.execute(_ORPHANS)


def objection(ledger: Ledger, project: str | None, command_line: str) -> str | None:
    """What the agent is told in place of running this line."""
    for *_, wrong, right in ledger.execute(f"{_GUARDS} AND {IN_SCOPE} ORDER BY l.learning_id", {"project": project}):
        if runs_wrong(command_line, Commands(wrong, right)):
            return guard_reason(right, wrong)
    return None
