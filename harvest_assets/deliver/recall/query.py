"""What of a task's description is worth searching for."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from harvest_assets.store.file_paths import mentioned_paths, normalize

# Of a long prompt, only the start and the end are read: what lies between is mostly pasted.
END_CHARS = 2000
END_WORDS = 24
_COMMON = frozenset((Path(__file__).parent / "common_words.txt").read_text("utf-8").split())
_GLOB = re.compile(r"\*\.\w+")  # `*.go` names no file.
_WORD = re.compile(r"[^\W_]{2,}")


@dataclass(frozen=True)
class Query:
    words: list[str]
    files: list[str]

    @classmethod
    def read(cls, text: str, files: Sequence[str] = ()) -> "Query":
        ends = text if len(text) <= 2 * END_CHARS else f"{text[:END_CHARS]}\n{text[-END_CHARS:]}"
        words = list(dict.fromkeys(telling_words(ends)))
        named = [*map(normalize, files), *mentioned_paths(_GLOB.sub("", ends))[:END_WORDS]]
        return cls(list(dict.fromkeys(words[:END_WORDS] + words[-END_WORDS:])), named)

    @property
    def expression(self) -> str:
        """For FTS5. It is made of letters and digits only, so no query can be a syntax error."""
        names = (" ".join(re.findall(r"[^\W_]+", PurePosixPath(file).name)) for file in self.files)
        return " OR ".join(f'"{phrase}"' for phrase in dict.fromkeys([*self.words, *names]) if phrase)

    @property
    def words_needed(self) -> int:
        """The more words a query has, the more of them any lesson shares by chance."""
        return 1 if len(self.words) <= 4 else 2 if len(self.words) <= 20 else 3

    def concerns(self, files: Sequence[str]) -> bool:
        """One path is the other, or the end of it."""
        pairs = ((f"/{asked.lstrip('/')}", f"/{normalize(file).lstrip('/')}") for asked in self.files for file in files)
        return any(asked.endswith(file) or file.endswith(asked) for asked, file in pairs)


def telling_words(text: str) -> list[str]:
    return [word for word in _WORD.findall(text.lower()) if _tells(word)]


def _tells(word: str) -> bool:
    forms = {word, *(word.removesuffix(ending) + e for ending in ("s", "ed", "ing") for e in ("", "e"))} - {word + "e"}
    return not word.isdigit() and forms.isdisjoint(_COMMON)
