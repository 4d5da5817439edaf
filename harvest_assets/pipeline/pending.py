"""The one place that says what work is pending, for the CLI, the sensor and the timer. It imports no Dagster."""

from dataclasses import dataclass
from datetime import date, timedelta
from functools import cache

from harvest_assets.ingest.archive_damage import note_damage
from harvest_assets.ingest.calendar import FIRST_DAY
from harvest_assets.ingest.manifest import REVISION, Recipe, is_redaction_due
from harvest_assets.ingest.survey import ChangedFile, changed_files, survey
from harvest_assets.pipeline.features import follow_clock, waiting_features
from harvest_assets.pipeline.removal import deleted_transcripts
from harvest_assets.store import lake
from harvest_assets.store.clock import now
from harvest_assets.store.home import Home
from harvest_assets.store.ledger import Ledger, open_ledger
from harvest_assets.store.lifecycle import Waiting
from harvest_assets.store.tracking import INTAKE_DUE, PUBLISH_DUE
from harvest_assets.store.upkeep import drop_damaged


@dataclass(frozen=True)
class History:
    """The days that a backfill asks for."""

    first: date = date.min
    last: date = date.max

    def __contains__(self, day: str) -> bool:
        return self.first.isoformat() <= day <= self.last.isoformat()

    def days(self) -> list[str]:
        """The pending days that are partitions."""
        first, last = max(self.first, FIRST_DAY), min(self.last, now().date())
        return [str(first + timedelta(days=number)) for number in range((last - first).days + 1)]


@dataclass(frozen=True)
class Pending:
    files: list[ChangedFile]  # To archive.
    days: list[str]  # To materialize, for those files or for `stale_days`.
    stale_days: list[str]  # Due whatever the files do: after a crash, a removal, or a change of reader or settings.
    waiting: list[Waiting]

    def __bool__(self) -> bool:
        return bool(self.files or self.days) or any(item.due for item in self.waiting)


def pending_work(home: Home, history: History | None = None) -> Pending:
    with open_ledger(home) as ledger:
        follow_clock(ledger)
        survey(ledger)
        note_damage(home, ledger)
        files = changed_files(home, ledger)
        stale = _stale_days(home, ledger, history)
        days = stale | {file.day for file in files if file.wanted or (history and file.day in history)}
        waiting = [Waiting(reason) for key in (INTAKE_DUE, PUBLISH_DUE) if (reason := key.get(ledger))]
        if is_redaction_due(home, ledger):
            waiting.append(Waiting("stored text is not yet redacted by the new rules"))
        waiting += waiting_features(home, ledger)
    return Pending(files, sorted(days), sorted(stale), waiting)


def empty_days(home: Home, history: History, pending: Pending) -> list[str]:
    """The days of a backfill that have no transcript, archived or not."""
    with open_ledger(home) as ledger:
        held = {day for (day,) in ledger.execute("SELECT DISTINCT day FROM transcripts")}
    held.update(pending.days, (file.day for file in pending.files))
    return [day for day in history.days() if day not in held]


def _stale_days(home: Home, ledger: Ledger, history: History | None) -> set[str]:
    drop_damaged(home, only_modified=True)
    published, recipe = lake.read_listing(home, lake.PUBLISHED), Recipe.current(home, ledger)
    fingerprints = published.fingerprints if published.is_whole(home) and home.lineage.exists() else {}
    marks = cache(lambda agent: "".join(recipe.marks(agent).values()))
    transcripts = ledger.execute(f"SELECT transcript_id, agent, day, mined, {REVISION} FROM transcripts")
    return (
        {
            day
            for transcript_id, agent, day, mined, revision in transcripts
            if (mined or (history and day in history)) and fingerprints.get(transcript_id) != revision + marks(agent)
        }
        | {day for (day,) in ledger.execute("SELECT day FROM removals")}
        | {row["day"] for row in deleted_transcripts(home, ledger)}
    )
