"""Notes each session of an agent's database as a file of its own, to be tracked, archived and forgotten alone."""

import os
from pathlib import Path

import msgspec

from harvest_assets.ingest.file_identity import (
    NOT_UNDERSTOOD,
    Head,
    failed_head,
    known_excerpts,
    modified_ns,
    note_file,
    storable,
    transcript_id_of,
)
from harvest_assets.sources.protocol import Source
from harvest_assets.sources.reading import SHAPE_ERRORS
from harvest_assets.store.archive import UnreadableError
from harvest_assets.store.ledger import Ledger, transaction


def survey_database(ledger: Ledger, source: Source, path: Path, status: os.stat_result) -> None:
    """A session's revision takes the place of an excerpt's spans. While the file is unreadable, its sessions stay."""
    file, modified = (source.name, path), modified_ns(status)
    try:
        sessions = [each._replace(identity=storable(each.identity)) for each in source.sessions_in(path)]
    except (OSError, UnreadableError) as error:
        note_file(ledger, *file, status.st_size, modified, failed_head(error))
        return
    except (*SHAPE_ERRORS, msgspec.MsgspecError):
        note_file(ledger, *file, status.st_size, modified, Head(problem=NOT_UNDERSTOOD, shape="a database"))
        return
    with transaction(ledger):
        known = known_excerpts(ledger, path)
        for identity, revision, changed_at in sessions:
            marked = f"{source.version} {revision}"
            if known.pop(transcript_id_of(source.name, identity), None) != marked:
                changed_ns = int(changed_at.timestamp()) * 10**9 if changed_at else modified
                note_file(ledger, *file, 0, changed_ns, Head(identity, spans=marked))
        ledger.executemany("DELETE FROM files WHERE path = ? AND excerpt = ?", [(str(path), key) for key in known])
        note_file(ledger, *file, status.st_size, modified, Head())
