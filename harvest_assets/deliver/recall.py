"""Finds the promoted lessons that fit a task. It reads only SQLite, as a hook runs it before every prompt."""

import json
import os
import re
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from math import sqrt
from pathlib import Path, PurePosixPath

from harvest_assets.deliver.lesson_text import bullet
from harvest_assets.deliver.pins import pinned_ids
from harvest_assets.extract.chunking import estimate_tokens
from harvest_assets.store.file_paths import mentioned_paths, normalize
from harvest_assets.store.ledger import Ledger
from harvest_assets.store.projects import lessons_project, own_project
from harvest_assets.store.tracking import Tracking, typed_path

# What of a task's description is worth searching for.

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
        """The query for FTS5. It is made of letters and digits only, so no query can be a syntax error."""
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
    """The words worth searching for. Of a script without spaces, every few characters in a row count as a word."""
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


# The promoted lessons that hold in a project, and how many of them fit.

COLUMNS = "l.learning_id, l.project, l.text, l.kind, l.sessions, l.files"
# From 1 to 2: sessions that said it, up to five, and whether a person or a tool result stands behind it.
STRENGTH = "(1 + 0.15 * min(l.sessions, 5) + 0.15 * l.decided + 0.1 * (l.origin IS NOT 'assistant'))"
# Of two promoted lessons in one scope that contradict each other, the newer waits until the person has chosen.
_DECIDED = """(
    SELECT coalesce(max(decision_id), 0) FROM decisions d
    WHERE d.learning_id = {} AND NOT undone AND action IN ('promote', 'edit', 'keep_both')
)"""
_HELD_BACK = f"""
SELECT iif({_DECIDED.format("src_id")} > {_DECIDED.format("dst_id")}, src_id, dst_id)
FROM relations CROSS JOIN learnings a ON a.learning_id = src_id CROSS JOIN learnings b ON b.learning_id = dst_id
WHERE relation = 'conflicts_with' AND a.status = 'promoted' AND b.status = 'promoted' AND a.project IS b.project
"""
# A project's own lesson overrides one of the user's that says otherwise.
IN_SCOPE = f"""l.learning_id NOT IN ({_HELD_BACK}) AND (l.project = :project OR l.project IS NULL AND NOT EXISTS (
    SELECT 1 FROM relations r
    CROSS JOIN learnings own ON own.learning_id = iif(r.src_id = l.learning_id, dst_id, src_id)
    WHERE (r.dst_id = l.learning_id AND relation IN ('supersedes', 'conflicts_with')
        OR r.src_id = l.learning_id AND relation = 'conflicts_with')
        AND own.status = 'promoted' AND own.project = :project
))"""
_STRONGEST = f"""
SELECT {COLUMNS}, {STRENGTH} AS score FROM learnings l WHERE status = 'promoted' AND {IN_SCOPE}
ORDER BY learning_id IN (SELECT value FROM json_each(:pinned)) DESC,
    score DESC, kind = 'rule' DESC, project IS NULL, last_seen DESC, learning_id LIMIT :limit
"""
_WITH_SIGNATURE = f"""
SELECT {COLUMNS}, {STRENGTH} AS score FROM learnings l WHERE status = 'promoted' AND {IN_SCOPE}
    AND EXISTS (SELECT 1 FROM members m WHERE m.learning_id = l.learning_id AND anchor = :signature AND NOT retired)
ORDER BY score DESC, learning_id
"""


@dataclass(frozen=True)
class Lesson:
    learning_id: str
    project: str | None
    text: str
    kind: str
    sessions: int
    files: list[str]  # Those of its evidence, and those that its text names.
    score: float

    @classmethod
    def from_row(cls, row: sqlite3.Row) -> "Lesson":
        files = list(dict.fromkeys([*json.loads(row["files"]), *mentioned_paths(apart(row["text"]))]))
        return cls(row["learning_id"], row["project"], row["text"], row["kind"], row["sessions"], files, row["score"])

    def scope(self) -> tuple[str, ...]:
        """Globs of what it governs in its project. Empty unless all exists: "Next.js" only looks like a file."""
        if not self.project:
            return ()
        globs = set()
        for name in self._governed():
            place = Path(self.project, name)
            if "*" in name:
                globs.add(name if "/" in name else f"**/{name}")
            elif os.path.exists(place):  # noqa: PTH110 (`Path.exists` raises on a name that is too long.)
                globs.add(f"{name.rstrip('/')}/**" if place.is_dir() else name)
            else:
                return ()
        return tuple(sorted(globs))

    def governs(self, path: str) -> bool:
        """`path` is relative to the project."""
        names = (name.rstrip("/").replace("**/", "*") for name in self._governed())
        return any(fnmatchcase(f"/{path}/", f"*/{name}/*") for name in names)

    def _governed(self) -> list[str]:

        from harvest_assets.deliver.governed import governed_paths  # Its patterns take a while to compile.

        return governed_paths(self.text.replace(f"{self.project}/", "") if self.project else self.text)


def served_project(ledger: Ledger, folder: str | Path) -> str | None:
    """The project of an agent that works in this folder. One that is not tracked gets the user's lessons only."""
    project = own_project(ledger, folder)
    return lessons_project(ledger, project) if Tracking(ledger).rule_for(None, typed_path(folder), project) else None


def strongest(ledger: Ledger, project: str | None, limit: int = -1) -> Iterator[Lesson]:
    """The project's and the user's: the pinned ones, then by strength of evidence."""
    values = {"project": project, "limit": limit, "pinned": json.dumps(pinned_ids(ledger))}
    return map(Lesson.from_row, ledger.execute(_STRONGEST, values).fetchall())


def with_signature(ledger: Ledger, project: str | None, signature: str) -> list[Lesson]:
    """The lessons that were learned from this error."""
    if not ledger.execute("SELECT 1 FROM pragma_table_info('members') WHERE name = 'anchor'").fetchall():
        return []  # A hook may meet a ledger that no command has upgraded yet.
    return list(map(Lesson.from_row, ledger.execute(_WITH_SIGNATURE, {"project": project, "signature": signature})))


def count_in_scope(ledger: Ledger, project: str | None) -> int:
    query = f"SELECT count(*) FROM learnings l WHERE status = 'promoted' AND {IN_SCOPE}"
    return int(ledger.execute(query, {"project": project}).fetchone()[0])


def within_budget(lessons: Iterable[Lesson], max_tokens: int, limit: int) -> list[Lesson]:
    """The lessons that fit the budget, in order. A lesson is never cut: one that does not fit gives way to the next."""
    chosen = []
    for lesson in lessons:
        if (cost := estimate_tokens(f"{bullet(lesson.text)}\n")) <= max_tokens:
            chosen.append(lesson)
            max_tokens -= cost
        if len(chosen) == limit:
            break
    return chosen


# Ranks by BM25 over stemmed words, times the strength of evidence, and doubled for a file that the task names.

MOST_RANKED = 100
_FILE_BOOST = 2
_SHARE_OF_BEST = 0.25  # Far below the best match, a lesson is only there by a stray word.
_UNASKED_OVERLAP = 0.25  # The cosine of the two sets of words.
_LONE_WORD_SHARE = 0.2  # Of the lesson's telling words, repeats included.
_LONG_QUERY_WORDS = 16  # Counted up to here, or no short lesson could fit a long prompt.
_MATCHED_WORD = re.compile("\x02([^\x03]*)\x03")
_MATCHED_WHOLE_WORD = re.compile("(?<!_)\x02([^\x03]*)\x03(?!_)")  # Not a piece of a snake_case name.
_BEST = f"""
SELECT number, {COLUMNS}, -bm25(recall_words, 1, 0.5) * {STRENGTH} AS score
FROM recall_words CROSS JOIN recall_numbers ON number = recall_words.rowid CROSS JOIN learnings l USING (learning_id)
WHERE recall_words MATCH :expression AND {IN_SCOPE} ORDER BY score DESC, learning_id LIMIT {MOST_RANKED}
"""
_MATCHED = """
SELECT rowid, highlight(recall_words, 0, char(2), char(3)), highlight(recall_words, 1, char(2), char(3))
FROM recall_words WHERE recall_words MATCH :expression AND +rowid IN (SELECT value FROM json_each(:numbers))
"""


def relevant(
    ledger: Ledger, task: str, project: str | None, files: Sequence[str] = (), unasked: bool = False
) -> list[Lesson]:
    """Promoted lessons of the project and of the user, best first. Common words alone are no match."""
    query = Query.read(task, files)
    if not query.expression:
        return []
    rows = ledger.execute(_BEST, {"expression": query.expression, "project": project}).fetchall()
    numbers = str([row["number"] for row in rows])
    highlighted = ledger.execute(_MATCHED, {"expression": query.expression, "numbers": numbers})
    matched = {number: (text, files) for number, text, files in highlighted}
    fitting = []
    for row in rows:
        lesson = Lesson.from_row(row)
        if query.concerns(lesson.files):
            fitting.append(replace(lesson, score=lesson.score * _FILE_BOOST))
        elif _shares_enough(query, *matched.get(row["number"], ("", "")), unasked):
            fitting.append(lesson)
    fitting.sort(key=lambda lesson: -lesson.score)
    return [lesson for lesson in fitting if lesson.score >= _SHARE_OF_BEST * fitting[0].score]


def _shares_enough(query: Query, text: str, files: str, unasked: bool) -> bool:
    """`text` and `files` have their matches marked. A lesson that nobody asked for must be largely about those."""
    # By their first letters, so that "test" and "tests" are one.
    shared = len({word[:4] for word in _telling_matches(_MATCHED_WORD, text + files)})
    if not query.words or shared < query.words_needed:
        return False
    if not unasked:
        return True
    words = telling_words(text.replace("\x02", "").replace("\x03", ""))
    if shared == 1 and len(_telling_matches(_MATCHED_WHOLE_WORD, text)) < _LONE_WORD_SHARE * word_count(words):
        return False
    return shared >= _UNASKED_OVERLAP * sqrt(min(word_count(query.words), _LONG_QUERY_WORDS) * word_count(set(words)))


def _telling_matches(pattern: re.Pattern[str], highlighted: str) -> list[str]:
    """A common word may share its stem with a telling one, as "option" does with "optional"."""
    return [word for match in pattern.findall(highlighted) for word in _words_of(match)]


def _words_of(match: str) -> list[str]:
    """A file's name is matched as one phrase. Overlapping phrases of a script without spaces are marked as one."""
    words = telling_words(match)
    return [match.lower()] if words and match.isascii() else words


DEFAULT_LIMIT = 5
DEFAULT_TOKENS = 600
