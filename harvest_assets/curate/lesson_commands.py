"""The wrong and the right command that a lesson names, and whether a command line runs one of them."""

import re

from harvest_assets.extract.commands import Step, steps_of
from harvest_assets.extract.fixes import Commands, commands_in_fix

_TOOLS = (
    "npm|npx|yarn|pnpm|bun|pip3?|uv|poetry|conda|python3?|pytest|jest|vitest|black|ruff|make|just|grep|rg|docker|podman"
)
_RIGHT, _WRONG = (rf"(?P<{name}>`[^`\n]{{1,80}}`|\b(?:{_TOOLS})\b)" for name in ("right", "wrong"))
_NOT = r"\b(?:never|not|don['’]?t|instead of|rather than|stop using)\s+(?:(?:use|run|with|plain|bare)\s+){0,2}"
_PREFERENCES = [
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        rf"{_NOT}{_WRONG}[^`.]{{0,40}}?\b(?:use|run)\s+{_RIGHT}",
        rf"\b(?:use|run|with|through)\s+{_RIGHT}[^`.]{{0,40}}?{_NOT}{_WRONG}",
    )
]


def commands_in(text: str) -> Commands | None:
    """The wrong and the right command of a verified fix, or of a rule like "use pnpm, never npm"."""
    if fix := commands_in_fix(text):
        return fix
    for pattern in _PREFERENCES:
        if found := pattern.search(text):
            return Commands(found["wrong"].strip("`"), found["right"].strip("`"))
    return None


def runs_wrong(line: str, commands: Commands) -> bool:
    """A step that is the right command is never wrong, though the wrong one may be the start of it."""
    wrong, right = steps_of(commands.wrong), steps_of(commands.right)
    if not wrong:
        return False
    right_extends_wrong = bool(right) and _is(right[-1], wrong[-1])
    return any(_is(step, wrong[-1]) and not (right_extends_wrong and _is(step, right[-1])) for step in steps_of(line))


def runs_either(line: str, commands: Commands) -> bool:
    models = [steps[-1] for steps in map(steps_of, commands) if steps]
    return any(_is(step, model) for step in steps_of(line) for model in models)


def program_names(commands: Commands) -> list[str]:
    return [step.name for command in commands for step in steps_of(command)]


def _is(step: Step, model: Step) -> bool:
    return (
        (step.runner, step.program) == (model.runner, model.program)
        and step.operands[: len(model.operands)] == model.operands
        and set(model.flags) <= set(step.flags)
        and _variables(model) <= _variables(step)
    )


def _variables(step: Step) -> set[str]:
    return {setting.partition("=")[0] for setting in step.settings}
