"""The first step of a run: archives what is new, takes out what has gone, and writes each day's manifest."""

from collections.abc import Collection

from harvest_assets.ingest.archive_damage import note_damage
from harvest_assets.ingest.archiving import Intake, archive_files
from harvest_assets.ingest.joining import place_in_projects
from harvest_assets.ingest.manifest import write_manifests
from harvest_assets.ingest.survey import changed_files, replaced_stand_ins, survey
from harvest_assets.pipeline.features import redact_again
from harvest_assets.pipeline.removal import deleted_transcripts, remove_transcripts
from harvest_assets.store.archive import delete_archived
from harvest_assets.store.clock import stamp
from harvest_assets.store.home import Home
from harvest_assets.store.ledger import Ledger, open_ledger, transaction
from harvest_assets.store.tracking import INTAKE_DUE, PUBLISH_DUE

_MOVE_DELIVERIES = """
UPDATE deliveries SET project = l.project FROM learnings l
WHERE l.learning_id = :id AND deliveries.learning_id = :id AND l.project NOT NULL
"""


def take_in(home: Home) -> Intake:
    with open_ledger(home) as ledger:
        with transaction(ledger):
            ledger.execute("UPDATE tracked SET first_run_at = ? WHERE first_run_at IS NULL", (stamp(),))
            INTAKE_DUE.set(ledger, None)
            PUBLISH_DUE.set(ledger, "a run did not finish")
        redact_again(home, ledger)
        survey(ledger)
        remove_transcripts(home, ledger, deleted_transcripts(home, ledger))
        _delete_removed(home, ledger)
        intake = archive_files(home, ledger, changed_files(home, ledger))
        note_damage(home, ledger)
        with transaction(ledger):
            remove_transcripts(home, ledger, replaced_stand_ins(ledger))
        _delete_removed(home, ledger)
        place_in_projects(ledger, move_lessons)
        write_manifests(home, ledger)
    return intake


def _delete_removed(home: Home, ledger: Ledger) -> None:
    for (gone,) in ledger.execute("SELECT transcript_id FROM removals EXCEPT SELECT transcript_id FROM transcripts"):
        delete_archived(home, gone)


def move_lessons(ledger: Ledger, learning_ids: Collection[str]) -> None:
    from harvest_assets.curate import learnings  # It loads the extractors, and few runs move a lesson.

    touched = set()
    for learning_id in sorted(learning_ids):
        learnings.compare_again(ledger, learning_id)
        touched |= learnings.follow_projects(ledger, learning_id)
        ledger.execute(_MOVE_DELIVERIES, {"id": learning_id})
    learnings.refresh(ledger, touched)
