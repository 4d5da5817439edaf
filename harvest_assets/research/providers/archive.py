"""Chooses the sentences of the user's own transcripts and documents that best explain a term. It needs no key."""

import math
from collections import Counter
from collections.abc import Iterator

import numpy as np

from harvest_assets.curate.similarity import embed
from harvest_assets.research.explaining import PLAIN_MENTION, Subject
from harvest_assets.research.prose import prose_sentences
from harvest_assets.research.protocol import Findings, Inquiry, Source, Statement
from harvest_assets.research.providers.documents import project_documents
from harvest_assets.store.home import Home
from harvest_assets.store.ids import stable_id
from harvest_assets.store.lake_views import Database
from harvest_assets.store.ledger import open_ledger
from harvest_assets.store.lineage import fetch, read_lineage
from harvest_assets.store.own_output import without_own_output
from harvest_assets.store.settings.reading import RedactionSettings
from harvest_assets.store.settings.research import ResearchSettings
from harvest_assets.store.tracking import Tracking

CREDIBILITY = {"document": 9, "human": 8, "assistant": 6}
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
        with read_lineage(home) as db:
            mentions = [*_written(home, db, subject, inquiry.project, left_out), *_said(db, subject, inquiry.project)]
        unread: dict[str, Statement] = {}
        for statement in mentions:
            if (mark := stable_id(statement.text)) not in inquiry.marks:
                unread.setdefault(mark, statement)
        limit = ResearchSettings.load(home).statements
        fit = [statement for statement in unread.values() if statement.weight > PLAIN_MENTION]
        room = limit
        if len(fit) < limit / 2:  # With so little that explains it, a few plain mentions are worth having.
            fit += [statement for statement in unread.values() if statement.weight == PLAIN_MENTION]
            room = math.ceil(limit / 2)
        chosen = _choose(fit, inquiry.domain, room)
        left_out["mentions that explain nothing"] = len(unread) - len(fit)
        left_out["sentences past research.statements"] = len(fit) - len(chosen)
        return Findings(chosen, frozenset(unread), left_out)


def _said(db: Database, subject: Subject, project: str | None) -> Iterator[Statement]:
    for turn in fetch(db, _TURNS, {"project": project, "needles": subject.needles}):
        source = Source("session", turn["session_id"], turn["title"], turn["project"])
        citation, author = (
            f"{turn['source_path']}:{turn['line']}",
            "you" if turn["speaker"] == "human" else turn["agent"],
        )
        for sentence in prose_sentences(turn["text"]):
            if subject.is_in(sentence.text):
                text = subject.trimmed(sentence.text)
                credibility, weight = CREDIBILITY[turn["speaker"]], subject.explained_by(text)
                yield Statement(text, source, citation, credibility, weight, author, turn["ts"], turn["turn_id"])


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
                            yield Statement(text, source, citation, CREDIBILITY["document"], weight, date=modified)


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
