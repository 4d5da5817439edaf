"""Claude Code's hooks: from the JSON of an event to the JSON of the answer."""

import os
import sqlite3
from collections.abc import Callable, Iterable
from contextlib import closing
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from harvest_assets.deliver import deliveries
from harvest_assets.deliver.lesson_text import bullets
from harvest_assets.deliver.recall import Lesson, relevant, served_project, strongest, within_budget
from harvest_assets.store.home import Home
from harvest_assets.store.ledger import MIGRATIONS, Ledger
from harvest_assets.store.own_output import marked

PROMPT_LESSONS, PROMPT_TOKENS = 3, 300
_MOST_CONSIDERED = 500
_HEADING = "# Lessons from this user's earlier sessions"
_WAIT_SECONDS = 0.1


@dataclass(frozen=True)
class Call:
    """One run of a hook."""

    home: Home
    ledger: Ledger
    hook: "Hook"
    event: dict[str, Any]

    @cached_property
    def project(self) -> str | None:
        return served_project(self.ledger, self.event["cwd"])


@dataclass(frozen=True)
class Hook:
    name: str  # The argument of `harvest hook`, and the channel of its deliveries.
    event: str
    answer: Callable[[Call], dict[str, Any] | None]  # The fields of `hookSpecificOutput`.
    matcher: str | None = None


def run_hook(home: Home, name: str, event: dict[str, Any]) -> dict[str, Any] | None:
    hook = {hook.name: hook for hook in HOOKS}[name]
    if not isinstance(event["session_id"], str) or Path(event["cwd"]).is_relative_to(home.model_calls):
        return None
    # Not `open_ledger`: a hook must not create the store, upgrade it or wait for it.
    address = f"{home.ledger.as_uri()}?mode=rw"
    with closing(sqlite3.connect(address, uri=True, timeout=_WAIT_SECONDS, isolation_level=None)) as ledger:
        ledger.row_factory = sqlite3.Row
        is_newer = ledger.execute("PRAGMA user_version").fetchone()[0] > max(MIGRATIONS)
        answer = None if is_newer else hook.answer(Call(home, ledger, hook, event))
    return answer and {"hookSpecificOutput": {"hookEventName": hook.event, **answer}}


def opening_lessons(home: Home, ledger: Ledger, project: str | None, folder: Path) -> list[Lesson]:
    """All of them, or the strongest that fit the budget."""
    from harvest_assets.store.settings.delivery import DeliverySettings

    lessons = _unsaid(list(strongest(ledger, project, _MOST_CONSIDERED)), folder)
    return within_budget(lessons, DeliverySettings.load(home).session_tokens, _MOST_CONSIDERED)


def _at_session_start(call: Call) -> dict[str, Any] | None:
    # Chosen before those already given are dropped, or each resume would bring more.
    opening = opening_lessons(call.home, call.ledger, call.project, _started_in(call))
    return _deliver(call, _not_yet_given(call, opening))


def _on_prompt(call: Call) -> dict[str, Any] | None:
    best = _unsaid(relevant(call.ledger, call.event["prompt"], call.project, unasked=True), _started_in(call))
    return _deliver(call, _not_yet_given(call, within_budget(best, PROMPT_TOKENS, PROMPT_LESSONS)))


def _started_in(call: Call) -> Path:
    """Instruction files were loaded from there, wherever the agent has moved since."""
    return Path(os.environ.get("CLAUDE_PROJECT_DIR") or call.event["cwd"])


def _unsaid(lessons: list[Lesson], folder: Path) -> Iterable[Lesson]:
    if not lessons:
        return []
    from harvest_assets.deliver.instructions import Instructions, claude_files, read_texts  # Most prompts need none.

    instructions = Instructions(read_texts(claude_files(folder)))
    return (lesson for lesson in lessons if not instructions.say(lesson.text))


def _not_yet_given(call: Call, lessons: list[Lesson]) -> list[Lesson]:
    given = deliveries.given_in_session(call.home, call.ledger, call.event["session_id"])
    return [lesson for lesson in lessons if lesson.learning_id not in given]


def _deliver(call: Call, lessons: list[Lesson]) -> dict[str, Any] | None:
    if not lessons:
        return None
    ids = [lesson.learning_id for lesson in lessons]
    deliveries.record(call.home, call.ledger, ids, call.hook.name, call.project, call.event["session_id"])
    return {"additionalContext": marked(f"{_HEADING}\n{bullets(lesson.text for lesson in lessons)}")}


def _before_command(call: Call) -> dict[str, Any] | None:
    from harvest_assets.deliver.guards import objection  # The other hooks parse no commands.

    reason = objection(call.ledger, call.project, call.event["tool_input"]["command"])
    return {"permissionDecision": "deny", "permissionDecisionReason": reason} if reason else None


GUARD = Hook("guard", "PreToolUse", _before_command, matcher="Bash")  # Installed by `harvest guard` only.
HOOKS = (
    Hook("session-start", "SessionStart", _at_session_start),
    Hook("prompt", "UserPromptSubmit", _on_prompt),
    GUARD,
)
