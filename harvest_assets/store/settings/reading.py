"""Settings for archiving, redacting and chunking."""

from pydantic import Field, field_validator

from harvest_assets.store.errors import HarvestError
from harvest_assets.store.settings import Section


class ArchiveSettings(Section):
    table = "archive"
    mirror_deletions: bool = Field(False, description="Drop a transcript, and all it gave, when its agent deletes it.")


class RedactionSettings(Section):
    table = "redaction"
    patterns: list[str] = Field([], description="Your own regular expressions; what they match is redacted.")

    @field_validator("patterns")
    @classmethod
    def _compile(cls, patterns: list[str]) -> list[str]:
        if patterns:
            from harvest_assets.store.redaction import Redactor

            try:
                Redactor(patterns)
            except HarvestError as error:
                raise ValueError(str(error).rstrip(".")) from error
        return patterns


class ChunkSettings(Section):
    table = "chunks"
    max_tokens: int = Field(8000, ge=500, le=50_000, description="The size of a chunk.")
    token_counter: str = Field(
        "harvest_assets.extract.chunking:estimate_tokens",
        pattern=r"^[\w.]+:\w+$",
        description="`module:function` that counts the tokens of a text. The default is characters / 4.",
    )
