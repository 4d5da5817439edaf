"""Writes one row per failure of a transcript, with what worked next."""

import re
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from typing import Literal, NamedTuple

from harvest_assets.extract.commands import Step
from harvest_assets.extract.fixes import Call, Pairing, fix_after
from harvest_assets.extract.passages import ChunkSpan
from harvest_assets.extract.protocol import Passage
from harvest_assets.extract.signatures import ErrorSignature, is_scratch
from harvest_assets.store.lake_writer import LakeWriter
from harvest_assets.store.tables.findings import FAILURES

LOOKAHEAD_CALLS = 15
_COMMAND_CHARS = 400
_ALIKE = 0.5  # The share of a command's words that another must keep to pass for the same job.
_REPAIRS = re.compile(r"fix|format|fmt|--write")
_IN_THE_CODE = ("lint-rule", "commit-hook", "unformatted", "crash")  # An edit is their likely cure.
_PREPARES = re.compile(
    r"\b(?:install|(?<!git )add|sync|ci|venv|tidy|generate|migrate|build|chmod|mkdir|rm|clean|kill|pkill"
    r"|up|start|login|fetch|pull)\b"
)


class Remedy(NamedTuple):
    how: Literal["changed", "moved", "prepared", "edited", "retried"]
    command: str | None
    call: Call


def noting_failures(
    passages: Iterable[tuple[ChunkSpan, Passage]], out: LakeWriter
) -> Iterator[tuple[ChunkSpan, Passage]]:
    """Passes the passages on, so that the turns are read once."""
    for owner, own in groupby(passages, lambda pair: (pair[0].transcript_id, pair[0].session_id)):
        pairing, window = Pairing(), deque[Call]()
        for span, passage in own:
            window.extend(filter(None, map(pairing.add, passage.turns[passage.overlap :])))
            _write_rows(window, LOOKAHEAD_CALLS, owner, out)
            yield span, passage
        _write_rows(window, 0, owner, out)


def _write_rows(window: deque[Call], keep: int, owner: tuple[str, str], out: LakeWriter) -> None:
    while len(window) > keep:
        call = window.popleft()
        if not (error := call.error) or not call.turn.result_turn_id:
            continue
        later = [window[index] for index in range(min(len(window), LOOKAHEAD_CALLS))]
        fix = fix_after(call, later)
        remedy = Remedy("changed", fix.step.text, fix.call) if fix else what_worked(call, error, later)
        out[FAILURES].add((
            call.turn.turn_id, call.turn.result_turn_id, *owner, call.turn.ts, call.turn.tool,
            error.step.text[:_COMMAND_CHARS] if error.step else None,
            error.step.action if error.step else call.turn.tool,
            error.key, error.kind, error.subject, error.line, error.path, call.turn.outcome == "ok",
            remedy.how if remedy else None, remedy.command[:_COMMAND_CHARS] if remedy and remedy.command else None,
            remedy.call.began.turn_id if remedy else None, bool(fix), fix.text if fix else None,
        ))  # fmt: skip


def what_worked(failure: Call, error: ErrorSignature, later: Sequence[Call]) -> Remedy | None:
    """Looser than a verified fix: the first later call that looks like the same job, and what was done before it."""
    if error.kind in ("missing-path", "wrong-folder") and (found := _found_elsewhere(failure, error, later)):
        return found
    if not (wrong := error.step) or (error.kind in ("missing-path", "failure") and wrong.only_looks):
        return None
    prepared: Step | None = None
    edited = busy = False
    for call in later:
        edited |= call.edits
        for step in call.steps if call.worked else ():
            if step.excused or (step.only_looks and step.action != wrong.action):
                continue
            if error.kind == "unformatted" and step.text != wrong.text and _REPAIRS.search(step.text):
                return Remedy("prepared", step.text, call)
            if not _is_same_job(wrong, step, error):
                prepared = (
                    step
                    if step.action != wrong.action and _PREPARES.search(f"{step.runner} {step.action}")
                    else prepared
                )
                busy |= step.name != wrong.name
            elif (
                prepared and (step.launch, step.flags) == (wrong.launch, wrong.flags) and error.kind not in _IN_THE_CODE
            ):
                return Remedy("prepared", prepared.text, call)
            elif edited and (step.text == wrong.text or error.kind in _IN_THE_CODE):
                return Remedy("edited", None, call)
            elif step.text != wrong.text:
                return None if edited or is_scratch(call.steps, call.command) else Remedy("changed", step.text, call)
            elif (folder := _folder(call)) and folder != _folder(failure):
                return Remedy("moved", f"cd {folder} && {step.text}", call)
            else:
                return None if busy else Remedy("retried", None, call)
    return None


def _is_same_job(wrong: Step, step: Step, error: ErrorSignature) -> bool:
    if step.action != wrong.action and not (wrong.operands and set(wrong.operands) <= set(step.operands)):
        return False
    if error.kind == "failure" and not step.decides_status:  # The pipe may have filtered the same error out.
        return False
    if error.kind == "unknown-option":
        return set(wrong.operands) <= set(step.operands) | {error.subject.rpartition(" ")[2]}
    words, others = _words(wrong), _words(step)
    if any(word.isdigit() and len(word) > 5 for word in words - others):  # It was about one object, and this is not.
        return False
    return len(words & others) >= _ALIKE * len(words)


def _words(step: Step) -> set[str]:
    return set(re.findall(r"\w+", " ".join(step.arguments))) - set(re.findall(r"\w+", step.action))


def _folder(call: Call) -> str:
    return next((" ".join(step.arguments) for step in call.steps if step.name == "cd"), "")


def _found_elsewhere(failure: Call, error: ErrorSignature, later: Sequence[Call]) -> Remedy | None:
    """A relative path that was there after all shows that the shell stood in another folder than the agent thought."""
    path = error.path.removeprefix("./")
    if error.kind != "missing-path" or "/" not in path or path.startswith(("/", "~")):
        return None
    shorter = path.partition("/")[2]
    for call in later:
        if call.edits and (call.path.endswith(path) or path in call.turn.text[:400]):
            return None  # It has been made since.
        if not call.worked:
            continue
        if call.path.endswith(f"/{path}"):
            return Remedy("moved", None, call)
        for step in call.steps:
            names_it = any(word in (path, shorter) or word.endswith(f"/{path}") for word in step.operands)
            if names_it and error.step and step.action == error.step.action and not step.excused:
                folder = _folder(call)
                return Remedy("moved", f"cd {folder} && {step.text}" if folder else step.text, call)
    return None
