"""Settings for merging, promoting and reviewing lessons."""

from pydantic import Field

from harvest_assets.store.settings import Section


class LessonSettings(Section):
    table = "lessons"
    self_promotion: bool = Field(True, description="Let high-confidence lessons promote themselves.")
    expire_days: int = Field(30, ge=1, le=36_500, description="Days that a lesson waits after review first shows it.")
    stale_days: int = Field(183, ge=1, le=36_500, description="Days without new evidence until a lesson is stale.")
    embedding_model: str = Field(
        "", description="A sentence-transformers model that finds neighbours, in place of the built-in MiniLM."
    )
