"""What of a task's description is worth searching for."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from harvest_assets.store.file_paths import mentioned_paths, normalize

# Of a long prompt, only the start and the end are read: what lies between is mostly pasted.
END_CHARS = 2000
END_WORDS = 24
_COMMON = frozenset((Path(__file__).parent / "common_words.txt").read_text("utf-8").split())
_GLOB = re.compile(r"\*\.\w+")  # `*.go` names no file.
_WORD = re.compile(r"[^\W_]{2,}")
# Thai and Lao, Burmese, Khmer, kana, Han and Hangul, whose particles cling to the word. The ledger's view
# `recall_texts` indexes each of their characters as a word, so a few in a row can be sought as a phrase.
_SPACELESS = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
_RUN = f"([{_SPACELESS}]+)"  # Left to `re` to compile on first use, which English never comes to.
_INDEXED_GAP = f"(?<=[{_SPACELESS}]) +(?=[{_SPACELESS}])"
# What "use", "the" and "always" are in English. Hiragana is mostly grammar.
_GRAMMAR = (
    "[\u3040-\u309f・]+|使用|一个|一下|这个|那个|我们|不要|必须|总是|始终|可以|需要|应该|添加|文件|代码|项目|追加|ファイル|"
    "사용|항상|[的了吗呢吧把请我你是在和或]|하세요|합니다|해줘|ต้อง|ใช้|ให้|เสมอ|การ|ของ|และ"
)


@dataclass(frozen=True)
class Query:
    words: list[str]
    files: list[str]

    @classmethod
    def read(cls, text: str, files: Sequence[str] = ()) -> "Query":
        ends = text if len(text) <= 2 * END_CHARS else f"{text[:END_CHARS]}\n{text[-END_CHARS:]}"
        words = list(dict.fromkeys(telling_words(ends)))
        named = [*map(normalize, files), *mentioned_paths(apart(_GLOB.sub("", ends)))[:END_WORDS]]
        return cls(list(dict.fromkeys(words[:END_WORDS] + words[-END_WORDS:])), named)

    @property
    def expression(self) -> str:
        """For FTS5. It is made of letters and digits only, so no query can be a syntax error."""
        names = (" ".join(re.findall(r"[^\W_]+", PurePosixPath(file).name)) for file in self.files)
        return " OR ".join(f'"{phrase}"' for phrase in dict.fromkeys([*map(_as_indexed, self.words), *names]) if phrase)

    @property
    def words_needed(self) -> int:
        """The more words a query has, the more of them any lesson shares by chance."""
        return 1 if (size := word_count(self.words)) <= 4 else 2 if size <= 20 else 3

    def concerns(self, files: Sequence[str]) -> bool:
        """One path is the other, or the end of it."""
        pairs = ((f"/{asked.lstrip('/')}", f"/{normalize(file).lstrip('/')}") for asked in self.files for file in files)
        return any(asked.endswith(file) or file.endswith(asked) for asked, file in pairs)


def telling_words(text: str) -> list[str]:
    """Of a script without spaces, every few characters in a row count as a word."""
    if text.isascii():
        return [word for word in _WORD.findall(text.lower()) if _tells(word)]
    pieces = re.split(_RUN, re.sub(_INDEXED_GAP, lambda gap: " " * (len(gap[0]) != 2), text.lower()))
    return [
        word
        for number, piece in enumerate(pieces)
        for word in (_overlapping(piece) if number % 2 else filter(_tells, _WORD.findall(piece)))
    ]


def word_count(words: Iterable[str]) -> float:
    """Overlapping ones are about three to a real word."""
    return sum(1 if word.isascii() or not re.match(_RUN, word) else 1 / 3 for word in words)


def apart(text: str) -> str:
    """The text, then only its words in other scripts, so that a file's name also stands alone."""
    return text if text.isascii() else f"{text} {re.sub(_RUN, ' ', text)}"


def _overlapping(run: str) -> Iterator[str]:
    for part in re.split(_GRAMMAR, run):
        letters = "".join(filter(str.isalnum, part))  # The index drops vowel marks too.
        size = 2 if part >= "\u3040" else 3  # One letter of an alphabet says less than a syllable.
        yield from (letters[start : start + size] for start in range(len(letters) - size + 1))


def _as_indexed(word: str) -> str:
    return word if word.isascii() or not re.match(_RUN, word) else " ".join(word)


def _tells(word: str) -> bool:
    forms = {word, *(word.removesuffix(ending) + e for ending in ("s", "ed", "ing") for e in ("", "e"))} - {word + "e"}
    return not word.isdigit() and forms.isdisjoint(_COMMON)
