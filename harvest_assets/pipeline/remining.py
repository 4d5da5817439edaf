"""Runs the installed local extractor over mined history: first as a preview, then for good."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from harvest_assets.extract.candidates import numbered_findings
from harvest_assets.extract.local import LocalExtractor
from harvest_assets.extract.passages import read_passages
from harvest_assets.ingest.manifest import MINING_ROUND
from harvest_assets.store import lake, progress
from harvest_assets.store.home import Home
from harvest_assets.store.join_days import LAST_STAGE
from harvest_assets.store.lake_frames import TranscriptRows
from harvest_assets.store.ledger import open_ledger
from harvest_assets.store.tables.findings import FOUND_CANDIDATES

_DECIDED = "SELECT candidate_id, status FROM members JOIN learnings USING (learning_id) WHERE decided"


class Reading(NamedTuple):
    text: str
    confidence: str
    score: float


@dataclass(frozen=True)
class Change:
    change: str  # `new`, `gone`, `reworded` or `rescored`.
    candidate_id: str
    text: str
    confidence: str
    earlier_text: str | None
    earlier_confidence: str | None
    decision: str | None  # The status of its learning, if the person has decided on that. It is kept.

    @property
    def is_notable(self) -> bool:
        """Whether it touches a decision, or shows in the default views."""
        visible = {self.confidence, self.earlier_confidence or "low"} != {"low"}
        only_the_score = self.change == "rescored" and self.confidence == self.earlier_confidence
        return bool(visible or self.decision) and not only_the_score


def preview_remining(home: Home) -> list[Change]:
    """Writes nothing. The caller holds the run lock."""
    before, after = dict[str, Reading](), dict[str, Reading]()
    days = lake.listing_names(home, lake.day_listing("*", LAST_STAGE))
    for name in progress.through("Mining days again", days, len(days)):
        if (day := lake.read_listing(home, name)).is_sound(home):
            transcripts = TranscriptRows(home, day, day.fingerprints)
            stored = transcripts.rows(FOUND_CANDIDATES).filter(extractor=LocalExtractor.name)
            for key, text, confidence, score in stored.select("candidate_id", *Reading._fields).collect().rows():
                before[key] = Reading(text, confidence, round(score, 4))
            after |= dict(_mine(transcripts))
    with open_ledger(home) as ledger:
        decided = dict(map(tuple, ledger.execute(_DECIDED)))
    changed = [key for key in before | after if before.get(key) != after.get(key)]
    changed.sort(key=lambda key: (-(after.get(key) or before[key]).score, key))
    return [_change(key, before.get(key), after.get(key), decided.get(key)) for key in changed]


def start_next_round(home: Home) -> None:
    """Makes every mined day due again, from its candidates on."""
    with open_ledger(home) as ledger:
        MINING_ROUND.set(ledger, (MINING_ROUND.get(ledger) or 0) + 1)


def _mine(transcripts: TranscriptRows) -> Iterator[tuple[str, Reading]]:
    for key, finding, _, _ in numbered_findings(LocalExtractor(), read_passages(transcripts)):
        yield key, Reading(finding.text, finding.confidence, round(finding.score, 4))


def _change(key: str, old: Reading | None, new: Reading | None, decision: str | None) -> Change:
    if old and new:
        kind = "rescored" if old.text == new.text else "reworded"
        return Change(kind, key, new.text, new.confidence, old.text, old.confidence, decision)
    (only,) = filter(None, (old, new))
    return Change("new" if new else "gone", key, only.text, only.confidence, None, None, decision)
