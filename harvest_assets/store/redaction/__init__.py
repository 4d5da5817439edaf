"""Takes secrets out of transcript text before it is stored or sent."""

from harvest_assets.store.redaction.home_names import with_portable_paths, without_home_names
from harvest_assets.store.redaction.redactor import Redactor

REDACTION_VERSION = 2  # Raise it when the rules change, so that stored text is redacted again.

__all__ = ["REDACTION_VERSION", "Redactor", "with_portable_paths", "without_home_names"]
