"""The agents' hooks: from the JSON of an event to the JSON of the answer."""

import os
from collections.abc import Callable, Iterable
from contextlib import closing
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from harvest_assets.deliver import deliveries
from harvest_assets.deliver.hooks import choosing
from harvest_assets.deliver.hooks.contexts import Context, open_context
from harvest_assets.deliver.hooks.events import Event
from harvest_assets.deliver.lesson_text import bullets
from harvest_assets.deliver.recall import Lesson, relevant, served_project
from harvest_assets.store.home import Home
from harvest_assets.store.ledger import MIGRATIONS, Ledger, connect_ledger
from harvest_assets.store.own_output import PAUSED, marked

Answer = dict[str, Any] | None

_HEADING = "# Lessons from this user's earlier sessions"
_FIX_HEADING = "# This error came up in earlier sessions"
_HELD_BACK = '# Not shown: {:,} more. Before a task, ask Harvest\'s `recall` tool, or run `harvest recall "TASK"`.'
_IN_RULEBOOK = "rulebook: "  # Before a text, in the record of what was given.
_WAIT_SECONDS = 0.1


@dataclass(frozen=True)
class Call:
    """One run of a hook."""

    name: str  # The argument of `harvest hook`, and the channel of its deliveries.
    caller: str  # An agent, or the plug-in.
    event: Event
    home: Home
    ledger: Ledger
    context: Context

    @cached_property
    def project(self) -> str | None:
        return served_project(self.ledger, self.event.cwd)

    def unsaid(self, lessons: list[Lesson]) -> Iterable[Lesson]:
        return choosing.unsaid(lessons, self.event.agent, self.event.started_in)

    def lacking(self, lessons: Iterable[Lesson]) -> list[Lesson]:
        return list({lesson.text: lesson for lesson in lessons if not self.context.holds(lesson.text)}.values())

    def about_action(self) -> tuple[list[Lesson], list[Lesson]]:
        waiting = self.lacking(choosing.considered(self.ledger, self.project))
        return choosing.about_action(self.ledger, self.project, self.event, waiting)


def run_hook(home: Home, name: str, event: dict[str, Any], caller: str = "claude") -> Answer:
    happened = Event.read(caller, event)
    if happened.cwd.is_relative_to(home.model_calls):
        return None
    # Not `open_ledger`: a hook must not create the store, upgrade it or wait for it.
    with closing(connect_ledger(home, _WAIT_SECONDS)) as ledger:
        if ledger.execute("PRAGMA user_version").fetchone()[0] > max(MIGRATIONS):
            return None
        subagent_id = happened.subagent_id or (os.urandom(8).hex() if name == "subagent-start" else "")
        with open_context(home, happened.session_id, subagent_id) as context:
            context.follow(happened.latest_summary())
            return HOOKS[name](Call(name, caller, happened, home, ledger, context))


def _at_session_start(call: Call) -> Answer:
    if call.event.starts_afresh:
        call.context.restart(call.caller)
    return _deliver(call, "SessionStart", opening=True)


def _at_subagent_start(call: Call) -> Answer:
    return _deliver(call, "SubagentStart", opening=True)


def _before_compaction(call: Call) -> None:
    call.context.empty()


def _on_prompt(call: Call) -> Answer:
    """The rulebook's lessons rank highest, and must not take the few places of those that it held back."""
    best = relevant(call.ledger, call.event.prompt, call.project, unasked=True)
    held_back = [lesson for lesson in best if not call.context.holds(_IN_RULEBOOK + lesson.text)]
    return _deliver(call, "UserPromptSubmit", choosing.few(call.unsaid(held_back)))


def _on_action(call: Call) -> Answer:
    """A command or an edit, and the lessons about it that the agent lacks."""
    named, similar = call.about_action()
    if call.event.can_be_refused and (refusal := _pause(call, named)):
        return refusal
    return _deliver(call, "PreToolUse", choosing.few(call.unsaid(call.lacking([*named, *similar]))))


def _before_action(call: Call) -> Answer:
    """Answers before a tool runs, for the agents whose `action` hook runs afterwards."""
    return _pause(call, call.about_action()[0])


def _pause(call: Call, named: list[Lesson]) -> Answer:
    """No agent shows its model a hook's text before the action runs, unless that text refuses the action."""
    if not (named and choosing.settings(call.home).pause_for_lessons):
        return None
    chosen = choosing.few(call.unsaid(named))
    new = call.context.claim([lesson.text for lesson in chosen])
    text = _handed_over(call, PAUSED, [lesson for lesson in chosen if lesson.text in new])
    return call.event.denying(text) if text else None


def _on_failure(call: Call) -> Answer:
    """The fix comes even if the rulebook held it, since the agent has just missed it there."""
    line = call.event.command
    fixes = choosing.few(choosing.fixes_for(call.ledger, call.project, line, *call.event.outcome)) if line else []
    new = call.context.claim([text for fix in fixes for text in (fix.text, _FIX_HEADING + fix.text)])
    return _answer(call, "PostToolUseFailure", _FIX_HEADING, [fix for fix in fixes if _FIX_HEADING + fix.text in new])


def _guard(call: Call) -> Answer:
    from harvest_assets.deliver.guards import objection  # Most hooks parse no commands.

    reason = objection(call.ledger, call.project, call.event.command)
    return call.event.denying(reason) if reason else None


def _at_session_end(call: Call) -> None:
    from harvest_assets.deliver.hooks.mining import start_mining

    if call.project:
        start_mining(call.home)


def _deliver(call: Call, usual_event: str, fitting: Iterable[Lesson] = (), opening: bool = False) -> Answer:
    """Gives the lessons that fit.

    They are chosen before those already given are dropped, or each resume would bring more.
    """
    lessons, held_back = list(fitting), 0
    if call.context.take_debt() or opening:
        agent, folder = call.event.agent, call.event.started_in
        rulebook, held_back = choosing.opening_lessons(call.home, call.ledger, call.project, agent, folder)
        lessons = rulebook + lessons
        call.context.claim([_IN_RULEBOOK + lesson.text for lesson in rulebook])
    by_text = {lesson.text: lesson for lesson in lessons}
    new = call.context.claim([*by_text, _HELD_BACK] if held_back else list(by_text))
    footer = _HELD_BACK.format(held_back) if _HELD_BACK in new else ""
    return _answer(call, usual_event, _HEADING, [lesson for text, lesson in by_text.items() if text in new], footer)


def _answer(call: Call, usual_event: str, heading: str, lessons: list[Lesson], footer: str = "") -> Answer:
    text = _handed_over(call, heading, lessons, footer)
    return call.event.adding(text, usual_event) if text else None


def _handed_over(call: Call, heading: str, lessons: list[Lesson], footer: str = "") -> str:
    """The text for the agent, with the delivery recorded."""
    if not (lessons or footer):
        return ""
    ids = [lesson.learning_id for lesson in lessons]
    deliveries.record(call.home, call.ledger, ids, call.name, call.project, call.event.session_id)
    parts = (heading, bullets(lesson.text for lesson in lessons), footer)
    return marked("\n".join(filter(None, parts)))


HOOKS: dict[str, Callable[[Call], Answer]] = {
    "session-start": _at_session_start,
    "subagent-start": _at_subagent_start,
    "compact": _before_compaction,
    "prompt": _on_prompt,
    "action": _on_action,
    "pause": _before_action,
    "failure": _on_failure,
    "guard": _guard,
    "session-end": _at_session_end,
}
