"""The work of the assets `recurrences` and `learnings`. Each step commits whole, so a killed run can be resumed."""

import json
from collections import defaultdict
from collections.abc import Collection, Mapping
from contextlib import suppress

from harvest_assets.curate import learnings
from harvest_assets.curate.aging import age
from harvest_assets.curate.comparer import Comparer
from harvest_assets.curate.grouping import follow_lessons, group_new_clauses, update_without_models
from harvest_assets.curate.history import Histories
from harvest_assets.curate.journal import HARVEST
from harvest_assets.curate.known import mark_known
from harvest_assets.curate.merging import compare_new
from harvest_assets.curate.model_outage import GROUPING_DUE, IS_UNSEARCHED, noting_outage
from harvest_assets.curate.promotion import promote_earned, withdraw_unearned
from harvest_assets.curate.sightings import join_strands, mark_reversals
from harvest_assets.curate.similarity import ModelsUnavailable
from harvest_assets.curate.sync import Changes, apply_changes, find_changes
from harvest_assets.extract.ranker.scoring import rescore, tune
from harvest_assets.ingest.manifest import MINING_ROUND
from harvest_assets.store import lake
from harvest_assets.store.home import Home
from harvest_assets.store.ids import stable_id
from harvest_assets.store.lake_views import Database, open_lake, placement_mark
from harvest_assets.store.ledger import Ledger, open_ledger, transaction
from harvest_assets.store.publish import publish
from harvest_assets.store.settings.sections import LOCAL, LessonSettings
from harvest_assets.store.state import Key, json_key

# The person's promotions and rejections tune the ranker's scores, in this store only.

_TUNING = json_key("ranker_tuning", list[float])
_DECIDED = """
SELECT features, status = 'promoted' FROM learnings JOIN members ON candidate_id = text_from
WHERE status IN ('promoted', 'rejected') AND status_by != ? ORDER BY candidate_id
"""
_UNTUNED = """
SELECT candidate_id, learning_id, features FROM members
WHERE tuned_score IS NULL AND json_array_length(CAST(features AS TEXT)) = ?
"""


def tune_scores(ledger: Ledger) -> None:
    """Scores the members by the person's decisions, inside the caller's transaction.

    While the decisions stay the same, only new members are scored.
    """
    tuning = tune([(json.loads(features), promoted) for features, promoted in ledger.execute(_DECIDED, (HARVEST,))])
    touched = set()
    if tuning != (_TUNING.get(ledger) or []):
        _TUNING.set(ledger, tuning)
        reset = "UPDATE members SET tuned_score = NULL WHERE tuned_score IS NOT NULL RETURNING learning_id"
        touched = {learning_id for (learning_id,) in ledger.execute(reset)}
    for candidate_id, learning_id, features in ledger.execute(_UNTUNED, (len(tuning),)).fetchall() if tuning else ():
        score = rescore(json.loads(features), tuning)
        ledger.execute("UPDATE members SET tuned_score = ? WHERE candidate_id = ?", (score, candidate_id))
        touched.add(learning_id)
    learnings.refresh(ledger, touched)


# By a hash of each project, a hash of the transcripts that it was grouped with.
_GROUPED = json_key("grouped_projects", dict[str, str])
# Of all that grouping reads. A session that goes on without a prompt or a failure leaves it as it is.
_GROUPED_WITH = Key("grouped_with", str)
_SYNCED = Key("lessons_synced_with", str)
_PLACED = "SELECT project, transcript_id FROM transcripts WHERE project IS NOT NULL ORDER BY transcript_id"
_OF_MODELS = "SELECT candidate_id FROM members WHERE extractor != ? AND NOT loose"
_UNSEARCHED = f"SELECT learning_id, project, text FROM learnings WHERE {IS_UNSEARCHED}"


def update_recurrences(home: Home) -> dict[str, int]:
    """Groups what was said or failed again, in each project whose history changed. Returns counts of the groups."""
    settings, listing = LessonSettings.load(home), lake.read_listing(home, lake.ALL_DAYS)
    mined = listing.fingerprints
    with open_ledger(home) as ledger:
        _sync(home, ledger, mined, before_models=True)
        comparer = Comparer(ledger, settings.embedding_model)
        with open_lake(home) as db:
            marks, grouped = _project_marks(ledger, mined), _GROUPED.get(ledger) or {}
            read = (listing.mark("clauses", "failures"), placement_mark(db), sorted(mined), sorted(marks))
            mark = stable_id(*read, MINING_ROUND.get(ledger))
            is_due = _GROUPED_WITH.get(ledger) != mark
            changed = [name for name in marks if is_due and grouped.get(stable_id(name)) != marks[name]]
            histories = Histories(db, ledger, changed)
            with histories.embedding_ahead():
                # An outage of the models is noted once, by the step that follows.
                with suppress(ModelsUnavailable):
                    compare_new(ledger, comparer)  # First, so that no group swallows a lesson that contradicts it.
                for history in histories.each:
                    update_without_models(ledger, history)
                    with suppress(ModelsUnavailable):
                        follow_lessons(ledger, history, comparer, with_new=True)
                        group_new_clauses(ledger, history)
                        changed.remove(history.project)
        with transaction(ledger):
            _GROUPED.set(ledger, {stable_id(name): marks[name] for name in marks.keys() - changed})
            _GROUPED_WITH.set(ledger, None if changed else mark)
            GROUPING_DUE.set(ledger, bool(changed))
        counts = "SELECT count(DISTINCT learning_id), count(*) FROM members WHERE loose"
        return dict(zip(("groups", "sightings"), ledger.execute(counts).fetchone(), strict=True))


def update_learnings(home: Home) -> dict[str, int]:
    """Merges, checks and promotes. Returns the number of learnings of each status."""
    settings, mined = LessonSettings.load(home), lake.read_listing(home, lake.ALL_DAYS).fingerprints
    with open_ledger(home) as ledger:
        _sync(home, ledger, mined)
        comparer = Comparer(ledger, settings.embedding_model)
        with noting_outage(ledger):
            mark_known(ledger, comparer)  # Also before the judge is needed, as the audit runs without it.
            join_strands(ledger, comparer)
            compare_new(ledger, comparer)
            mark_known(ledger, comparer)
            if GROUPING_DUE.get(ledger):
                comparer.vectors(["Is the model there?"])  # Raises the reason why grouping could not run.
        with transaction(ledger):
            withdraw_unearned(ledger)
            age(ledger, settings)
            if settings.self_promotion:
                promote_earned(ledger)
        with suppress(ModelsUnavailable):
            search_history(home, ledger, comparer, lake.current_listing(home))
            mark_reversals(ledger, comparer)
        return dict(
            map(
                tuple, ledger.execute("SELECT status, count(*) FROM learnings WHERE status != 'merged' GROUP BY status")
            )
        )


def search_history(home: Home, ledger: Ledger, comparer: Comparer, listing: lake.Listing | None = None) -> set[str]:
    """Looks in past sessions for each lesson that was added, reworded or promoted. Returns those that it found."""
    grown: set[str] = set()
    if not (due := ledger.execute(_UNSEARCHED).fetchall()):
        return grown
    with open_lake(home, listing or lake.read_listing(home, lake.PUBLISHED, any_layout=True)) as db:
        for history in Histories(db, ledger, _projects(db, {project for _, project, _ in due})).each:
            grown |= follow_lessons(ledger, history, comparer, with_new=False)
    mark_reversals(ledger, comparer)
    with transaction(ledger):
        ledger.executemany("UPDATE learnings SET searched = 1 WHERE (learning_id, project, text) IS (?, ?, ?)", due)
    return grown


def catch_up_with_decisions(home: Home) -> None:
    """Searches now what the next run would. Without the model, that is left to the run."""
    with open_ledger(home) as ledger, suppress(ModelsUnavailable):
        if search_history(home, ledger, Comparer(ledger, LessonSettings.load(home).embedding_model)):
            publish(home)


def _sync(home: Home, ledger: Ledger, mined: Mapping[str, str], before_models: bool = False) -> None:
    """Brings the members in line with the lake's candidates, unless those are as they were."""
    listing = lake.current_listing(home)
    changes = None
    with open_lake(home, listing) as db:
        mark = stable_id(listing.mark("candidates", "evidence"), placement_mark(db), sorted(mined))
        if _SYNCED.get(ledger) != mark:
            changes = find_changes(db, ledger, mined)
    with transaction(ledger):
        if changes:
            due = _local_only(ledger, changes) if before_models else changes
            apply_changes(ledger, due)
            _SYNCED.set(ledger, mark if due == changes else None)
        tune_scores(ledger)


def _local_only(ledger: Ledger, changes: Changes) -> Changes:
    """A model's candidates are written anew in a later step. Until then they may be missing, or hold purged words."""
    of_models = {key for (key,) in ledger.execute(_OF_MODELS, (LOCAL,))}
    arrived = [member for member in changes.arrived if member.extractor == LOCAL]
    return Changes(arrived, [key for key in changes.gone if key not in of_models])


def _project_marks(ledger: Ledger, mined: Mapping[str, str]) -> dict[str, str]:
    """A project with a mined transcript whose files are under repair is left as it is."""
    parts, broken = defaultdict[str, list[str]](list), set[str]()
    held = {key for (key,) in ledger.execute("SELECT DISTINCT transcript_id FROM members WHERE loose AND NOT retired")}
    for project, transcript_id in ledger.execute(_PLACED):
        if transcript_id in mined:
            parts[project] += [transcript_id, mined[transcript_id]]
        elif transcript_id in held:
            broken.add(project)
    return {project: stable_id(*parts[project]) for project in sorted(parts.keys() - broken)}


def _projects(db: Database, scopes: Collection[str | None]) -> list[str]:
    known = db.execute("SELECT DISTINCT project FROM lake.sessions WHERE project IS NOT NULL ORDER BY 1").fetchall()
    return [project for (project,) in known if project in scopes or None in scopes]
