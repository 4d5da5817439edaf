"""Fixes that tool results show: a command fails, then does the same job in a changed form."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

from harvest_assets.extract.commands import Step, steps_of
from harvest_assets.extract.protocol import Category, Confidence, Finding, Passage, Quote, SeenTurn
from harvest_assets.extract.signatures import ErrorSignature, error_signature

# Tool calls that have ended, each with its result and the error that it shows.

_EDITORS = re.compile(r"edit|write(?!_stdin)|patch|replace|code_action", re.IGNORECASE)
_NOT_EDITORS = frozenset({"TodoWrite", "write_todos"})
_PATH_ARGUMENT = re.compile(r"^(?:file_path|path|absolute_path): (.+)", re.MULTILINE)


@dataclass
class Call:
    turn: SeenTurn  # For a slow command, the poll that saw it end.
    began: SeenTurn
    output: str

    @property
    def command(self) -> str:
        return self.turn.command or ""

    @cached_property
    def steps(self) -> Sequence[Step]:
        return steps_of(self.command)

    @cached_property
    def path(self) -> str:
        """The file that a tool other than the shell was given."""
        found = None if self.command else _PATH_ARGUMENT.search(self.turn.text)
        return found[1] if found else ""

    @cached_property
    def error(self) -> ErrorSignature | None:
        if re.search(r"web.?fetch", self.turn.tool or "", re.IGNORECASE):  # Sites turn robots away all the time.
            return None
        return error_signature(self.turn.command, self.output, self.turn.outcome == "failed", self.path)

    @property
    def worked(self) -> bool:
        return self.turn.outcome == "ok" and not self.error

    @property
    def edits(self) -> bool:
        tool = self.turn.tool or ""
        return not self.command and self.worked and bool(_EDITORS.search(tool)) and tool not in _NOT_EDITORS


def finished_calls(turns: Iterable[SeenTurn]) -> Iterator[Call]:
    """The tool calls that have ended, in the order in which their results came."""
    pairing = Pairing()
    return filter(None, map(pairing.add, turns))


class Pairing:
    """Takes a transcript's turns one by one, and gives each call back with its result."""

    def __init__(self) -> None:
        self._running: dict[str, SeenTurn] = {}
        self._awaited: dict[str, tuple[SeenTurn, SeenTurn]] = {}

    def add(self, turn: SeenTurn) -> Call | None:
        if turn.kind != "tool_call":
            found = self._awaited.pop(turn.turn_id, None)
            return Call(*found, turn.text) if found else None
        if turn.outcome == "unknown" and turn.command:
            if turn.command not in self._running or turn.command.startswith(turn.text[:40]):
                self._running[turn.command] = turn
        elif turn.outcome in ("ok", "failed"):
            start = self._running.pop(turn.command or "", turn)
            began = start if start.text != turn.text else turn
            if not turn.result_turn_id:
                return Call(turn, began, "")
            self._awaited[turn.result_turn_id] = turn, began
        return None


_LOOKAHEAD_CALLS = 8
_QUOTE_CHARS = 300
_SCORES = {"medium": 0.3, "low": 0.1}

# A fix may become an instruction to later agents, so it names its error from this list and never in the output's words.
_ERROR_NAMES = {
    "unmatched-glob": "a glob that matches nothing",
    "unknown-option": "an unknown option",
    "missing-command": "command not found",
    "missing-module": "a missing module",
    "import-error": "a missing module",
    "missing-variable": "a missing variable",
    "wrong-installer": "an error of the package manager",
    "wrong-version": "the wrong version of a tool",
    "permission": "a permission error",
    "no-service": "a service that cannot be reached",
    "no-memory": "a lack of memory",
}
# Fixes that are stored already name these errors so, and one fix must keep reading the same.
_NAMES_BY_WORDS = {
    "ModuleNotFoundError": "ModuleNotFoundError",
    "No module named": "ModuleNotFoundError",
    "ImportError": "ImportError",
    "externally-managed-environment": "an externally managed environment",
    "ERESOLVE": "a dependency conflict",
    "EUNSUPPORTEDPROTOCOL": "the wrong package manager",
    "project is configured to use": "the wrong package manager",
    "display": "a missing display",
}

_INTERCHANGEABLE = (
    {"python", "python3", "py"}, {"pip", "pip3"}, {"npm", "pnpm", "yarn", "bun"}, {"docker", "podman"},
    {"gradle", "gradlew"}, {"mvn", "mvnw"}, {"sed", "gsed"}, {"timeout", "gtimeout"}, {"fd", "fdfind"},
)  # fmt: skip
_CHANGES_STATE = re.compile(r"\b(?:install|add|sync|ci|venv|chmod|mkdir|checkout|switch|pull|stash|sed -i)\b")
_VERBOSITY = frozenset({"-v", "-vv", "--verbose", "-q", "--quiet", "-x", "-s", "--no-header", "--tb=short"})
_TESTING = re.compile(r"test|jest|rspec")
# Getting past a safeguard makes a command work too, and must never be taught.
UNSAFE = re.compile(
    r"force|no-verify|insecure|no-gpg-sign|break-system|no-sandbox|unsafe|skip|husky|ssl|tls|token|secret|password"
    r"|key=|allow|sudo|doas|--admin|(?<!\S)-[fkD](?!\S)",
    re.IGNORECASE,
)
_QUOTED_PROSE = re.compile(r"""=['"][^'" ]* """)
_PLAIN_COMMAND = r"""[\w ./=:,@+*~'"&$-]{1,120}"""
_FIX_TEXT = re.compile(rf"Run `(?P<right>{_PLAIN_COMMAND})` instead of `(?P<wrong>{_PLAIN_COMMAND})`", re.ASCII)


class Commands(NamedTuple):
    wrong: str
    right: str


class Fix(NamedTuple):
    text: str
    sure: bool
    call: Call  # The one that worked.
    step: Step


def commands_in_fix(text: str) -> Commands | None:
    """The two commands that a fix's text names. None for any other text."""
    found = _FIX_TEXT.match(text)
    return Commands(found["wrong"], found["right"]) if found else None


def find_fixes(passage: Passage) -> Iterable[Finding]:
    """The fixes whose working call ends past the overlap. The failure may lie in the turns before the passage."""
    unclaimed = {turn.turn_id for turn in passage.turns[passage.overlap :]}
    calls = list(finished_calls([*passage.earlier, *passage.turns]))
    for index, call in enumerate(calls):
        if not call.command or not call.error or not (fix := fix_after(call, calls[index + 1 :])):
            continue
        if (end := fix.call.turn.result_turn_id or fix.call.turn.turn_id) in unclaimed:
            unclaimed.remove(end)
            working = fix.call.began if fix.call.began.turn_id in unclaimed else fix.call.turn
            quotes = [
                Quote(call.began.turn_id, call.began.text[:_QUOTE_CHARS]),
                Quote(str(call.turn.result_turn_id), call.error.line),
                Quote(working.turn_id, working.text[:_QUOTE_CHARS]),
            ]
            category: Category = "testing" if _TESTING.search(fix.step.text) else "tooling"
            confidence: Confidence = "medium" if fix.sure else "low"
            yield Finding("fix", fix.text, category, "verified", confidence, _SCORES[confidence], quotes)


def fix_after(failure: Call, later: Sequence[Call]) -> Fix | None:
    """The first of the next calls that did the failed command's job in another form."""
    if not failure.error or not failure.error.line:
        return None
    disturbed = False
    for call in later[:_LOOKAHEAD_CALLS]:
        if call.turn.outcome != "ok" or (call.error and not all(step.decides_status for step in call.steps)):
            continue
        if call.command == failure.command:
            return None  # It works unchanged, so its form was not the trouble.
        if fix := _compare(failure, failure.error, call, disturbed):
            return fix
        disturbed |= call.edits or bool(_CHANGES_STATE.search(call.command))
    return None


def _compare(failure: Call, error: ErrorSignature, success: Call, disturbed: bool) -> Fix | None:
    """`disturbed` says that files or packages changed in between, which may be the real cure."""
    name = next((name for words, name in _NAMES_BY_WORDS.items() if words in error.line), _ERROR_NAMES.get(error.kind))
    disturbed |= _folders(success) not in ([], _folders(failure))
    for commands, proven, working in _changes(failure, error, success):
        text = f"Run `{commands.right}` instead of `{commands.wrong}`, which fails{f' with {name}' if name else ''}."
        if commands_in_fix(text) != commands or UNSAFE.search(commands.right) or _QUOTED_PROSE.search(text):
            continue
        # A pipe hides the exit status, and then only output without a known error speaks for the new form.
        if not (working.decides_status or (name and success.output and not working.excused)) or (
            disturbed and not name
        ):
            continue
        return Fix(text, proven or (bool(name) and not disturbed), success, working)
    return None


def _folders(call: Call) -> list[tuple[str, ...]]:
    return [step.arguments for step in call.steps if step.name == "cd"]


def _changes(failure: Call, error: ErrorSignature, success: Call) -> Iterator[tuple[Commands, bool, Step]]:
    """Each step that came back changed: its two forms, whether the error itself names the change, and the new step."""
    names_its_step = error.kind in ("missing-command", "unknown-option", "unmatched-glob")
    for wrong in filter(None, [error.step]) if names_its_step else failure.steps:
        if wrong.excused or _same_form(wrong, success.steps):
            continue
        for right in success.steps:
            if wrong.operands != right.operands or (right.is_probe and error.kind != "unmatched-glob"):
                continue
            if commands := _relaunched(wrong, right, error):
                yield commands, False, right
            elif commands := _reflagged(wrong, right, error, failure.output):
                yield commands, True, right


def _same_form(step: Step, others: Sequence[Step]) -> bool:
    return any(step.text == other.text for other in others)


def _relaunched(wrong: Step, right: Step, error: ErrorSignature) -> Commands | None:
    """The same work, started by another runner, from another path, or with a variable set."""
    if wrong.name != right.name and not any({wrong.name, right.name} <= group for group in _INTERCHANGEABLE):
        return None
    if set(wrong.flags).symmetric_difference(right.flags) - _VERBOSITY:
        return None
    added = [setting for setting in right.settings if setting not in wrong.settings]
    if not added and (wrong.runner, wrong.program) == (right.runner, right.program):
        return None
    dropped = [setting for setting in wrong.settings if setting not in right.settings]
    if error.kind == "missing-command":  # True of the program, whatever it was asked to do.
        wrong, right = replace(wrong, arguments=()), replace(right, arguments=())
    return Commands(_general(wrong, settings=dropped), _general(right, settings=added))


def _reflagged(wrong: Step, right: Step, error: ErrorSignature, output: str) -> Commands | None:
    """The same work with another flag in place of the one that the error blames, or with one that it suggests.

    Leaving a flag out is no fix: the command then does something else.
    """
    if wrong.launch != right.launch:
        return None
    dropped = [flag for flag in wrong.flags if flag not in right.flags]
    added = [flag for flag in right.flags if flag not in wrong.flags]
    if len(dropped) == len(added) == 1 and _names_flag(error.line, dropped[0]):
        # Only a likeness of names, or the program's own advice, says that the new flag means the same.
        old, new = (set(re.findall(r"[a-z]{3,}", flag.partition("=")[0])) for flag in (*dropped, *added))
        advice = re.search(
            rf"(?i:did you mean|similar \w+ exists|use)\W+{re.escape(added[0].partition('=')[0].lstrip('-'))}", output
        )
        if old & new or advice:
            return Commands(_general(wrong, flags=dropped), _general(right, flags=added))
    elif not dropped and not re.search(r"(?im)^usage", output):  # A usage text names every flag.
        suggested = [flag for flag in added if flag.startswith("--") and _names_flag(output, flag)]
        return Commands(_general(wrong), _general(right, flags=suggested)) if suggested else None
    return None


def _names_flag(message: str, flag: str) -> bool:
    """Programs name a flag without its value, and some without its dashes, in quotes."""
    name = flag.partition("=")[0]
    return bool(
        re.search(rf"(?:(?<![\w-]){re.escape(name)}|(?:[`'\"]|-- ){re.escape(name.lstrip('-'))})(?![\w-])", message)
    )


def _general(step: Step, settings: Sequence[str] = (), flags: Sequence[str] = ()) -> str:
    """A step without its operands, so that one fix reads the same in every session."""
    return " ".join([replace(step, settings=tuple(settings)).launch, *step.action.split()[1:], *flags])
