"""Fixes that tool results show: a command fails, then works in a changed form with the same purpose."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from harvest_assets.extract.commands import Step, steps_of
from harvest_assets.extract.protocol import Category, Confidence, Finding, Passage, Quote, SeenTurn

_LOOKAHEAD_CALLS = 8
_QUOTE_CHARS = 300
_SCORES = {"medium": 0.3, "low": 0.1}

# A fix may become an instruction to later agents, so it names its error from this list and never in the output's words.
_ERRORS = {
    "a glob that matches nothing": r"no matches found: ",
    "an unknown option": r"(?:unknown|unrecognized|invalid|illegal|unexpected|no such) (?:flag|option|argument)",
    "command not found": r"command not found|: not found$|is not recognized as|executable file not found",
    "ModuleNotFoundError": r"ModuleNotFoundError|No module named",
    "ImportError": r"ImportError",
    "a missing module": r"Cannot find (?:module|package)|MODULE_NOT_FOUND|cannot load such file",
    "an externally managed environment": r"externally-managed-environment",
    "a dependency conflict": r"ERESOLVE",
    "the wrong package manager": r"EUNSUPPORTEDPROTOCOL|project is configured to use",
    "a permission error": r"permission denied|operation not permitted|EACCES|read-only file system",
    "a missing display": r"(?:cannot|could not|unable to) (?:open|connect to) display|missing X server",
    "a lack of memory": r"heap out of memory",
}
_ERROR_PATTERNS = {name: re.compile(pattern, re.IGNORECASE | re.MULTILINE) for name, pattern in _ERRORS.items()}

_INTERCHANGEABLE = (
    {"python", "python3", "py"}, {"pip", "pip3"}, {"npm", "pnpm", "yarn", "bun"}, {"docker", "podman"},
    {"gradle", "gradlew"}, {"mvn", "mvnw"}, {"sed", "gsed"}, {"timeout", "gtimeout"}, {"fd", "fdfind"},
)  # fmt: skip
_EDITORS = re.compile(r"edit|write(?!_stdin)|patch|replace|code_action", re.IGNORECASE)
_NOT_EDITORS = frozenset({"TodoWrite", "write_todos"})
_CHANGES_STATE = re.compile(r"\b(?:install|add|sync|ci|venv|chmod|mkdir|checkout|switch|pull|stash|sed -i)\b")
_TESTING = re.compile(r"test|jest|rspec")
# Getting past a safeguard makes a command work too, and must never be taught.
_UNSAFE = re.compile(
    r"force|no-verify|insecure|no-gpg-sign|break-system|no-sandbox|unsafe|skip|husky|ssl|tls|token|secret|password"
    r"|key=|allow|(?<!\S)-[fkD](?!\S)",
    re.IGNORECASE,
)
_QUOTED_PROSE = re.compile(r"""=['"][^'" ]* """)
_PLAIN_COMMAND = r"""[\w ./=:,@+*~'"&$-]{1,120}"""
_FIX_TEXT = re.compile(rf"Run `(?P<right>{_PLAIN_COMMAND})` instead of `(?P<wrong>{_PLAIN_COMMAND})`", re.ASCII)


class Commands(NamedTuple):
    wrong: str
    right: str


class _Run(NamedTuple):
    call: SeenTurn
    steps: list[Step]
    result: SeenTurn | None

    @property
    def output(self) -> str:
        return self.result.text if self.result else ""


def commands_in_fix(text: str) -> Commands | None:
    """The two commands that a fix's text names. None for any other text."""
    found = _FIX_TEXT.match(text)
    return Commands(found["wrong"], found["right"]) if found else None


def find_fixes(passage: Passage) -> Iterable[Finding]:
    """The fixes whose working call is past the overlap. The failure may lie in the turns before the passage."""
    turns = [*passage.earlier, *passage.turns]
    by_id = {turn.turn_id: turn for turn in turns}
    unclaimed = {turn.turn_id for turn in passage.turns[passage.overlap :]}
    calls = list(_finished_calls(turns, unclaimed))
    for index, call in enumerate(calls):
        if call.outcome != "failed" or not call.command:
            continue
        finding = _fix_after(_run(call, by_id), calls[index + 1 : index + 1 + _LOOKAHEAD_CALLS], by_id)
        if finding and (working := finding.quotes[-1].turn_id) in unclaimed:
            unclaimed.remove(working)
            yield finding


def _finished_calls(turns: Sequence[SeenTurn], new: set[str]) -> Iterator[SeenTurn]:
    """A slow command's outcome is on the poll that saw it end, but the turn worth quoting is the one that began it."""
    running: dict[str | None, SeenTurn] = {}
    for turn in turns:
        if turn.kind != "tool_call":
            continue
        if turn.outcome == "unknown" and turn.command:
            running[turn.command] = turn
        elif turn.outcome in ("ok", "failed"):
            start = running.pop(turn.command, None)
            # A working call stays with the passage in which it ended.
            if start and start.text != turn.text and (turn.outcome == "failed" or start.turn_id in new):
                yield replace(turn, turn_id=start.turn_id, text=start.text)
            else:
                yield turn


def _run(call: SeenTurn, by_id: dict[str, SeenTurn]) -> _Run:
    return _Run(call, steps_of(call.command or ""), by_id.get(call.result_turn_id or ""))


def _fix_after(failure: _Run, later: Sequence[SeenTurn], by_id: dict[str, SeenTurn]) -> Finding | None:
    if not failure.output:
        return None
    disturbed = False
    for call in later:
        if call.outcome != "ok":
            continue
        if call.command == failure.call.command:
            return None  # It works unchanged, so its form was not the trouble.
        if not call.command:
            disturbed |= bool(_EDITORS.search(call.tool or "")) and call.tool not in _NOT_EDITORS
        elif finding := _compare(failure, _run(call, by_id), disturbed):
            return finding
        else:
            disturbed |= bool(_CHANGES_STATE.search(call.command))
    return None


def _compare(failure: _Run, success: _Run, disturbed: bool) -> Finding | None:
    """`disturbed` says that files or packages changed in between, which may be the real cure."""
    error, error_line = _error_in(failure.output)
    error_gone = error is not None and not _ERROR_PATTERNS[error].search(success.output)
    for commands, proven, working in _changes(failure, success, error_line if error else ""):
        text = f"Run `{commands.right}` instead of `{commands.wrong}`, which fails{f' with {error}' if error else ''}."
        if commands_in_fix(text) != commands or _UNSAFE.search(commands.right) or _QUOTED_PROSE.search(text):
            continue
        # A pipe hides the exit status, and then only the absence of a known error speaks for the new form.
        if not (working.decides_status or error_gone) or (disturbed and not error):
            continue
        sure = (proven or (bool(error) and not disturbed)) and (working.decides_status or bool(success.output))
        category: Category = "testing" if _TESTING.search(commands.right) else "tooling"
        quotes = [
            Quote(failure.call.turn_id, failure.call.text[:_QUOTE_CHARS]),
            Quote(str(failure.call.result_turn_id), error_line),
            Quote(success.call.turn_id, success.call.text[:_QUOTE_CHARS]),
        ]
        confidence: Confidence = "medium" if sure else "low"
        return Finding("fix", text, category, "verified", confidence, _SCORES[confidence], quotes)
    return None


def _error_in(output: str) -> tuple[str | None, str]:
    """The name of the error, if it is a known one, and the line that shows it."""
    for name, pattern in _ERROR_PATTERNS.items():
        if found := pattern.search(output):
            start = max(output.rfind("\n", 0, found.start()) + 1, found.end() - _QUOTE_CHARS // 2)
            return name, output[start : start + _QUOTE_CHARS].partition("\n")[0].strip()
    return None, output.strip().rpartition("\n")[2].strip()[:_QUOTE_CHARS]


def _changes(failure: _Run, success: _Run, error_line: str) -> Iterator[tuple[Commands, bool, Step]]:
    """Each step that came back changed: its two forms, whether the error itself names the change, and the new step."""
    for wrong in failure.steps:
        for right in success.steps:
            if wrong.operands != right.operands or _same_form(wrong, success.steps):
                continue
            if commands := _relaunched(wrong, right, error_line):
                yield commands, False, right
            elif commands := _reflagged(wrong, right, error_line, failure.output):
                yield commands, True, right


def _same_form(step: Step, others: list[Step]) -> bool:
    return any(_launch(step) == _launch(other) and step.arguments == other.arguments for other in others)


def _launch(step: Step) -> tuple[object, ...]:
    return step.settings, step.runner, step.program


def _relaunched(wrong: Step, right: Step, error_line: str) -> Commands | None:
    """The same work, started by another runner, from another path, or with a variable set."""
    if wrong.name != right.name and not any({wrong.name, right.name} <= group for group in _INTERCHANGEABLE):
        return None
    if not error_line and wrong.flags != right.flags:
        return None
    added = [setting for setting in right.settings if setting not in wrong.settings]
    if not added and (wrong.runner, wrong.program) == (right.runner, right.program):
        return None
    dropped = [setting for setting in wrong.settings if setting not in right.settings]
    if _ERROR_PATTERNS["command not found"].search(error_line):  # True of the program, whatever it was asked to do.
        wrong, right = replace(wrong, arguments=()), replace(right, arguments=())
    return Commands(_general(wrong, settings=dropped), _general(right, settings=added))


def _reflagged(wrong: Step, right: Step, error_line: str, output: str) -> Commands | None:
    """The same work without a flag that the error blames, or with one that it suggests."""
    if not error_line or _launch(wrong) != _launch(right):
        return None
    dropped = [flag for flag in wrong.flags if flag not in right.flags]
    added = [flag for flag in right.flags if flag not in wrong.flags]
    if blamed := [flag for flag in dropped if _names_flag(error_line, flag)]:
        # Where several flags changed at once, there is no telling which one took the place of the blamed.
        return Commands(_general(wrong, flags=blamed), _general(right, flags=added if dropped == blamed else ()))
    if suggested := [flag for flag in added if flag.startswith("--") and _names_flag(output, flag)]:
        return Commands(_general(wrong), _general(right, flags=suggested))
    return None


def _names_flag(message: str, flag: str) -> bool:
    """Programs name a flag with or without its dashes and its value."""
    return flag.partition("=")[0].lstrip("-") in re.findall(r"\w[\w-]*", message)


def _general(step: Step, settings: Sequence[str] = (), flags: Sequence[str] = ()) -> str:
    """A step without its operands, so that one fix reads the same in every session."""
    activation, joint, runner = step.runner.rpartition("&&")
    words = [activation + joint, *settings, runner.strip(), step.program, *step.subcommand, *flags]
    return " ".join(filter(None, words))
