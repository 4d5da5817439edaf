"""Words the failures of one cause as a lesson. Commands and errors are untrusted: they stand in short code spans."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

from harvest_assets.extract.fixes import UNSAFE, commands_in_fix
from harvest_assets.store.phrases import plain, shortened

_COMMAND_CHARS = 90
_ERROR_CHARS = 110

# `{action}` is what usually failed, `{command}` an example of it, and `{error}` the usual error line.
_LESSONS = {
    "missing-command": "{subject} is not on the PATH here ({error}).",
    "missing-module": "{action} cannot import {subject} ({error}).",
    "missing-module/": "{action} picks up files under {subject}, whose imports are missing ({error}).",
    "missing-script": "There is no script {subject} where {action} is run ({error}).",
    "missing-variable": "{action} needs the environment variable {subject} ({error}).",
    "missing-path": "Do not look for {subject}: it does not exist.",
    "unknown-option": "Do not run {command}: it fails with {error}.",
    "ignored-path": "Do not `git add` or commit anything under {subject}: it is in .gitignore.",
    "blocked": "Do not use {action}: a hook or policy blocks it ({error}).",
    "unformatted": "Format the code after editing and before {action}, which fails on formatting ({error}).",
    "lint-rule": "Write code that passes the lint rule {subject}, which keeps failing {action} ({error}).",
    "commit-hook": "Run the commit hook's checks before {action}, which keeps failing on them ({error}).",
    "wrong-folder": "Return to the repository root, or check the working directory, before using relative paths: "
    "the shell stays where the last `cd` left it, and {action} then fails with {error}.",
    "no-network": "Commands such as {action} cannot reach the network ({error}): in a sandbox, ask to run "
    "them outside it.",
    "no-ports": "Run {action} outside the sandbox when it listens on a port, which is not permitted inside ({error}).",
    "permission": "{action} is not permitted to use {subject} here ({error}).",
    "no-service": "Start the service that {action} needs first: it fails with {error}.",
    "port-in-use": "Check for a server that is already running before {action}: it fails with {error}.",
    "authentication": "Check the login before {action}: it is refused with {error}.",
    "timeout": "Run {action} in the background or give it longer: it fails with {error}.",
    "unmatched-glob": "Quote globs in arguments: the shell is zsh, which stops at one that matches nothing ({error}).",
    "edit-mismatch": "Read the lines again just before editing them: edits keep failing with {error}.",
    "edit-mismatch/": "The code is indented with tabs: copy the indentation exactly when editing, or the edit "
    "fails with {error}.",
    "malformed-patch": "Send one small patch per file, and check its hunk headers: patches fail with {error}.",
    "unread-file": "Read a file before editing it: the edit otherwise fails with {error}.",
}
_ANY_OTHER = "{command} fails here with {error}."
# Their lessons say what to do, and a later command that merely worked would add nothing.
_NEED_NO_OTHER_FORM = frozenset({
    "ignored-path", "lint-rule", "commit-hook", "missing-path", "unformatted", "no-ports", "no-network", "wrong-folder",
    "unmatched-glob",
})  # fmt: skip


@dataclass(frozen=True)
class Failure:
    """A row of the table `failures`, with its session's project and checkout."""

    turn_id: str
    result_turn_id: str
    transcript_id: str
    session_id: str
    ts: datetime | None
    tool: str
    command: str | None
    action: str
    signature: str
    kind: str
    subject: str
    error_line: str
    path: str
    hidden: bool
    remedy: str | None
    worked_next: str | None
    worked_turn_id: str | None
    verified: bool
    fix: str | None
    project: str | None
    root: str | None


class UsualRemedy(NamedTuple):
    example: Failure
    sessions: int

    @property
    def sentence(self) -> str:
        row = self.example
        command = _command(row.worked_next or "", row.root)
        return {
            "changed": f"What worked instead: {command}.",
            "moved": f"What worked: {command}.",
            "prepared": f"What worked: running {command} first.",
            "retried": "The same command worked when it was run again.",
        }[row.remedy or ""]


def lesson_text(kind: str, subject: str, rows: Sequence[Failure]) -> str:
    remedy = usual_remedy(rows)
    example = remedy.example if remedy and remedy.example.verified else _typical(rows, remedy)
    error = _error(example)
    if fix := commands_in_fix(example.fix or ""):
        return f"Run `{fix.right}` instead of `{fix.wrong}`, which fails with {error}."
    special = subject.endswith("/") or (kind, subject) == ("edit-mismatch", "tabs")
    template = _LESSONS.get(f"{kind}/" if special and f"{kind}/" in _LESSONS else kind, _ANY_OTHER)
    text = template.format(
        subject=code(subject or example.action, _COMMAND_CHARS),
        action=code(example.action, _COMMAND_CHARS),
        command=_command(example.command, example.root) if example.command else f"The tool {code(example.tool, 60)}",
        error=error,
    )
    return f"{text} {remedy.sentence}" if remedy and kind != "wrong-folder" else text


def usual_remedy(rows: Iterable[Failure]) -> UsualRemedy | None:
    """What worked next in the most sessions. A way around a safeguard worked too, and is never taught."""
    alike = defaultdict(list)
    for row in rows:
        telling = row.verified or row.remedy != "changed" or row.kind not in _NEED_NO_OTHER_FORM
        if row.remedy == "changed" and _command(row.worked_next or "", row.root) == _command(
            row.command or "", row.root
        ):
            continue  # What changed is in the part that a lesson leaves out.
        if row.remedy == "retried":
            if row.kind == "failure":
                alike[row.remedy, ""].append(row)
        elif row.worked_next and not UNSAFE.search(row.worked_next) and telling:
            alike[row.remedy or "", row.fix or _shape(row.worked_next)].append(row)
    found = [
        UsualRemedy(min(same, key=lambda row: len(row.worked_next or "")), len({row.session_id for row in same}))
        for same in alike.values()
    ]
    return max(found, key=lambda one: (one.sessions + one.example.verified, one.example.verified), default=None)


def code(text: str, width: int) -> str:
    """Untrusted text as one short code span, which it cannot close."""
    bare = plain(re.sub(r"\x1b\[[0-9;]*m", "", text)).replace("`", "'")
    return f"`{shortened(bare, width) or '…'}`"


def relative_to(root: str | None, text: str) -> str:
    """The text with the checkout's own path left out, since that differs between worktrees and machines."""
    return text.replace(f"{root}/", "") if root else text


def _typical(rows: Sequence[Failure], remedy: UsualRemedy | None) -> Failure:
    """One with the commonest action, and if it can be, the one that the remedy followed."""
    action = Counter(action for action, _ in dict.fromkeys((row.action, row.session_id) for row in rows)).most_common(
        1
    )[0][0]
    if remedy and remedy.example.action == action:
        return remedy.example
    return min((row for row in rows if row.action == action), key=lambda row: len(f"{row.command}{row.error_line}"))


def _shape(command: str) -> str:
    """What two commands share when they are the same remedy."""
    words = re.sub(r"\d+", "N", command).split()
    telling = (word.strip("'\"").partition("=")[0] for word in words[2:] if re.search(r"^-|:|/N\b", word))
    return " ".join([*words[:2], *telling])


def _command(command: str, root: str | None) -> str:
    text = relative_to(root, command)
    text = text.replace(root, "<root>") if root else text
    text = re.sub(r""""[^"]*(?:"|$)|'[^']*(?:'|$)""", _elided, text)
    return code(re.sub(r"(?<=[/ ])\d{2,}(?=[/ \"]|$)", "<n>", text), _COMMAND_CHARS)


def _elided(quoted: re.Match[str]) -> str:
    """A message or a program in quotes belongs to that one call."""
    return '"…"' if len(quoted[0]) > 20 and re.search(r"\s", quoted[0]) else quoted[0]


def _error(row: Failure) -> str:
    line = re.sub(r"(?<!\S)(?:\(eval\)|zsh):(?:\d+: )?|[━─]{3,}", "", relative_to(row.root, row.error_line))
    # A long path would push the message itself out.
    line = re.sub(r"[^\s'\"]{45,}", lambda found: f"{found[0][:24]}…{found[0][-16:]}", line)
    # Errors that wrap one another end in the cause.
    if len(line) > _ERROR_CHARS:  # Between words, at both ends of the cut.
        line = f"{line[:44].rsplit(' ', 1)[0]} … {line[47 - _ERROR_CHARS :].split(' ', 1)[-1]}"
    return code(line, _ERROR_CHARS)
