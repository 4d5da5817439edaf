"""Keys for Codex's records, which have no ids of their own and get new timestamps when a fork copies them."""

from collections import Counter

from harvest_assets.store.ids import stable_id

# Early versions number their turns from 0 in every thread.
_SHORTEST_UNIQUE_ID = 16
# These decide keys that stores hold, so they never change. `sources.speech` decides who spoke.
_WRAPPERS = ("# Files mentioned by the user:", "# Diff comments:", "# Context from my IDE setup:")
_REQUEST = "## My request for Codex:"
_PLAN_APPROVAL = "Implement the plan."
_CANNED = (
    "Review the current code changes (staged", "Review the code changes against the base branch",
    "Review the code changes introduced by commit", "Generate a file named AGENTS.md that serves as",
    "PLEASE IMPLEMENT THIS PLAN:",
)  # fmt: skip


def keyed_words(message: str) -> str:
    """The part of a prompt that its key is made of. Empty if it is keyed whole, as the harness's."""
    text = message.strip()
    if text.startswith(_WRAPPERS):
        text = text.rpartition(_REQUEST)[2].strip() if _REQUEST in text else ""
    return "" if text == _PLAN_APPROVAL or text.startswith(_CANNED) else text


class Keys:
    """Gives a copy the key of its original, without seeing the original.

    A fork keeps the id of each turn it copies, so a text is known by that id. Where turns have none, it is known
    by the thread that began the history and by everything said since.
    """

    def __init__(self, thread_id: str) -> None:
        self._root = thread_id
        self._turn_id = ""
        self._chain = ""
        self._repeats: Counter[str] = Counter()

    def descend_from(self, thread_id: str) -> None:
        """A fork opens with the headers of its ancestors, the oldest last. Later headers change nothing."""
        if not self._chain:
            self._root = thread_id

    def start_turn(self, turn_id: object) -> None:
        if isinstance(turn_id, str) and len(turn_id) >= _SHORTEST_UNIQUE_ID and turn_id != self._turn_id:
            self._turn_id = turn_id
            self._repeats.clear()

    def preview(self, role: str, text: str) -> str:
        """The key that `for_text` would give to a first occurrence, with nothing remembered."""
        return stable_id(self._turn_id or self._root + self._chain, role, text)

    def for_text(self, role: str, text: str) -> str:
        self._chain = key = self.preview(role, text)
        if not self._turn_id:
            return key
        self._repeats[key] += 1
        return key if self._repeats[key] == 1 else f"{key}.{self._repeats[key]}"

    def for_call(self, call_id: str, text: str) -> str:
        return stable_id(self._turn_id or self._root, call_id, text)
