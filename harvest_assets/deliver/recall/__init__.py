"""Finds the promoted lessons that fit a task. It reads only SQLite, as a hook runs it before every prompt."""

from harvest_assets.deliver.recall.lessons import Lesson, served_project, strongest, within_budget
from harvest_assets.deliver.recall.ranking import relevant

DEFAULT_LIMIT = 5
DEFAULT_TOKENS = 600

__all__ = ["DEFAULT_LIMIT", "DEFAULT_TOKENS", "Lesson", "relevant", "served_project", "strongest", "within_budget"]
