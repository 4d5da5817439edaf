"""Promoted lessons put straight into the ledger, for tests of delivery that need no comparing of lessons."""

import json

from harvest_assets.store.ids import stable_id
from harvest_assets.store.ledger import open_ledger, transaction

_INSERT = """
INSERT INTO learnings (learning_id, project, text, status, kind, origin, confidence, sessions, files, compared)
VALUES (?, ?, ?, ?, ?, 'human', 'high', ?, ?, 1)
"""


def seed(home, project, *texts, status="promoted", kind="rule", sessions=1, files=()):
    project = project and str(project)
    ids = [stable_id(project, text, length=12) for text in texts]
    rows = [
        (key, project, text, status, kind, sessions, json.dumps(files)) for key, text in zip(ids, texts, strict=True)
    ]
    with open_ledger(home) as ledger, transaction(ledger):
        ledger.executemany(_INSERT, rows)
    return ids


def repository(box, name="orchard"):
    """A tracked project that exists on disk."""
    folder = box.root / name
    (folder / ".git").mkdir(parents=True)
    box.harvest("track", folder)
    return folder


def files_under(folder):
    """Every file's bytes, and every folder."""
    return {str(path.relative_to(folder)): path.is_file() and path.read_bytes() for path in sorted(folder.rglob("*"))}
