"""What agents answered when the user asked about a term, and other sentences that explain it. It needs no key."""

import codecs
import math
import os
from collections import Counter
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

import numpy as np

from harvest_assets.curate.similarity import embed
from harvest_assets.research.explanations import EXPLAINING, LASTING, PLAIN_MENTION, Subject, prose_sentences
from harvest_assets.research.protocol import Findings, Inquiry, Source, Statement
from harvest_assets.research.queue import term_key
from harvest_assets.research.suggestions import Exchange, exchanges
from harvest_assets.store.home import Home
from harvest_assets.store.ids import stable_id
from harvest_assets.store.lake_views import Database
from harvest_assets.store.ledger import Ledger, open_ledger
from harvest_assets.store.lineage import Row, fetch, read_lineage
from harvest_assets.store.own_output import without_own_output
from harvest_assets.store.settings.sections import RedactionSettings, ResearchSettings
from harvest_assets.store.tracking import Tracking

# Finds and reads the Markdown documents of tracked projects.

MOST_FOLDERS = 5000
MOST_BYTES = 1_000_000
_OTHER_PEOPLES = frozenset({"node_modules", "vendor", "venv", "site-packages", "target", "dist", "build"})


class Document(NamedTuple):
    path: Path
    text: str  # Not yet redacted.
    modified: datetime


def project_documents(ledger: Ledger, project: str, left_out: Counter[str]) -> Iterator[Document]:
    for path in _markdown_files(ledger, Path(project), left_out):
        try:
            status = path.stat()
            if status.st_size > MOST_BYTES:
                left_out["documents over 1 MB"] += 1
            else:
                yield Document(path, _decoded(path.read_bytes()), datetime.fromtimestamp(status.st_mtime, UTC))
        except OSError:
            left_out["documents that cannot be read"] += 1


def _markdown_files(ledger: Ledger, root: Path, left_out: Counter[str]) -> Iterator[Path]:
    tracking = Tracking(ledger)
    # A session may have run in the home folder, which does not make all that is in it a project's docs.
    if not root.is_absolute() or Path.home().is_relative_to(root) or not tracking.rule_for(None, str(root)):
        return
    exports = {Path(path) for (path,) in ledger.execute("SELECT path FROM exports")}

    def belongs(folder: Path) -> bool:
        foreign = folder.name.startswith(".") or folder.name in _OTHER_PEOPLES or os.path.lexists(folder / ".git")
        return not foreign and folder not in exports and tracking.rule_for(None, str(folder)) is not None

    for number, (folder, subfolders, names) in enumerate(os.walk(root)):
        if number == MOST_FOLDERS:
            left_out[f"projects read only to {MOST_FOLDERS:,} folders"] += 1
            return
        subfolders[:] = sorted(name for name in subfolders if belongs(Path(folder, name)))
        paths = (Path(folder, name) for name in sorted(names) if name.lower().endswith((".md", ".markdown")))
        yield from (path for path in paths if path.is_file() and not path.is_symlink())


def _decoded(data: bytes) -> str:
    is_utf16 = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    return data.decode("utf-16" if is_utf16 else "utf-8-sig", errors="replace").replace("\r\n", "\n")


CREDIBILITY = {"document": 9, "human": 8, "assistant": 6}
_SAME_QUESTION_COSINE = 0.75
_SHORTLIST = 200
_TYPICALITY = 0.4
_REPETITION = 1.0
_UNREPEATED_COSINE = 0.7  # Any two sentences on one term are about this close.
_TURNS = """
SELECT turn_id, session_id, t.source_path, line, ts, speaker, text, agent, project, title
FROM turns t JOIN sessions USING (session_id)
WHERE (speaker = 'human' OR (speaker = 'assistant' AND kind = 'message')) AND ($project IS NULL OR project = $project)
    AND list_bool_or(list_transform($needles, lambda needle: contains(lower(text), needle)))
ORDER BY ts, turn_id
"""
_PROJECTS = "SELECT DISTINCT project FROM sessions WHERE project IS NOT NULL"


class ArchiveProvider:
    remote = False

    def research(self, home: Home, inquiry: Inquiry) -> Findings:
        subject, left_out = Subject(inquiry.term), Counter[str]()
        limit = ResearchSettings.load(home).statements
        with read_lineage(home) as db:
            asked = _asked(db, subject, inquiry, limit)
            mentions = list(_written(home, db, subject, inquiry.project, left_out))
            if subject.is_name or not asked:  # Beside a question's own answer, sentences with its words are noise.
                mentions += _said(db, subject, inquiry.project)
        answers = {stable_id(each.reply["turn_id"]): each for each in asked}
        explained = [each for mark, each in answers.items() if mark not in inquiry.marks]
        unread: dict[str, Statement] = {}
        for statement in mentions:
            if (mark := stable_id(statement.text)) not in inquiry.marks:
                unread.setdefault(mark, statement)
        answering = [statement for exchange in explained for statement in _answering(exchange)]
        fit, room = _fit(list(unread.values()), answering, limit)
        chosen = _choose(fit, inquiry.domain, room)
        left_out["mentions that explain nothing"] = len(unread) - len(fit)
        left_out["sentences past research.statements"] = len(fit) - len(chosen)
        left_out["sentences past research.statements"] += sum(each.explanation.left_out for each in explained)
        return Findings([*answering, *chosen], frozenset(unread.keys() | answers.keys()), left_out)


def _asked(db: Database, subject: Subject, inquiry: Inquiry, limit: int) -> list[Exchange]:
    """The times that this very question was asked. Failing that, the questions that name the term or mean the same."""
    key = term_key(inquiry.term)
    found = list(exchanges(db, inquiry.project, limit, lambda asked: term_key(asked) == key or subject.is_in(asked)))
    if same := [each for each in found if term_key(each.question) == key]:
        return same
    if subject.is_name or not found:
        return [each for each in found if each.explanation.weight >= LASTING]
    term, *questions = embed([inquiry.term, *(each.question for each in found)])
    return [each for each, vector in zip(found, questions, strict=True) if vector @ term >= _SAME_QUESTION_COSINE]


def _fit(mentions: list[Statement], answering: list[Statement], limit: int) -> tuple[list[Statement], int]:
    """The mentions to choose among, and how many to take. Chatter must not ride into a brief on an explanation."""
    answered = {statement.source for statement in answering}
    explaining = {statement.source for statement in mentions if statement.explains}
    mentions = [s for s in mentions if s.source not in answered and (s.explains or s.source not in explaining)]
    fit = [statement for statement in mentions if statement.weight > PLAIN_MENTION]
    if answering or len(fit) >= limit / 2:
        return fit, limit
    # With so little that explains it, a few plain mentions are worth a look.
    return fit + [statement for statement in mentions if statement.weight == PLAIN_MENTION], math.ceil(limit / 2)


def _answering(exchange: Exchange) -> Iterator[Statement]:
    statements, weight, _ = exchange.explanation
    return (_from_turn(exchange.reply, text, weight, weight >= LASTING) for text in statements)


def _said(db: Database, subject: Subject, project: str | None) -> Iterator[Statement]:
    for turn in fetch(db, _TURNS, {"project": project, "needles": subject.needles}):
        for sentence in prose_sentences(turn["text"]):
            if subject.is_in(sentence.text):
                text = subject.trimmed(sentence.text)
                weight = subject.explained_by(text)
                yield _from_turn(turn, text, weight, weight >= EXPLAINING)


def _from_turn(turn: Row, text: str, weight: float, explains: bool) -> Statement:
    source = Source("session", turn["session_id"], turn["title"], turn["project"])
    citation, author = f"{turn['source_path']}:{turn['line']}", "you" if turn["speaker"] == "human" else turn["agent"]
    credibility = CREDIBILITY[turn["speaker"]]
    return Statement(text, source, citation, credibility, weight, author, turn["ts"], turn["turn_id"], explains)


def _written(
    home: Home, db: Database, subject: Subject, project: str | None, left_out: Counter[str]
) -> Iterator[Statement]:
    redact = RedactionSettings.load(home).redactor().redact
    with open_ledger(home) as ledger:
        everywhere = {path for (path,) in db.execute(_PROJECTS).fetchall()} | {r.path for r in Tracking(ledger).rules}
        for folder in [project] if project else sorted(everywhere, reverse=True):  # Inner projects first.
            for path, raw, modified in project_documents(ledger, folder, left_out):
                if any(map(raw.lower().__contains__, subject.needles)):
                    source = Source("document", redact(str(path)), redact(path.name), folder)
                    for sentence, line in _numbered(raw, redact(without_own_output(raw))):
                        if subject.is_in(sentence):
                            text = subject.trimmed(sentence)
                            citation, weight = f"{source.locator}:{line}", subject.explained_by(text)
                            explains = weight >= PLAIN_MENTION  # A document is written to last, and a session is not.
                            yield Statement(
                                text,
                                source,
                                citation,
                                CREDIBILITY["document"],
                                weight,
                                None,
                                modified,
                                explains=explains,
                            )


def _numbered(raw: str, cleaned: str) -> Iterator[tuple[str, int]]:
    """Cleaning may take lines out, so each paragraph is looked up in the file as it is."""
    numbers = {line: number for number, line in reversed(list(enumerate(raw.split("\n"), 1)))}
    lines = dict(enumerate(cleaned.split("\n")))
    for text, index in prose_sentences(cleaned):
        yield text, numbers.get(lines.get(index, text), index + 1)


def _choose(statements: list[Statement], domain: str | None, limit: int) -> list[Statement]:
    """Maximal marginal relevance: each next sentence explains well, is typical of the rest, and repeats little."""
    shortlist = sorted(statements, key=lambda statement: -statement.weight)[:_SHORTLIST]
    if not shortlist:
        return []
    vectors = embed([statement.text for statement in shortlist])
    centre = vectors.mean(axis=0) + (embed([domain])[0] if domain else 0)
    merit = np.array([s.weight + s.credibility / 50 for s in shortlist]) + _TYPICALITY * (vectors @ centre)
    closest, chosen = np.full(len(shortlist), _UNREPEATED_COSINE), []
    for _ in range(min(limit, len(shortlist))):
        best = int(np.argmax(merit - _REPETITION * closest))
        chosen.append(shortlist[best])
        merit[best], closest = -np.inf, np.maximum(closest, vectors @ vectors[best])
    return chosen
