"""Follows the entities that an ingested brief names: a known one gets an edge, and an unknown one is queued."""

import json
import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field, replace

from harvest_assets.models.embedding import is_common_word
from harvest_assets.research.queue import enqueue, same_term
from harvest_assets.research.targets import Target, term_key
from harvest_assets.store.file_paths import FileIndex, is_within
from harvest_assets.store.lake_views import Database
from harvest_assets.store.ledger import Ledger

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
    """Each once, and without the term itself."""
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
    """Inside the caller's transaction, for a stored brief."""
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
