"""Text that someone gives Harvest directly is redacted like any other."""

from harvest_assets.store.errors import HarvestError
from harvest_assets.store.home import Home
from harvest_assets.store.settings.sections import RedactionSettings

LONGEST_TEXT = 2000


class OwnWords:
    def __init__(self, home: Home) -> None:
        self._redactor = RedactionSettings.load(home).redactor()

    def lesson(self, text: str) -> str:
        if not (lesson := self.redacted(text)):
            raise HarvestError("A lesson cannot be empty.")
        return lesson

    def redacted(self, text: str) -> str:
        if len(text) > LONGEST_TEXT:
            raise HarvestError(f"A lesson or reason may have {LONGEST_TEXT:,} characters, and one has {len(text):,}.")
        return self._redactor.redact(text).strip()
