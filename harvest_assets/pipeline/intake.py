"""The first step of a run: archives what is new, takes out what has gone, and writes each day's manifest."""

from harvest_assets.deliver.deliveries import follow_lessons
from harvest_assets.deliver.lifecycle import make_exports_due
from harvest_assets.ingest.archive_damage import note_damage
from harvest_assets.ingest.archiving import Intake, archive_files
from harvest_assets.ingest.joining import Moves, place_in_projects
from harvest_assets.ingest.manifest import write_manifests
from harvest_assets.ingest.survey import changed_files, replaced_stand_ins, survey
from harvest_assets.pipeline.features import redact_again
from harvest_assets.pipeline.removal import deleted_transcripts, remove_transcripts
from harvest_assets.store.archive import delete_archived
from harvest_assets.store.clock import stamp
from harvest_assets.store.home import Home
from harvest_assets.store.ledger import Ledger, open_ledger, transaction
from harvest_assets.store.tracking import INTAKE_DUE, PUBLISH_DUE, note_first_run


def take_in(home: Home) -> Intake:
    with open_ledger(home) as ledger:
        with transaction(ledger):
            note_first_run(ledger, stamp())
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
        place_in_projects(ledger, follow_moves)
        write_manifests(home, ledger)
    return intake


def _delete_removed(home: Home, ledger: Ledger) -> None:
    for (gone,) in ledger.execute("SELECT transcript_id FROM removals EXCEPT SELECT transcript_id FROM transcripts"):
        delete_archived(home, gone)


def follow_moves(ledger: Ledger, moves: Moves) -> None:
    if moves.joins_changed:
        make_exports_due(ledger)
    if not (moves.transcripts or moves.made):
        return
    # They load the extractors, and few runs move anything.
    from harvest_assets.curate.learnings import move_to_projects
    from harvest_assets.deliver.exports.upkeep import move_export
    from harvest_assets.research.queue import move_target

    for row in moves.made:
        if row.kind == "exports":
            move_export(ledger, row.key, row.project)
        elif row.kind == "research_targets":
            move_target(ledger, row.key, row.project)
    follow_lessons(ledger, move_to_projects(ledger, moves.transcripts, moves.made))
