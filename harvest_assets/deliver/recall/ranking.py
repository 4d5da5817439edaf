"""Ranks by BM25 over stemmed words, times the strength of evidence, and doubled for a file that the task names."""

import re
from collections.abc import Sequence
from dataclasses import replace
from math import sqrt

from harvest_assets.deliver.recall.lessons import COLUMNS, IN_SCOPE, STRENGTH, Lesson
from harvest_assets.deliver.recall.query import Query, telling_words, word_count
from harvest_assets.store.ledger import Ledger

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
