"""Which lessons fit a moment: the start of a session, a prompt, a command or an edit, and a failure."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from harvest_assets.deliver.hooks.events import Event
from harvest_assets.deliver.recall import Lesson, count_in_scope, relevant, strongest, with_signature, within_budget
from harvest_assets.store.errors import HarvestError
from harvest_assets.store.home import Home
from harvest_assets.store.ledger import Ledger

if TYPE_CHECKING:
    from harvest_assets.store.settings.delivery import DeliverySettings

_FEW_LESSONS, _FEW_TOKENS = 3, 300
_MOST_CONSIDERED = 500
_MOST_EDITED = 20


def settings(home: Home) -> "DeliverySettings":
    """A hook cannot report a slip in config.toml, as every command does, and it must not cost the agent its lessons."""
    from harvest_assets.store.settings.delivery import DeliverySettings  # Most hooks read no settings.

    try:
        return DeliverySettings.load(home)
    except HarvestError:
        return DeliverySettings()


def opening_lessons(
    home: Home, ledger: Ledger, project: str | None, agent: str, folder: Path
) -> tuple[list[Lesson], int]:
    """The lessons for a session's start: all, or the pinned and the strongest that fit the budget.

    And how many are held back.
    """
    best = list(considered(ledger, project))
    needed = list(unsaid(best, agent, folder))
    chosen = within_budget(needed, settings(home).session_tokens, _MOST_CONSIDERED)
    return chosen, len(needed) - len(chosen) + count_in_scope(ledger, project) - len(best)


def few(lessons: Iterable[Lesson]) -> list[Lesson]:
    return within_budget(lessons, _FEW_TOKENS, _FEW_LESSONS)


def unsaid(lessons: list[Lesson], agent: str, folder: Path) -> Iterable[Lesson]:
    """The lessons, without those that the agent's instruction files hold."""
    if not lessons:
        return []
    from harvest_assets.deliver.instructions import Instructions, texts_of  # Most calls need none.

    instructions = Instructions(texts_of(agent, folder))
    return (lesson for lesson in lessons if not instructions.say(lesson.text))


def naming_command(line: str, waiting: list[Lesson]) -> Iterator[Lesson]:
    """Those that name the command or forbid it."""
    from harvest_assets.curate.lesson_commands import commands_in, runs_wrong
    from harvest_assets.extract.commands import steps_of
    from harvest_assets.extract.fixes import Commands
    from harvest_assets.store.markdown import CODE_SPAN

    programs = {step.name for step in steps_of(line)}
    for lesson in waiting:
        if any(program in lesson.text for program in programs):
            named = [Commands(span, "") for span in CODE_SPAN.findall(lesson.text) if " " in span]
            if any(runs_wrong(line, commands) for commands in filter(None, [commands_in(lesson.text), *named])):
                yield lesson


def about_action(
    ledger: Ledger, project: str | None, event: Event, waiting: list[Lesson]
) -> tuple[list[Lesson], list[Lesson]]:
    """Of `waiting`, those that name the command or govern an edited file. And those that share its words."""
    if not (waiting and (event.command or event.edited_files)):
        return [], []
    if event.command:
        named = list(naming_command(event.command, waiting))
        # Further lines are mostly a file's.
        return named, relevant(ledger, event.command.partition("\n")[0], project, unasked=True)
    root = event.cwd if project is None or not event.cwd.is_relative_to(project) else project
    paths = [Path(os.path.relpath(event.cwd / file, root)).as_posix() for file in event.edited_files[:_MOST_EDITED]]
    governing = [lesson for lesson in waiting if any(map(lesson.governs, paths))]
    return governing, relevant(ledger, " ".join(paths), project, paths, unasked=True)


def considered(ledger: Ledger, project: str | None) -> Iterator[Lesson]:
    return strongest(ledger, project, _MOST_CONSIDERED)


def fixes_for(ledger: Ledger, project: str | None, line: str, output: str, failed: bool | None) -> list[Lesson]:
    """The fixes learned from this error, then the fixes that replace the command."""
    from harvest_assets.curate.lesson_commands import commands_in, runs_wrong
    from harvest_assets.extract.signatures import error_signature

    signature = error_signature(line, output, failed is not False)
    if not signature or (failed is None and not signature.line):
        return []
    fixes = with_signature(ledger, project, signature.key)
    if failed is None and signature.kind == "failure":  # With no status, that may be any line of a command that worked.
        return fixes
    for lesson in considered(ledger, project):
        commands = commands_in(lesson.text) if lesson.kind == "fix" and lesson not in fixes else None
        if commands and runs_wrong(line, commands):
            fixes.append(lesson)
    return fixes
