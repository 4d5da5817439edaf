"""An Obsidian vault: a page for each session, finding, learning and file, linked both ways."""

import posixpath
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

from harvest_assets.curate.search import list_briefs, source_label
from harvest_assets.deliver.exports.model import NOTICE, Export, Page, Rendering, slug
from harvest_assets.store.home import Home
from harvest_assets.store.ids import stable_id
from harvest_assets.store.lake_views import Database
from harvest_assets.store.lineage import Row, fetch, read_lineage
from harvest_assets.store.markdown import inline, prose
from harvest_assets.store.phrases import shortened

# The text of a term's page: its ingested briefs, each marked with its source.

_REFERENCE = "> [!quote] Reference material\n> Gathered by research from the sources below. It is not a rule."
_LISTS = {"new_events": "New events", "potential_consequences": "Potential consequences", "connections": "Linked to"}


def term_sections(briefs: list[Row]) -> list[str]:
    return [f"# {inline(briefs[0]['term'])}", _REFERENCE, *(part for brief in briefs for part in _sections(brief))]


def _sections(brief: Row) -> list[str]:
    parts = [f"## From {inline(source_label(brief))}"]
    if brief["executive_summary"] not in brief["main_takeaways"]:
        parts.append(prose(brief["executive_summary"]))
    parts.append("\n".join(f"- {prose(said['text'])} ({_cited(said['citation'])})" for said in brief["statements"]))
    parts += [f"{title}: {prose('; '.join(brief[name]))}" for name, title in _LISTS.items() if brief[name]]
    return [*parts, f"Score: {brief['score']:g} of 10"]


def _cited(citation: str) -> str:
    is_page = citation.startswith(("https://", "http://"))
    return f"[source]({quote(citation, safe=':/?#&=%+,@')})" if is_page else inline(citation)


# What a vault shows, read from the published tables.

_FINDINGS = """
SELECT c.* EXCLUDE (features) FROM candidates c JOIN sessions s USING (session_id)
WHERE $project IS NULL OR s.project = $project ORDER BY ts, candidate_id
"""
_LEARNINGS = f"""
FROM learnings WHERE $project IS NULL OR project = $project OR learning_id IN (SELECT learning_id FROM ({_FINDINGS}))
ORDER BY score DESC, learning_id
"""
_SESSIONS = f"FROM sessions SEMI JOIN ({_FINDINGS}) USING (session_id) ORDER BY started_at, session_id"
_QUOTES = f"""
SELECT candidate_id, quote, speaker, source_path, line
FROM (FROM evidence SEMI JOIN ({_FINDINGS}) USING (candidate_id)) JOIN turns USING (turn_id) ORDER BY seq, quote
"""
_REFERENCES = """
SELECT src_id AS candidate_id, dst_id AS file FROM edges WHERE relation = 'references' AND src_type = 'candidate'
    AND dst_type = 'file' ORDER BY ALL
"""
_DISCUSSIONS = """
SELECT src_id AS file, session_id FROM edges JOIN sessions ON session_id = dst_id
WHERE relation = 'discussed_in' AND src_type = 'file' AND starts_with(src_id, project || '/') ORDER BY ALL
"""
_RELATIONS = "FROM edges WHERE src_type = 'learning' AND dst_type = 'learning' ORDER BY ALL"


@dataclass(frozen=True)
class Contents:
    sessions: list[Row]
    findings: list[Row]
    learnings: list[Row]
    quotes: list[Row]
    references: list[Row]  # From a finding to a file.
    discussions: list[Row]  # From a project's file to a session that touched or named it.
    relations: list[Row]  # Between learnings.
    briefs: list[Row]


def read_contents(db: Database, project: str | None) -> Contents:
    sessions, findings, learnings, quotes = (
        fetch(db, query, {"project": project}) for query in (_SESSIONS, _FINDINGS, _LEARNINGS, _QUOTES)
    )
    sessions = [row | {"name": row["title"] or row["agent"]} for row in sessions]
    finding_ids, session_ids = {row["candidate_id"] for row in findings}, {row["session_id"] for row in sessions}
    references = [row for row in fetch(db, _REFERENCES) if row["candidate_id"] in finding_ids]
    discussions = [row for row in fetch(db, _DISCUSSIONS) if row["session_id"] in session_ids]
    relations, briefs = fetch(db, _RELATIONS), list_briefs(db, "ingested", project=project)
    return Contents(sessions, findings, learnings, quotes, references, discussions, relations, briefs)


def grouped(rows: Iterable[Row], column: str) -> dict[str, list[Row]]:
    groups = defaultdict(list)
    for row in rows:
        groups[row[column]].append(row)
    return groups


# The vault's pages. Frontmatter holds no transcript text, because it stays with the notes when a page goes.

CALLOUTS = {
    "rule": "important",
    "fix": "success",
    "decision": "abstract",
    "insight": "tip",
    "takeaway": "note",
    "question": "question",
    "todo": "todo",
    "hypothesis": "example",
}
_RELATION_LABELS = {
    "refines": ("Refines", "Refined by"),
    "supersedes": ("Supersedes", "Superseded by"),
    "conflicts_with": ("Conflicts with", "Conflicts with"),
}
_NOTES = "\n## Notes\n\n"
_LABEL_CHARS = 110


class Place(NamedTuple):
    key: str
    path: str
    label: str


class VaultPages:
    def __init__(self, root: Path, contents: Contents) -> None:
        self._root, self._contents = root, contents
        self._sessions = {row["session_id"]: _session_place(row) for row in contents.sessions}
        self._findings = {row["candidate_id"]: self._finding_place(row) for row in contents.findings}
        self._learnings = {row["learning_id"]: _learning_place(row) for row in contents.learnings}
        self._files = {row["file"]: _file_place(row["file"]) for row in (*contents.references, *contents.discussions)}
        self._terms = {row["target_id"]: _term_place(row) for row in contents.briefs}
        self._learning_of = {row["candidate_id"]: row["learning_id"] for row in contents.findings}
        self._quotes = grouped(contents.quotes, "candidate_id")
        self._findings_in = grouped(contents.findings, "session_id")
        self._findings_of = grouped(contents.findings, "learning_id")
        self._files_of = grouped(contents.references, "candidate_id")
        self._files_in = grouped(contents.discussions, "session_id")
        self._findings_on = grouped(contents.references, "file")
        self._sessions_on = grouped(contents.discussions, "file")
        self._outgoing, self._incoming = grouped(contents.relations, "src_id"), grouped(contents.relations, "dst_id")

    def __iter__(self) -> Iterator[Page]:
        yield self._index()
        yield from map(self._session, self._contents.sessions)
        yield from map(self._finding, self._contents.findings)
        yield from map(self._learning, self._contents.learnings)
        yield from map(self._file, self._files)
        for key, briefs in grouped(self._contents.briefs, "target_id").items():
            yield self._page(self._terms[key], "research", term_sections(briefs), {})

    def _index(self) -> Page:
        links = {"Promoted": [], "Pending": [], "Sessions": list(reversed(self._sessions.values()))}
        for row in self._contents.learnings:
            doubtful = (row["status"], row["confidence"]) == ("pending", "low")
            title = "Low confidence" if doubtful else row["status"].capitalize()
            links.setdefault(title, []).append(self._learnings[row["learning_id"]])
        links["Research"] = list(self._terms.values())
        return self._page(Place("index", "_harvest.md", ""), "index", ["# Harvest"], links)

    def _session(self, row: Row) -> Page:
        facts = {"Agent": row["agent"], "Project": row["project"], "Branch": row["branch"]}
        facts |= {"Started": f"{row['started_at']:%Y-%m-%d %H:%M} UTC", "Session": row["session_id"]}
        links = {
            "Findings": _places(self._findings, self._findings_in[row["session_id"]], "candidate_id"),
            "Files": _places(self._files, self._files_in[row["session_id"]], "file"),
        }
        place = self._sessions[row["session_id"]]
        return self._page(place, "session", [f"# {inline(place.label)}", _facts(facts)], links)

    def _finding(self, row: Row) -> Page:
        facts = _facts({name.capitalize(): row[name] for name in ("category", "origin", "confidence")})
        quotes = [
            f"> {inline(said['quote'])}\n\n{said['speaker']}, line {said['line']} of {inline(said['source_path'])}"
            for said in self._quotes[row["candidate_id"]]
        ]
        context = ["## Just before", inline(row["context"])] if row["context"] else []
        links = {
            "Session": [self._sessions[row["session_id"]]],
            "Learning": _places(self._learnings, [row], "learning_id"),
            "Files": _places(self._files, self._files_of[row["candidate_id"]], "file"),
        }
        parts = [_callout(row), facts, "## Evidence", *quotes, *context]
        return self._page(self._findings[row["candidate_id"]], "finding", parts, links)

    def _learning(self, row: Row) -> Page:
        key, findings = row["learning_id"], self._findings_of[row["learning_id"]]
        facts = {"Status": row["status"], "Scope": row["project"] or "user", "Confidence": row["confidence"]}
        files = (file for finding in findings for file in self._files_of[finding["candidate_id"]])
        links = {
            "Findings": _places(self._findings, findings, "candidate_id"),
            "Sessions": _places(self._sessions, findings, "session_id"),
            "Files": _places(self._files, files, "file"),
        }
        for side, (edges, other) in enumerate(((self._outgoing[key], "dst_id"), (self._incoming[key], "src_id"))):
            for relation, related in grouped(edges, "relation").items():
                title = _RELATION_LABELS[relation][side]
                links.setdefault(title, []).extend(_places(self._learnings, related, other))
        return self._page(self._learnings[key], "learning", [_callout(row), _facts(facts | {"Id": key})], links)

    def _file(self, file: str) -> Page:
        findings = self._findings_on[file]
        learnings = ({"learning_id": self._learning_of[row["candidate_id"]]} for row in findings)
        links = {
            "Learnings": _places(self._learnings, learnings, "learning_id"),
            "Findings": _places(self._findings, findings, "candidate_id"),
            "Sessions": _places(self._sessions, self._sessions_on[file], "session_id"),
        }
        return self._page(self._files[file], "file", [f"# {inline(file)}"], links)

    def _page(self, place: Place, tag: str, parts: list[str], links: dict[str, list[Place]]) -> Page:
        lists = [f"## {title}\n\n{_link_list(place, targets)}" for title, targets in links.items() if targets]
        body = "\n\n".join([NOTICE, *parts, *lists]) + "\n"
        return Page(place.key, self._root / place.path, body, f"---\ntags:\n  - harvest/{tag}\n---\n\n", _NOTES)

    def _finding_place(self, row: Row) -> Place:
        key, folder = row["candidate_id"], posixpath.dirname(self._sessions[row["session_id"]].path)
        return Place(f"finding-{key}", f"{folder}/{slug(row['text'])}-{key[:6]}.md", f"{row['kind']}: {row['text']}")


def _session_place(row: Row) -> Place:
    key, day = stable_id(row["session_id"], length=12), f"{row['started_at']:%Y-%m-%d}"
    label = shortened(f"{day} {row['name']}", _LABEL_CHARS)
    return Place(f"session-{key}", f"sessions/{day}-{slug(row['name'])}-{key[:6]}/_session.md", label)


def _learning_place(row: Row) -> Place:
    key = row["learning_id"]
    return Place(f"learning-{key}", f"learnings/{slug(row['text'])}-{key[:6]}.md", row["text"])


def _file_place(file: str) -> Place:
    key, label = stable_id(file, length=12), "/".join(file.split("/")[-3:])
    return Place(f"file-{key}", f"files/{slug(posixpath.basename(file))}-{key[:8]}.md", label)


def _term_place(brief: Row) -> Place:
    key = brief["target_id"]
    return Place(f"research-{key}", f"{brief['destination']}/{slug(brief['term'])}-{key[:6]}.md", brief["term"])


def _places(places: dict[str, Place], rows: Iterable[Row], column: str) -> list[Place]:
    """The places that have a page, each once."""
    return list(dict.fromkeys(places[row[column]] for row in rows if row[column] in places))


def _link_list(source: Place, targets: list[Place]) -> str:
    """Relative Markdown links, which Obsidian counts as backlinks and any other viewer can follow."""
    up = "../" * source.path.count("/")
    return "\n".join(
        f"- [{inline(shortened(target.label, _LABEL_CHARS))}]({up}{quote(target.path)})" for target in targets
    )


def _callout(row: Row) -> str:
    return f"> [!{CALLOUTS.get(row['kind'], 'note')}] {inline(row['kind'].capitalize())}\n> {inline(row['text'])}"


def _facts(facts: dict[str, str | None]) -> str:
    return "\n".join(f"- {name}: {inline(value)}" for name, value in facts.items() if value)


def render(home: Home, export: Export) -> Rendering:
    with read_lineage(home) as db:
        contents = read_contents(db, export.project)
    return Rendering(list(VaultPages(export.path, contents)))
