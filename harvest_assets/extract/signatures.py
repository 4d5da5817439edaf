"""An error's signature: what stays the same each time one failure comes back. Hooks import this, so it stays light."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

from harvest_assets.extract.commands import Step, steps_of
from harvest_assets.extract.error_kinds import KINDS, TOOL_KINDS, ErrorKind
from harvest_assets.store.ids import stable_id

READ_CHARS = 8000  # Of each end of an output.
_LINE_CHARS = 400

_COLOUR = re.compile(r"\x1b\[[0-9;]*m")
_BREAK = re.compile(r"[\r\n]|</?tool_use_error>|, stderr: |sandbox denied exec error, exit code: \d+, stdout: ")
# Codex prints a sandbox's denial as a Rust value, with the output escaped inside it.
_ESCAPED_BREAK = re.compile(r'[\r\n]|\\{1,4}n|text: \\?"|\\?", truncated_after_lines')
_WRAPPER = re.compile(
    r"(?:Error: )?Exit code:? -?\d+$|failed in sandbox|Total output lines|Output: \(empty\)|Script failed$|[{}]$"
    r"|Process Group PGID|\[… |\[rerun: |.*shellenv\.sh: "
)
# Source code, a search's hits, a diff, an assertion or a warning: error words in these mean nothing.
_QUOTED_TEXT = re.compile(
    r"\t|\S+[:-]\d+[:-](?:\s{2}|\t|[^\s\d])|\s*(?:[>+]|//|\d+ *[│|→])|\s*(?:E\s+)?(?:assert|expect)|\s*warn|hint:"
    r"|\s*\S+_test\.go:\d+: ",
    re.IGNORECASE,
)
# Tests have run, or a compiler or linter has read the code.
_REPORT = re.compile(
    r"--- FAIL|^ *FAILED \S+::|^ *FAIL +\S+\.\w+|\(fail\)|\.\.\. (?:FAIL|ERROR)|^not ok |^FAILED \(|Failures: +[1-9]"
    r"|AssertionError|Assertion failed|\b[1-9]\d* (?:fail(?:ed|ing|ures?)?|issues?|problems?)\b|Found [1-9]\d* errors?"
    r"|^\S+\.\w+:\d+:\d+: |^\S+\.\w+:\d+: error|error (?:TS|CS)\d+|error\[E\d+\]|\[(?:build|setup) failed\]"
    r"|Error Trace:|:\d+:\d+ - error|^error\[[a-z-]+\]|ERROR collecting|Job \S+ failed|✗|✖|×|●",
    re.MULTILINE,
)
_CHECK = re.compile(
    r"pytest|unittest|tox|jest|vitest|mocha|rspec|phpunit|playwright|mypy|pyright|tsc|ruff|flake8|biome|lint"
    r"|\b(?:test|check|build|vet|clippy|typecheck|fmt|gofmt|verify|compile)\b"
)
_COMPLAINT = re.compile(
    r"\b(?:error|fatal|failed|cannot|can't|could not|unable|invalid|refused|rejected|not found|must|unknown)\b",
    re.IGNORECASE,
)
# A line of a call that passed is held against every kind of error only if it has one of these.
_ALARMING = re.compile(
    r"err|no[ t]|n't|un[a-z]|in(?:val|corr)|illegal|miss|denied|refused|already|ignored|format|style|import|diff in"
    r"|clippy|requir|must|read-only|:\d+:|eacces|eperm|eresolve|eaddr|eai_|external|memory|modified|block|reject|fail"
)
_VERDICT = re.compile(r"(?:error|fatal|panic)(?:\[\w+\])?: |[\w.]+(?:Error|Exception): ", re.IGNORECASE)
_CRASH = re.compile(r"panic: |Segmentation fault|[\w.]+(?:Error|Exception): ")
# These only pass on a failure that has been shown above them.
_RELAY = re.compile(
    r"exit(?:ed)?(?: with)?(?: exit)? (?:code|status)|script \S+ exit|ELIFECYCLE|task failed|\*\*\* \[|^FAIL(?:ED)?\b"
    r"|^error: script |BUILD FAILED|failed to push some refs",
    re.IGNORECASE,
)
_COMMIT_HOOK = re.compile(r"(?:pre-commit|commit-msg|pre-push) (?:script|hook) (?:failed|exited)|^- hook id: ")
_CONFLICT = re.compile(r"CONFLICT \(|could not apply|nothing to commit|no changes added to commit")
_SPEAKER = re.compile(r"(?:\S*/)?(\(eval\)|[\w.+-]+):")
_TIDYING = frozenset({"rm", "rmdir", "kill", "pkill", "Remove-Item"})
_SHELLS = frozenset({"(eval)", "zsh", "bash", "sh"})
_PATH = re.compile(r"(?<![\w.~@+/\\-])[\w.~@+-]*+(?:[/\\][\w.~@+\[\]-]*+)++")
_PARTICULARS = re.compile(
    r"""(?P<kept>HTTP[ ]\d{3} | \bE?\d{3}(?=:?[ ][A-Z]))  # A status tells errors apart.
      | (?<!\w)(?:'[^']*' | "[^"]*" | `[^`]*`)
      | [^\s/\\]*+[/\\]\S*+
      | \b[\w.-]*\d[\w.-]*""",
    re.VERBOSE,
)


@dataclass(frozen=True, slots=True)
class ErrorSignature:
    kind: str  # A name from `error_kinds`, or `failure`, `crash`, `commit-hook` or `silent-failure`.
    subject: str  # What tells it from others of its kind: a program, a flag, the line without its particulars.
    line: str  # A substring of the output. Empty only for a silent failure.
    step: Step | None  # The part of the command line that most likely failed.
    path: str = ""  # The file that the error is about.

    @property
    def key(self) -> str:
        return stable_id(self.kind, self.subject, length=16)


class _Line(NamedTuple):
    raw: str
    text: str  # Without colours.


@lru_cache(1024)  # The fix finder and the table ask about the same calls, one after the other.
def error_signature(command: str | None, output: str, failed: bool, path: str = "") -> ErrorSignature | None:
    """The call's signature, or None for a call that worked, and for ordinary work: red tests, searches that find
    nothing, merge conflicts.

    `command` is None for a tool that is no shell, and `path` is the file that such a tool was given.
    """
    if len(output) > 2 * READ_CHARS:
        output = f"{output[:READ_CHARS]}\n{output[-READ_CHARS:]}"
    if not command:
        return _of_a_tool(output, path) if failed else None
    steps = steps_of(command)
    if not failed and all(step.decides_status for step in steps):
        return None
    if command.startswith("*** Begin Patch"):  # The shell ran a patch: its errors mean nothing.
        return None
    lines = list(_lines(output)) if failed else _spoken_by(steps, _lines(output))
    if not failed and not lines:
        return None
    reports = bool(_REPORT.search(_COLOUR.sub("", output)))
    kinds = [kind for kind in KINDS if kind.in_reports or not reports]
    if known := _first_known(kinds, lines):
        return _known_error(*known, steps, output)
    if hook := next((line for line in lines if _COMMIT_HOOK.search(line.text)), None):
        return ErrorSignature("commit-hook", "", hook.raw, _last_working(steps))
    if reports or _CONFLICT.search(output) or is_scratch(steps, command):
        return None
    return _other_error(steps, lines, failed)


def without_particulars(line: str) -> str:
    """A line without its quoted strings, paths and numbers."""
    return " ".join(_PARTICULARS.sub(lambda found: found["kept"] or "…", line[:_LINE_CHARS]).split())[:90].rstrip()


def _lines(output: str) -> Iterator[_Line]:
    escaped = "SandboxDenied {" in output or "Sandbox(Denied {" in output
    for piece in (_ESCAPED_BREAK if escaped else _BREAK).split(output):
        text = _COLOUR.sub("", piece[:_LINE_CHARS])
        if text.strip() and not _QUOTED_TEXT.match(text) and not _WRAPPER.match(text):
            yield _Line(piece[:_LINE_CHARS].strip(), text.strip())


def _spoken_by(steps: Sequence[Step], lines: Iterator[_Line]) -> list[_Line]:
    """The lines that are errors.

    With no status to go by, a line counts only if it is a program's complaint and not text that was looked at.
    """
    speakers = _SHELLS.union(step.name for step in steps)
    works = [step for step in steps if not step.only_looks]
    tests = any("test" in step.action for step in works)  # A passing test may log errors.

    def counts(line: _Line) -> bool:
        if (speaker := _SPEAKER.match(line.text)) and speaker[1] in speakers:
            return True
        if not works:
            return line.text.startswith(("fatal: ", "unknown flag: "))
        known = bool(_ALARMING.search(line.text.lower())) and any(
            kind.pattern.search(line.text) for kind in KINDS if kind.in_reports
        )
        return known or (not tests and bool(_VERDICT.match(line.text)))

    return [line for line in lines if counts(line)]


def _first_known(kinds: Sequence[ErrorKind], lines: list[_Line]) -> tuple[str, str, _Line] | None:
    for kind in kinds:
        for line in lines:
            if found := kind.pattern.search(line.text):
                return kind.name, next(filter(None, found.groups()), ""), line
    return None


def _of_a_tool(output: str, path: str) -> ErrorSignature | None:
    lines = list(_lines(output))[:1]  # The rest repeats what the tool was given.
    if not lines:
        return None
    kind, subject, line = _first_known((*TOOL_KINDS, *KINDS), lines) or ("failure", "", lines[0])
    if kind == "failure" and _REPORT.search(output):  # The end of a slow command whose start is not on record.
        return None
    if kind == "edit-mismatch":
        subject = "tabs" if re.search(r"not found in file\.\nString: (?:.*\n)?\t", output) else ""
    elif kind == "missing-path":
        path = subject or path
        subject = _file_name(path)
    elif kind in ("failure", "blocked", "authentication", "timeout"):
        subject = without_particulars(line.text)
    return ErrorSignature(kind, subject, line.raw, None, path)


def _known_error(kind: str, subject: str, line: _Line, steps: Sequence[Step], output: str) -> ErrorSignature | None:
    quote, path = line.raw, max(_PATH.findall(line.text), key=len, default="")
    named = line.text.rpartition(": ")[2] if kind in ("unmatched-glob", "wrong-folder") else subject
    if kind == "ignored-path":  # Git names it on the next line.
        listed = re.match(r"\r?\n(.{1,200})", output[output.index(quote) + len(quote) :])
        named = subject = listed[1].strip() if listed else ""
        quote += listed[0].rstrip() if listed else ""
    step = _blamed(steps, line.text, named, first=kind == "blocked", check=kind in ("unformatted", "lint-rule"))
    match kind:
        case "missing-path" | "unmatched-glob" if step and (step.excused or step.name in ("ls", "find", "test")):
            return None
        case "no-network" if (
            re.search(r"\.(?:example|test|invalid)\b", line.text) and step and _CHECK.search(step.action)
        ):
            return None  # A test's made-up host.
        case "missing-path":
            path, subject = subject, _file_name(subject)
        case "unknown-option":
            subject = f"{_program_given(step, subject)} {'-' * (len(subject) == 1)}{subject}".strip()
        case "permission":
            subject = _landmark(path) or (step.name if step else "")
        case "authentication":
            subject = step.name if step else ""
        case "blocked" | "timeout" | "no-memory":
            subject = step.action if step else ""
    return ErrorSignature(kind, subject, quote, step, path)


def _other_error(steps: Sequence[Step], lines: list[_Line], failed: bool) -> ErrorSignature | None:
    said = [line for line in lines if not _RELAY.search(line.text)]
    line = next((line for line in said if _VERDICT.match(line.text)), None) or next(
        (line for line in said if _COMPLAINT.search(line.text)), None
    )
    if not (step := _blamed(steps, line.text if line else "")) or step.is_probe or step.excused:
        return None
    if not line:
        if not failed or _CHECK.search(step.action) or any(other.is_probe for other in steps):
            return None
        if not lines:
            return ErrorSignature("silent-failure", step.action, "", step)
        if not said or len(lines) > 3 or sum(not other.is_scaffolding for other in steps) > 1:
            return None
        line = said[0]
    kind = "crash" if _CRASH.match(line.text) else "failure"
    if kind == "crash" and _CHECK.search(step.action):
        return None
    return ErrorSignature(kind, f"{step.name}: {without_particulars(line.text)}", line.raw, step)


def _blamed(steps: Sequence[Step], line: str, named: str = "", first: bool = False, check: bool = False) -> Step | None:
    """The step that speaks in the line, or else the one that was given what it names, or else the likeliest."""
    speaker = found[1] if (found := _SPEAKER.match(line)) else ""
    suspects = [step for step in steps if step.name == speaker.replace("fatal", "git")] or steps
    if named and not check:
        for step in suspects:
            words = [*step.runner.split(), step.name, *step.operands, *step.flags]
            if any(
                named in word if "/" in named else word.lstrip("-").partition("=")[0] == named.lstrip("-")
                for word in words
            ):
                return step
    working = [step for step in suspects if not step.only_looks]
    if first and working:  # A policy that says what it objects to names the verb.
        return next(
            (step for step in working if step.action.rpartition(" ")[2] in line.lower().partition("reason")[2]),
            working[0],
        )
    checks = [step for step in working if _CHECK.search(step.action) and "fmt" not in step.action] if check else []
    return checks[0] if checks else _last_working(suspects)


def _last_working(steps: Sequence[Step]) -> Step | None:
    """A line often ends by tidying up, which seldom fails."""
    working = [step for step in steps if not step.only_looks]
    working = [step for step in working if step.name not in _TIDYING] or working
    return working[-1] if working else next((step for step in steps if not step.is_scaffolding), None)


def _program_given(step: Step | None, option: str) -> str:
    """A wrapper that does not know the program behind it is itself the one that complains."""
    if not step:
        return ""
    return step.runner if option == step.name else step.action.removesuffix(f" {option}")


def is_scratch(steps: Sequence[Step], command: str) -> bool:
    """A script that the agent wrote on the spot: its mistakes are not the project's."""
    return any(
        re.fullmatch(r"python[\d.]*|node|ruby|perl|bun|tsx|(?:ba|z)?sh", step.name)
        and (("<<" in command and step.arguments in ((), ("-",))) or bool({"-c", "-e"}.intersection(step.flags)))
        for step in steps
    )


def _file_name(path: str) -> str:
    return re.split(r"[/\\]", path.rstrip("/\\"))[-1]


def _landmark(path: str) -> str:
    """The part of a path that is the same for every file in one place: `.git`, `Caches/go-build`."""
    parts = [part for part in re.split(r"[/\\]", path) if part.strip(".")]
    hidden = next((part for part in parts if part.startswith(".")), None)
    return hidden or "/".join([part for part in parts if not re.search(r"\d|^..$", part)][-2:])
