"""Words typed while the agent works."""

from harvest_assets.sources.claude.speech import speeches_in
from harvest_assets.sources.events import Record, Turn
from harvest_assets.sources.speech import slash_command
from harvest_assets.sources.values import is_command, parse_time, texts_of, without_tag
from harvest_assets.store.ids import stable_id


class TypingQueue:
    """Older versions record these words only in queue operations; newer ones repeat them in a message."""

    def __init__(self) -> None:
        self._waiting: dict[str, Turn] = {}
        self._delivered: dict[str, Turn] = {}

    def apply(self, record: Record) -> None:
        data = record.data
        match data.get("operation"):
            case "enqueue":
                for text in texts_of(data.get("content")):
                    self._enqueue(record, text)
            case "remove":  # Handed to the agent within its turn, along with whatever else was waiting.
                self._delivered.update(self._waiting)
                self._waiting.clear()
            case "popAll":  # Back to the editor, unsent.
                self._waiting.clear()

    def _enqueue(self, record: Record, text: str) -> None:
        if is_command(text):
            return
        timestamp = record.data.get("timestamp")
        for speaker, kind, words, _ in speeches_in(text, "queued", record.data):
            if speaker == "human":
                # Stores hold this key of the words with their wrappers on.
                wrapped = without_tag(text, "system-reminder").strip()
                key = f"queued:{stable_id(timestamp, words if slash_command(wrapped) else wrapped)}"
                self._waiting[words] = Turn(key, record.place, speaker, kind, words, parse_time(timestamp))

    def forget(self, text: str) -> None:
        """A message carries these words. It may join several queued texts, a line each."""
        if self._waiting or self._delivered:
            for words in (text.strip(), *text.split("\n")):
                self._waiting.pop(words, None)
                self._delivered.pop(words, None)

    def settle(self) -> list[Turn]:
        """The delivered words that no message carried. A new prompt ends the wait for one."""
        turns = list(self._delivered.values())
        self._delivered.clear()
        return turns
