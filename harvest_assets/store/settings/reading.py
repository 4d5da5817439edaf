"""Settings for archiving, redacting and chunking."""

from harvest_assets.store.errors import HarvestError
from harvest_assets.store.ids import stable_id
from harvest_assets.store.redaction import REDACTION_VERSION, Redactor
from harvest_assets.store.settings import Section
from harvest_assets.store.settings.values import setting


def _compiling(patterns: list[str]) -> list[str]:
    try:
        Redactor(patterns)
    except HarvestError as error:
        raise ValueError(str(error).rstrip(".")) from error
    return patterns


class ArchiveSettings(Section):
    table = "archive"
    mirror_deletions: bool = setting(False, "Drop a transcript, and all it gave, when its agent deletes it.")


class RedactionSettings(Section):
    table = "redaction"
    patterns: list[str] = setting([], "Your own regular expressions; what they match is redacted.", _compiling)

    @property
    def mark(self) -> str:
        """Changes whenever stored text has to be redacted again."""
        return stable_id(REDACTION_VERSION, self.patterns)

    def redactor(self) -> Redactor:
        return Redactor(self.patterns)


class ChunkSettings(Section):
    table = "chunks"
    max_tokens: int = setting(8000, "The size of a chunk.", ge=500, le=50_000)
    token_counter: str = setting(
        "harvest_assets.extract.chunking:estimate_tokens",
        "`module:function` that counts the tokens of a text. The default is characters / 4.",
        pattern=r"^[\w.]+:\w+$",
    )
