"""Settings for merging, promoting and reviewing lessons."""

from harvest_assets.store.settings import Section
from harvest_assets.store.settings.values import setting


class LessonSettings(Section):
    table = "lessons"
    self_promotion: bool = setting(True, "Let high-confidence lessons promote themselves.")
    expire_days: int = setting(30, "Days that a lesson waits after review first shows it.", ge=1, le=36_500)
    stale_days: int = setting(183, "Days that a project goes on without a lesson until that is stale.", ge=1, le=36_500)
    embedding_model: str = setting(
        "", "A sentence-transformers model that finds neighbours, in place of the built-in MiniLM."
    )
