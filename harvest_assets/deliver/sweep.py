"""Acts on findings. A decision on a lesson holds at once; edits to files are gathered, shown, and written together."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from harvest_assets.curate import decisions
from harvest_assets.curate.audit.findings import MENDED, AuditFinding
from harvest_assets.curate.audit.report import instruction_files, targets_of
from harvest_assets.curate.checkout import Checkout
from harvest_assets.curate.comparer import Comparer
from harvest_assets.curate.ids import find_learning
from harvest_assets.curate.known import dismiss, where_written
from harvest_assets.curate.rule_files import RuleFile, rule_files
from harvest_assets.curate.similarity import ModelsUnavailable
from harvest_assets.curate.statements import Statement, statements_in
from harvest_assets.deliver import deliveries
from harvest_assets.deliver.editing import change
from harvest_assets.deliver.editing.blocks import appended
from harvest_assets.deliver.editing.change import Change, EditError
from harvest_assets.deliver.lesson_text import bullet, shareable
from harvest_assets.store.errors import HarvestError
from harvest_assets.store.home import Home
from harvest_assets.store.ledger import open_ledger
from harvest_assets.store.lineage import Row, read_lineage
from harvest_assets.store.projects import checkout_of, project_of
from harvest_assets.store.publish import publish

# Edits to an instruction file, as functions from its text to its new text.

HEADING = "## Rules from earlier sessions"
_LINE = re.compile(r"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+")


def with_replacements(text: str, replacements: Mapping[Statement, str]) -> str:
    """Each statement keeps its bullet and gets the new words, or goes if they are empty. No other byte changes."""
    lines = _LINE.findall(text)
    for statement in sorted(replacements, key=lambda statement: -statement.line):
        span = slice(statement.line - 1, statement.line - 1 + len(statement.lines))
        if list(map(_comparable, lines[span])) != list(map(_comparable, statement.lines)):
            raise HarvestError(f"{statement.place} has changed since the audit read it, so nothing was written.")
        words, last = " ".join(replacements[statement].split()), lines[span][-1]
        lines[span] = [statement.marker + words + last[len(last.rstrip("\r\n")) :]] if words else []
    return "".join(lines)


def end_of_own_section(file: RuleFile) -> int | None:
    """The last line of the section that earlier audits added to, if the file has it."""
    end = None
    for statement in statements_in(file):
        if end and (statement.form != "prose" or statement.exported):
            break
        if end or (statement.form == "heading" and statement.lines[0].strip() == HEADING):
            end = statement.line + len(statement.lines) - 1
    return end


def with_lines_after(text: str, line: int, added: Sequence[str], newline: str) -> str:
    lines = _LINE.findall(text)
    last = lines[line - 1].rstrip("\r\n")
    lines[line - 1] = newline.join([last, *added]) + lines[line - 1][len(last) :]
    return "".join(lines)


def _comparable(line: str) -> str:
    """The audit reads a byte of a legacy encoding as a replacement character, and an edit passes it through."""
    return line.rstrip("\r\n").encode("utf-8", "surrogateescape").decode("utf-8", "replace")


# Where a project's instruction files say its lessons.


def lines_in(folder: str) -> list[Statement]:
    """Every statement that the audit reads in this folder."""
    files = instruction_files(folder, Checkout(Path(folder).resolve()))
    return [line for file in files for line in statements_in(file)]


def as_written(text: str, project: str) -> str:
    """A lesson's words in an instruction file, without the bullet."""
    return bullet(shareable(text, project)).removeprefix("- ")


def stating_lines(home: Home, folder: str, lessons: Sequence[Row]) -> dict[str, Statement]:
    """The line that says each lesson, by learning id. Without the embedding model, only one in the very same words."""
    lines = lines_in(folder) if lessons else []
    by_words = {line.source: line for line in lines}
    same = {row["learning_id"]: by_words.get(as_written(row["text"], row["project"] or folder)) for row in lessons}
    found = {key: line for key, line in same.items() if line}
    rest = {row["learning_id"]: row["text"] for row in lessons if row["learning_id"] not in found}
    with open_ledger(home) as ledger, suppress(ModelsUnavailable):
        alike = where_written(ledger, Comparer(ledger), rest, lines)
        found |= {key: written.statement for key, written in alike.items() if written.relation == "states"}
    return found


_LESSON = "SELECT learning_id, project, text FROM learnings WHERE learning_id = ? AND status = 'promoted'"
_ADDED = """
SELECT learning_id, text, target FROM deliveries d JOIN learnings USING (learning_id)
WHERE d.project = ? AND withdrawn_at IS NULL AND target LIKE '%#' || learning_id
"""


@dataclass(frozen=True)
class Plan:
    changes: list[Change]
    lessons: dict[str, tuple[str, Path]]  # Each that is added, with its project and its file.


@dataclass
class Sweep:
    home: Home
    folder: str = "."  # Where the person stands. Lessons of its project go into that checkout.
    additions: list[str] = field(default_factory=list)  # Learning ids.
    replacements: dict[Statement, str] = field(default_factory=dict)
    failing: set[Statement] = field(default_factory=set)  # Those of them that asked for a command which fails.

    def accept(self, finding: AuditFinding, over: list[str] | None = None) -> decisions.Outcome | None:
        """Accepts a finding.

        Its lesson is promoted, over those named, and will be added. An outdated line gets its proposal.
        """
        if finding.lesson:
            outcome = decisions.promote(self.home, finding.lesson["learning_id"], over=over or ())
            self.additions.append(outcome.learning_id)
            return outcome
        if finding.proposal is None:
            raise HarvestError("This finding proposes no change. Reword the line, or reject the finding.")
        return self.reword(finding, finding.proposal)

    def reword(self, finding: AuditFinding, text: str) -> decisions.Outcome | None:
        """A missing lesson changes at once, and still waits to be accepted."""
        if finding.finding == "missing" and finding.lesson:
            return decisions.edit(self.home, finding.lesson["learning_id"], text)
        if finding.statement:
            self.replacements[finding.statement] = text
            if finding.finding == "outdated" and finding.sightings:
                self.failing.add(finding.statement)
        return None

    def reject(self, finding: AuditFinding) -> decisions.Outcome | None:
        """A finding on a line comes back only with evidence from later sessions."""
        if finding.finding == "missing" and finding.lesson:
            return decisions.reject(self.home, finding.lesson["learning_id"])
        if finding.statement:
            with open_ledger(self.home) as ledger:
                dismiss(ledger, finding.finding, finding.statement)
            publish(self.home)
        return None

    def plan(self) -> Plan:
        """A lesson that was superseded since is left out, as is one whose project has no folder here."""
        with open_ledger(self.home) as ledger:
            ids = dict.fromkeys(find_learning(ledger, key) for key in self.additions)
            lessons = [row for key in ids for row in ledger.execute(_LESSON, (key,))]
            here, checkout = project_of(ledger, self.folder), checkout_of(ledger, self.folder)
        added: dict[Path, list[str]] = {statement.path: [] for statement in self.replacements}
        placed = {}
        with read_lineage(self.home) as db:
            for learning_id, project, text in lessons:
                for path in targets_of(db, project, checkout if project == here else None):
                    added.setdefault(path, []).append(bullet(shareable(text, project)))
                    placed[learning_id] = (project, path)
        return Plan([self._change(path, bullets) for path, bullets in added.items()], placed)

    def write(self, plan: Plan) -> None:
        """Writes all files or none, and only if they are as the plan found them. `impact` counts from here."""
        change.apply(plan.changes)
        with open_ledger(self.home) as ledger:
            for line in self.failing:  # Its old failures say nothing of its new words.
                dismiss(ledger, MENDED, replace(line, lines=(line.marker + " ".join(self.replacements[line].split()),)))
            for learning_id, (project, path) in plan.lessons.items():
                # A target of its own, as the same file may hold an export that comes and goes.
                deliveries.record_export(ledger, [learning_id], "rules", project, f"{path}#{learning_id}")
            deliveries.publish_deliveries(self.home, ledger)

    def take_back(self, plan: Plan) -> None:
        """Puts the files as they were, if nothing has changed them since `write`."""
        change.apply(Change(written.path, written.after, written.before) for written in plan.changes)
        with open_ledger(self.home) as ledger:
            for learning_id, (project, path) in plan.lessons.items():
                deliveries.record_export(ledger, [], "rules", project, f"{path}#{learning_id}")
            deliveries.publish_deliveries(self.home, ledger)

    def _change(self, path: Path, bullets: list[str]) -> Change:
        def edit(text: str | None) -> str:
            here = {statement: words for statement, words in self.replacements.items() if statement.path == path}
            text = with_replacements(text or "", here)
            return _with_bullets(path, text, bullets) if bullets else text

        return change.plan(path, edit)


def withdraw_removed(home: Home, project: str) -> None:
    """A rule that a sweep added stops counting as delivered once no instruction file states it."""
    with open_ledger(home) as ledger:
        if not (added := ledger.execute(_ADDED, (project,)).fetchall()):
            return
        folders = {project, *(str(Path(target).parent) for *_, target in added)}  # It may stand in a worktree.
        statements = [one for folder in sorted(folders) for file in rule_files(folder) for one in statements_in(file)]
        lines = where_written(ledger, Comparer(ledger), {key: text for key, text, _ in added}, statements)
        for key, _, target in added:
            if key not in lines or lines[key].relation == "opposes":
                deliveries.record_export(ledger, [], "rules", project, target)
        deliveries.publish_deliveries(home, ledger)


def _with_bullets(path: Path, text: str, bullets: list[str]) -> str:
    def section_end(text: str) -> int | None:
        return end_of_own_section(RuleFile(path, re.sub(r"\r\n?", "\n", text), cut=False))

    if end := section_end(text):
        return with_lines_after(text, end, bullets, change.newline_of(text))
    if not section_end(edited := appended(text, "\n".join([HEADING, "", *bullets]))):
        raise EditError("ends inside a code fence or a comment that is never closed")
    return edited
