"""What the user decides: what to queue, and the verdict on a brief. Each is published when it returns."""

import json
import re
import sqlite3
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field, replace

from harvest_assets.models.embedding import is_common_word
from harvest_assets.research.queue import (
    Added,
    Target,
    add_target,
    checked_destination,
    checked_phrase,
    enqueue,
    find_target,
    same_term,
    term_key,
)
from harvest_assets.store.clock import stamp
from harvest_assets.store.errors import HarvestError
from harvest_assets.store.file_paths import FileIndex, is_within
from harvest_assets.store.home import Home
from harvest_assets.store.lake_views import Database
from harvest_assets.store.ledger import Ledger, open_ledger, transaction
from harvest_assets.store.lineage import Row, read_lineage
from harvest_assets.store.publish import publish
from harvest_assets.store.settings.sections import RedactionSettings, ResearchSettings

# Follows the entities that an ingested brief names: a known one gets an edge, and an unknown one is queued.

MAX_DEPTH = 3
_ENTITY = re.compile(
    r"""`(?![^`]{0,60}(?=[a-f]*\d)[0-9a-f]{7})  # A name with a hash in it is one instance of something.
        (?P<code>[A-Za-z][\w./-]{1,58}\w)(?:\(\))?`
      | (?<=[a-z,]\ )(?P<name>[A-Z][a-z]+(?:[A-Z][a-z]+)+ | [A-Z][a-z]{2,}(?:\ [A-Z][a-z]{2,}){1,2})\b""",
    re.VERBOSE,
)
_NO_VALUE = ("none", "null", "nil", "undefined", "nan", "true", "false", "n/a")
_FILES = "SELECT DISTINCT src_id FROM edges WHERE src_type = 'file'"
_LINK = "INSERT OR IGNORE INTO links VALUES ('brief', ?, 'links_to', ?, ?)"


@dataclass
class Connections:
    known: list[tuple[str, str]] = field(default_factory=list)  # The type and id of each.
    to_queue: list[str] = field(default_factory=list)
    left_out: int = 0


def named_entities(statements: Iterable[str], term: str) -> list[str]:
    """Code in backticks and proper names, the most often named first. A plain word such as `main` names nothing."""
    names = Counter(match["code"] or match["name"] for text in statements for match in _ENTITY.finditer(text))
    return other_entities((name for name, _ in names.most_common() if not is_common_word(name.lower())), term)


def other_entities(names: Iterable[str], term: str) -> list[str]:
    """The names, each once, and without the term itself."""
    distinct: dict[str, str] = {}
    for name in names:
        distinct.setdefault(term_key(name).removesuffix("s"), name)
    return [name for key, name in distinct.items() if key not in ("", term_key(term).removesuffix("s"), *_NO_VALUE)]


def known_files(db: Database, project: str | None) -> FileIndex:
    return FileIndex({path for (path,) in db.execute(_FILES).fetchall() if not project or is_within(path, project)})


def _plan(ledger: Ledger, files: FileIndex, target: Target, entities: list[str], limit: int) -> Connections:
    plan = Connections()
    for entity in entities:
        if row := same_term(ledger, entity, target.project):
            plan.known.append(("research_target", row["target_id"]))
        elif path := files.resolve(entity):
            plan.known.append(("file", path))
        elif target.depth < MAX_DEPTH and len(plan.to_queue) < limit:
            plan.to_queue.append(entity)
        else:
            plan.left_out += 1
    return plan


def connect(ledger: Ledger, files: FileIndex, target: Target, brief_id: str, limit: int) -> Connections:
    """Follows the entities of a stored brief, inside the caller's transaction."""
    entities, private = ledger.execute(
        "SELECT entities, private FROM briefs WHERE brief_id = ?", (brief_id,)
    ).fetchone()
    plan = _plan(ledger, files, target, json.loads(entities), limit)
    child = replace(
        target, depth=target.depth + 1, parent_target_id=target.target_id, found_in=brief_id, private=private
    )
    queued = [("research_target", enqueue(ledger, replace(child, term=entity))) for entity in plan.to_queue]
    ledger.executemany(_LINK, [(brief_id, *end) for end in (*plan.known, *queued)])
    ledger.execute("UPDATE briefs SET entities_left_out = ? WHERE brief_id = ?", (plan.left_out, brief_id))
    return plan


_NOTE_ORIGIN = "UPDATE research_targets SET said_in = ? WHERE target_id = ?"
_UNQUEUE_UNTOUCHED = "DELETE FROM research_targets WHERE found_in = ? AND status = 'pending' AND started_at IS NULL"


def queue_term(
    home: Home,
    term: str,
    project: str | None = None,
    domain: str | None = None,
    category: str | None = None,
    destination: str | None = None,
    priority: int | None = None,
    again: bool = False,
    dry_run: bool = False,
) -> Added:
    """Checks and redacts what was typed. For a term that is there already, it changes the options given."""
    redact = RedactionSettings.load(home).redactor().redact
    options = {
        "domain": None if domain is None else redact(checked_phrase(domain, "domain")),
        "destination": None if destination is None else checked_destination(destination),
        "category": category,
        "priority": priority,
    }
    with open_ledger(home) as ledger:
        added = add_target(ledger, redact(checked_phrase(term, "term")), project, again, dry_run, **options)
    if not dry_run:
        publish(home)
    return added


def queue_suggestions(home: Home, suggestions: Iterable[Row]) -> None:
    """Queues suggestions.

    They are transcript text, so none is sent to the web, and each goes when its session is forgotten.
    """
    with open_ledger(home) as ledger, transaction(ledger):
        for row in suggestions:
            if not same_term(ledger, row["term"], row["project"]):
                target_id = enqueue(ledger, Target(row["term"], row["project"], category="settled", private=True))
                ledger.execute(_NOTE_ORIGIN, (row["session_id"], target_id))
    publish(home)


def approve(home: Home, brief_id: str, seen: str | None = None) -> None:
    """Ingests a brief, and follows its entities. A discarded one may be approved too.

    `seen` is the status that the person saw. If it has another by now, nothing is done.
    """
    limit = ResearchSettings.load(home).entities_per_brief
    with open_ledger(home) as ledger:
        with read_lineage(home) as db:
            files = known_files(db, _brief(ledger, brief_id)["source_project"])
        with transaction(ledger):
            brief = _brief(ledger, brief_id, seen)
            if brief["status"] != "ingested":
                _decide(ledger, brief_id, "ingested")
                connect(ledger, files, find_target(ledger, brief["target_id"]), brief_id, limit)
    publish(home)


def discard(home: Home, brief_id: str, seen: str | None = None) -> None:
    """Discards a brief. Its statements stay known, so that no later pass offers them again."""
    _set_aside(home, brief_id, "discarded", seen)


def quarantine(home: Home, brief_id: str, seen: str | None = None) -> None:
    """Takes back a verdict, so that the brief waits again."""
    _set_aside(home, brief_id, "quarantined", seen)


def _set_aside(home: Home, brief_id: str, status: str, seen: str | None) -> None:
    with open_ledger(home) as ledger, transaction(ledger):
        if _brief(ledger, brief_id, seen)["status"] != status:
            _decide(ledger, brief_id, status)
            ledger.execute("DELETE FROM links WHERE src_type = 'brief' AND src_id = ?", (brief_id,))
            ledger.execute(_UNQUEUE_UNTOUCHED, (brief_id,))
    publish(home)


def _decide(ledger: Ledger, brief_id: str, status: str) -> None:
    decided_at = None if status == "quarantined" else stamp()
    ledger.execute("UPDATE briefs SET status = ?, decided_at = ? WHERE brief_id = ?", (status, decided_at, brief_id))


def _brief(ledger: Ledger, brief_id: str, seen: str | None = None) -> sqlite3.Row:
    brief_id = brief_id.encode(errors="replace").decode()
    row: sqlite3.Row | None = ledger.execute("SELECT * FROM briefs WHERE brief_id = ?", (brief_id,)).fetchone()
    if not row:
        raise HarvestError(f"There is no brief {brief_id}. See: harvest research quarantine")
    if seen and seen != row["status"]:
        raise HarvestError(f"That brief has changed since you saw it. It is now {row['status']}.")
    return row
