"""A project's audit: what its instruction files lack, what is ignored, what is outdated, and what they cost."""

import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path

from harvest_assets.curate.audit.findings import MENDED, RECURS, AuditFinding, DatedQuote, sessions_of, sightings_of
from harvest_assets.curate.audit.outdated import failing_findings, gone_findings
from harvest_assets.curate.checkout import Checkout, LineDates
from harvest_assets.curate.comparer import Comparer
from harvest_assets.curate.known import counted_from, dismissed_at, instructs, where_written
from harvest_assets.curate.rule_files import MAX_BYTES, NESTED_NAMES, RuleFile, files_to_add_to, rule_files
from harvest_assets.curate.search import list_lessons
from harvest_assets.curate.similarity import share_their_terms
from harvest_assets.curate.statements import Statement, statements_in
from harvest_assets.extract.chunking import estimate_tokens
from harvest_assets.store.git_identity import is_here
from harvest_assets.store.home import Home
from harvest_assets.store.lake_views import Database
from harvest_assets.store.ledger import Ledger, open_ledger
from harvest_assets.store.lineage import Row, fetch, read_lineage
from harvest_assets.store.phrases import counted
from harvest_assets.store.projects import checkout_of, project_of
from harvest_assets.store.settings.sections import LessonSettings

# Below this score, what recurs in a long history is mostly talk about the product.
_ALWAYS_SHOWN, _LIKELY = 10, 0.6
_AGENTS = """
SELECT agent, count(*) AS sessions FROM sessions WHERE project = $project AND NOT subagent
GROUP BY agent ORDER BY sessions DESC, agent
"""
_HANDED_OVER = """
SELECT learning_id FROM learnings WHERE status = 'promoted' AND status_by != 'harvest'
    AND learning_id IN (SELECT learning_id FROM deliveries WHERE withdrawn_at IS NULL
        AND NOT ends_with(coalesce(target, ''), '#' || learning_id))  -- A line that a sweep added speaks for itself.
"""


@dataclass(frozen=True)
class FileCost:
    path: Path
    tokens: int  # Estimated.
    loaded_by: list[str]  # The project's agents that load it at the start of every session.


@dataclass(frozen=True)
class Report:
    project: str
    sessions: dict[str, int]  # By agent.
    files: list[FileCost]
    findings: list[AuditFinding]  # Outdated, ignored, then missing, each best first.
    remarks: list[str]  # What was left out or could not be judged.

    @property
    def tokens_per_session(self) -> dict[str, int]:
        """How many tokens of instructions each agent loads in a session."""
        agents = self.sessions or ["claude"]
        return {agent: sum(file.tokens for file in self.files if agent in file.loaded_by) for agent in agents}


def audit(home: Home, folder: str) -> Report:
    """This checkout's files, against what has been mined of its project. It needs the embedding model only."""
    with open_ledger(home) as ledger:
        project, folder = project_of(ledger, folder), checkout_of(ledger, folder)
    checkout = Checkout(Path(folder).resolve())
    files = instruction_files(folder, checkout)
    statements = [statement for file in files for statement in statements_in(file)]
    written = [statement for statement in statements if not statement.exported]
    # The user's own files speak of every project, so what they name need not be in this one.
    own = {file.path for file in files if file.memory or file.path.is_relative_to(checkout.root)}
    gone, remarks = gone_findings(checkout, [statement for statement in written if statement.path in own])
    with open_ledger(home) as ledger, read_lineage(home) as db:
        sessions = _sessions_by_agent(db, project)
        failing = list(failing_findings(db, project, written))
        upheld = [one for one in failing if one.statement and not dismissed_at(ledger, "outdated", one.statement)]
        of_lessons, left_out = _lesson_findings(db, ledger, project, folder, statements, upheld)
        findings = [*_one_per_line(ledger, [*failing, *gone]), *of_lessons]
    remarks += [*left_out, *_remarks(folder, files, sessions)]
    return Report(folder, sessions, _costs(files, sessions), findings, remarks)


def instruction_files(folder: str, checkout: Checkout) -> list[RuleFile]:
    """The project's instruction files, with those in its subfolders."""
    nested = [checkout.root / name for name in checkout.files if name.rpartition("/")[2] in NESTED_NAMES]
    return rule_files(folder, nested)


def _lesson_findings(
    db: Database,
    ledger: Ledger,
    project: str,
    folder: str,
    statements: Sequence[Statement],
    failing: Sequence[AuditFinding],
) -> tuple[list[AuditFinding], list[str]]:
    """What is ignored, then what is missing, and remarks on the lessons that are neither."""
    lessons = [row for row in list_lessons(db, project) if row["project"] == project and row["sessions"] >= RECURS]
    sightings, comparer, dates = sightings_of(db, lessons), Comparer(ledger), LineDates()
    # A failure that a line causes is mended in that line, not by a second one that contradicts it.
    caused = {seen.turn_id for finding in failing for seen in finding.sightings}
    lessons = [row for row in lessons if not _mostly_within(sightings[row["learning_id"]], caused)]
    texts = {lesson["learning_id"]: lesson["text"] for lesson in lessons}
    lines = where_written(ledger, comparer, texts, [found for found in statements if not found.exported])
    exported = where_written(ledger, comparer, texts, [found for found in statements if found.exported])
    reaching = {key for key, line in exported.items() if line.relation == "states"}
    reaching |= {row["learning_id"] for row in fetch(db, _HANDED_OVER)}
    stated, unwritten, stale = defaultdict[Statement, list[Row]](list), list[AuditFinding](), 0
    targets = targets_of(db, project, folder)
    for lesson in lessons:
        line = lines.get(key := lesson["learning_id"])
        if lesson["stale"]:
            stale += 1
        elif line and line.relation == "states":
            stated[line.statement].append(lesson)
        elif key not in reaching:
            unwritten.append(replace(missing(lesson, sightings[key], targets), nearby=line))
    disregarded = []
    for statement, its_lessons in stated.items():
        seen = [sighting for lesson in its_lessons for sighting in sightings[lesson["learning_id"]]]
        finding = ignored(statement, counted_from(ledger, dates, "ignored", statement), seen, its_lessons[0])
        # Talk about what a line describes is no sign that it is disregarded.
        if finding.sessions >= RECURS and any(map(instructs, [*statement.wordings, its_lessons[0]["text"]])):
            disregarded.append(finding)
    unwritten = _distinct(unwritten)
    worthwhile = [
        finding
        for place, finding in enumerate(unwritten)
        if place < _ALWAYS_SHOWN or (finding.lesson and finding.lesson["score"] >= _LIKELY)
    ]
    left_out = {
        "Also said again, but less likely to be rules: {:,}. See: harvest review": len(unwritten) - len(worthwhile),
        "Left out, as the project went on without them: {:,}. See: harvest review --stale": stale,
    }
    remarks = [remark.format(count) for remark, count in left_out.items() if count]
    return [*sorted(disregarded, key=lambda finding: -finding.sessions), *worthwhile], remarks


def _distinct(findings: Sequence[AuditFinding]) -> list[AuditFinding]:
    """The findings, without those that repeat a larger one: much the same words, in much the same prompts."""
    in_turn: dict[str, list[AuditFinding]] = defaultdict(list)
    repeats = set()
    for finding in sorted(findings, key=lambda finding: -finding.sessions):
        larger = {id(other): other for seen in finding.sightings for other in in_turn[seen.turn_id]}.values()
        if any(
            _mostly_within(finding.sightings, {seen.turn_id for seen in other.sightings})
            and share_their_terms(finding.text, other.text)
            for other in larger
        ):
            repeats.add(id(finding))
        for seen in finding.sightings:
            in_turn[seen.turn_id].append(finding)
    return [finding for finding in findings if id(finding) not in repeats]


def _mostly_within(sightings: Sequence[DatedQuote], turns: set[str]) -> bool:
    return 2 * sessions_of(seen for seen in sightings if seen.turn_id in turns) > sessions_of(sightings)


def finding_of(home: Home, lesson: Row) -> AuditFinding:
    """What a lesson that waits for review amounts to: it is missing, or it is written and was said again."""
    with open_ledger(home) as ledger, read_lineage(home) as db:
        seen = sightings_of(db, [lesson])[lesson["learning_id"]]
        files = rule_files(lesson["project"]) if lesson["known_in"] else []
        for line in (line for file in files for line in statements_in(file) if line.place == lesson["known_in"]):
            return ignored(line, counted_from(ledger, LineDates(), "ignored", line), seen, lesson)
        return missing(lesson, seen, targets_of(db, lesson["project"]))


def closest_lessons(home: Home, lesson: Row, count: int) -> list[tuple[str, str]]:
    """The ids and texts of those in its project that it is likeliest to belong with."""
    with open_ledger(home) as ledger, read_lineage(home) as db:
        others = [row for row in list_lessons(db, lesson["project"]) if row["learning_id"] != lesson["learning_id"]]
        others = [row for row in others if row["project"] == lesson["project"]]
        comparer = Comparer(ledger, LessonSettings.load(home).embedding_model)
        vectors = comparer.vectors([row["text"] for row in (lesson, *others)])
    return [(others[n]["learning_id"], others[n]["text"]) for n in (-vectors[1:] @ vectors[0]).argsort()[:count]]


def missing(lesson: Row, sightings: Sequence[DatedQuote], targets: Sequence[Path]) -> AuditFinding:
    names = " or ".join(path.name for path in targets) or "instructions"
    came = f"came up in {counted(sessions_of(sightings), 'session')}" if sightings else "was proposed"
    return AuditFinding("missing", lesson["text"], f"This {came}, and it is not in your {names}.", sightings, lesson)


def ignored(line: Statement, since: datetime, sightings: Sequence[DatedQuote], lesson: Row | None) -> AuditFinding:
    later = [seen for seen in sightings if seen.ts > since]
    verb = "failed" if later and all(seen.who == "tool" for seen in later) else "came up"
    count = counted(sessions_of(later), "session")
    why = f"This is written down, and it still {verb} in {count} after {since.astimezone():%Y-%m-%d}."
    return AuditFinding("ignored", line.text, why, later, lesson, line)


def targets_of(db: Database, project: str | None, folder: str | None = None) -> list[Path]:
    """The files that a new rule is added to: only inside the project's checkout, where no other project reads them."""
    if not project:
        return []
    if not is_here(folder := folder or project):
        return []
    everywhere = {file.path for file in rule_files(None)}
    paths = files_to_add_to(folder, _sessions_by_agent(db, project))
    return [path for path in paths if path.is_relative_to(Path(folder).resolve()) and path not in everywhere]


def _sessions_by_agent(db: Database, project: str) -> dict[str, int]:
    return {row["agent"]: row["sessions"] for row in fetch(db, _AGENTS, {"project": project})}


def _one_per_line(ledger: Ledger, findings: Sequence[AuditFinding]) -> list[AuditFinding]:
    """One finding for each line, without those that were dismissed.

    A line with two faults is the person's to reword.
    """
    by_line: dict[Statement, AuditFinding] = {}
    for finding in findings:
        if (line := finding.statement) is None:
            continue
        reasons = ("outdated", MENDED) if finding.sightings else ("outdated",)
        dismissed = max(filter(None, (dismissed_at(ledger, reason, line) for reason in reasons)), default=None)
        if dismissed and sessions_of(seen for seen in finding.sightings if seen.ts > dismissed) < RECURS:
            continue
        if first := by_line.get(line):
            proposal = first.proposal if first.proposal == finding.proposal else None
            finding = replace(first, why=f"{first.why} {finding.why}", proposal=proposal)
        by_line[line] = finding
    return list(by_line.values())


def _costs(files: Sequence[RuleFile], sessions: dict[str, int]) -> list[FileCost]:
    agents = sessions or ["claude"]
    return [
        FileCost(file.path, estimate_tokens(file.loaded_text), [agent for agent in agents if agent in file.loaded_by])
        for file in files
    ]


def _remarks(project: str, files: Sequence[RuleFile], sessions: dict[str, int]) -> Iterator[str]:
    for file in files:
        if file.cut:
            yield f"Only the first {MAX_BYTES // 10**6} MB of {file.path} was read."
        if file.path == Path(project, "AGENTS.md").resolve() and "claude" in sessions.keys() - file.loaded_by:
            yield "Claude Code does not read AGENTS.md beside a CLAUDE.md. To have it do so, add the line @AGENTS.md."
    if not os.path.isdir(project):  # noqa: PTH112
        yield f"{project} is not a folder on this machine, so its instruction files could not be read."
