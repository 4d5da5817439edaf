"""A member is a candidate as the ledger holds it: enough to sum up its learning without opening the lake."""

import unicodedata
from dataclasses import dataclass, fields

from harvest_assets.extract.fixes import commands_in_fix
from harvest_assets.extract.local import LocalExtractor
from harvest_assets.store.ids import stable_id
from harvest_assets.store.ledger import Ledger

ADDED = "added"  # The extractor of a lesson that the person wrote.
PROPOSED = "proposed"  # And of one that an agent offered.
RECURRING = "recurring"  # Of a clause that was grouped by its subject.
FAILED = "failures"  # Of an error that came again.


@dataclass(slots=True, kw_only=True)
class Member:
    candidate_id: str
    learning_id: str = ""
    text: str
    match_key: str
    project: str | None
    ts: str
    kind: str
    category: str
    origin: str
    confidence: str
    score: float
    standalone: bool
    attended: bool  # The user was there: the session was neither headless nor imported.
    extractor: str
    extractor_version: str = ""
    transcript_id: str | None = None
    session_id: str | None = None
    turn_id: str | None = None
    quote: str = ""
    files: str = "[]"  # JSON, as is `features`.
    features: bytes = b"[]"
    fingerprint: str = ""
    proposed_by: str | None = None
    tuned_score: float | None = None
    retired: bool = False
    # The migration that added these says what they hold.
    loose: bool = False
    anchor: str | None = None
    weight: float = 0.0
    fitness: float = 0.0
    reverses: bool | None = None
    group_key: str | None = None
    cited: str = ""
    strand: str | None = None

    @property
    def is_models_rule(self) -> bool:
        return self.group_key is not None and not self.loose

    @property
    def trusted(self) -> bool:
        """Whether its words may instruct later agents without anyone reading them first."""
        # The local extractor fills in a fixed sentence. A model's account of a tool result may say anything.
        is_checked_fix = self.origin == "verified" and self.extractor == LocalExtractor.name
        is_strict = not self.loose and self.group_key is None
        return bool(is_strict and self.attended and self.standalone and (self.origin == "human" or is_checked_fix))


_COLUMNS = [field.name for field in fields(Member)]
_SAVE = f"INSERT OR REPLACE INTO members ({', '.join(_COLUMNS)}) VALUES ({', '.join('?' * len(_COLUMNS))})"


def save_member(ledger: Ledger, member: Member) -> None:
    ledger.execute(_SAVE, [getattr(member, column) for column in _COLUMNS])


def members_of(ledger: Ledger, learning_id: str) -> list[Member]:
    rows = ledger.execute("SELECT * FROM members WHERE learning_id = ? ORDER BY ts, candidate_id", (learning_id,))
    return [Member(**row) for row in rows]


def match_key(text: str, context: str = "") -> str:
    """Equal for texts that differ only in spacing, the case of plain words and the closing full stop."""
    if commands := commands_in_fix(text):
        return fix_key(*commands)
    words = unicodedata.normalize("NFKC", text).replace("`", "").replace("\u2019", "'").rstrip(".! \n").split()
    # `-d` and `-D`, or `userId` and `userid`, are different things.
    folded = [word.casefold() if word[0].isalpha() and (word.istitle() or word.isupper()) else word for word in words]
    return stable_id(*folded, context)


def loose_key(text: str) -> str:
    """Never equal to a `match_key`: the same words in a loose group are no reason to merge."""
    return stable_id("loose", match_key(text))


def fix_key(wrong: str, right: str) -> str:
    return stable_id("fix", wrong, right)
