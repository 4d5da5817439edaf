"""How the words of two lessons differ, and the differences that rule out a merge whatever a model says."""

import re
from collections.abc import Iterable, Set
from difflib import SequenceMatcher
from functools import cache, lru_cache
from pathlib import Path

from harvest_assets.curate.similarity.wording import Wording, read_wording, stem
from harvest_assets.models.embedding import is_common_word

Choice = dict[str, str]
"""Alternatives that exclude each other: the stem of each spelling, and the alternative it names."""

_ABSENT = re.compile(r"\b(?:no|(?:is|are)n't|can't|not (?:installed|available)|(?:do|does)n't have)\b", re.IGNORECASE)
_HERE = re.compile(
    r"\b(?:here|locally|(?:this|the) (?:vm|box|machine|container|sandbox|laptop|shell))\b", re.IGNORECASE
)
_ELSEWHERE = re.compile(r"\b(?:on|in|at|behind|into) (?:the|my|your|our|an?|another)\b", re.IGNORECASE)
_FEW_CHANGES = 3
_SHORTEST_CLIPPING = 4  # "sys" and "lib" are names as often as not.
_EDITED_COPY = 0.6  # The share of words that two lessons have in the same order.


def cannot_be_same(a: Wording, b: Wording) -> bool:
    return (
        numbers_differ(a, b)
        or _states_a_number(a) != _states_a_number(b)
        or a.only_permits != b.only_permits
        or _each_has_its_own(a.code, b.code)
        or _each_has_its_own(_tools(a), _tools(b))
        or chooses_differently(a, b, "tools.txt")
        or chooses_differently(a, b, "opposites.txt")
        or reverses(a, b)
        or any(_is_unfamiliar(*swap) for swap in _swapped_words(a, b))
    )


def cannot_conflict(a: Wording, b: Wording) -> bool:
    """A passing remark states no rule, and "no docker in this vm" agrees with "docker runs on your host"."""
    return any(
        one.is_passing
        or (
            _ABSENT.search(one.text)
            and _HERE.search(one.text)
            and _ELSEWHERE.search(other.text)
            and not _HERE.search(other.text)
        )
        for one, other in ((a, b), (b, a))
    )


def choose_alike(a: Wording, b: Wording) -> bool:
    """Whether both come down to the same "this, not that" between two tools."""
    wanted, rejected = _sides(a)
    is_choice = len(wanted) == len(rejected) == 1 and wanted | rejected == _tools(a)
    return is_choice and (wanted, rejected) == _sides(b) and not cannot_be_same(a, b)


def forbids_what_is_asked(a: Wording, b: Wording) -> bool:
    """One is nothing but a ban, and the other asks for something that the ban names."""
    return any(
        ban.rejected == set(ban.terms) and not other.rejected and not ban.rejected.isdisjoint(other.terms)
        for ban, other in ((a, b), (b, a))
    )


def share_their_terms(a: str, b: str) -> bool:
    """Whether at least half of the shorter one's terms are in the other. Most wrong merges have fewer."""
    if a == b:
        return True
    few, many = sorted((set(read_wording(text).terms) for text in (a, b)), key=len)
    return 2 * len(few & many) >= max(len(few), 1)


def adds_little(retelling: str, original: str) -> bool:
    """Whether at most a quarter of the retelling's terms are not in the original."""
    terms = set(read_wording(retelling).terms)
    return 4 * len(terms - set(read_wording(original).terms)) <= len(terms)


def differ_only_in_tool(a: Wording, b: Wording) -> bool:
    """The same instruction, given for two tools that do the same job."""
    return chooses_differently(a, b, "tools.txt") and set(a.terms) ^ set(b.terms) <= _tool_names().keys()


def numbers_differ(a: Wording, b: Wording) -> bool:
    reordered = a.numbers != b.numbers and sorted(a.numbers) == sorted(b.numbers)
    return reordered or _each_has_its_own(a.numbers, b.numbers)


def flipped_terms(a: Wording, b: Wording) -> set[str]:
    """The terms that one lesson wants and the other rejects."""
    return set(a.terms) & set(b.terms) & (a.rejected ^ b.rejected)


def chooses_differently(a: Wording, b: Wording, word_list: str) -> bool:
    """Whether the lessons want different alternatives from one line of the list."""
    wanted_a, wanted_b = _with_parts(set(a.terms) - a.rejected), _with_parts(set(b.terms) - b.rejected)
    choices = _choices_naming(wanted_a, word_list)
    return any(_each_has_its_own(_named(wanted_a, choice), _named(wanted_b, choice)) for choice in choices)


def rejects_the_alternative(a: Wording, b: Wording) -> bool:
    """One rejects a tool or word, and the other wants its rival: "never npm" and "use pnpm"."""
    return any(
        _each_has_its_own(_named(ban.rejected, choice), _named(set(other.terms) - other.rejected, choice))
        for ban, other in ((a, b), (b, a))
        for word_list in ("tools.txt", "opposites.txt")
        for choice in _choices_naming(ban.rejected, word_list)
    )


def reads_as_english(wording: Wording) -> bool:
    prose = [word for word in wording.words if word.isalpha() and stem(word) not in _tool_names()]
    return 2 * sum(map(is_english, prose)) >= len(prose)


def _sides(wording: Wording) -> tuple[set[str], set[str]]:
    """The terms that it wants and those that it rejects, with one spelling for each tool."""
    wanted, rejected = set(wording.terms) - wording.rejected, wording.rejected
    return {_tool_names().get(term, term) for term in wanted}, {_tool_names().get(term, term) for term in rejected}


def _states_a_number(wording: Wording) -> bool:
    """Leaves out 1, since "one" is more often a pronoun than an amount."""
    return any(word[0].isdigit() and word != "1" for word in wording.words)


def reverses(a: Wording, b: Wording) -> bool:
    """Each wants what the other rejects, or one is the other with a negation put in or two terms exchanged."""
    flipped = flipped_terms(a, b)
    negated_copy = set(a.terms) == set(b.terms) and bool(a.rejected) != bool(b.rejected)
    return negated_copy or _trade_places(a, b) or bool(flipped & a.rejected and flipped & b.rejected)


def _trade_places(a: Wording, b: Wording) -> bool:
    """The same sentence with two terms exchanged, as in "lint before testing" and "test before linting"."""
    if len(a.words) != len(b.words):
        return False
    changes = [(stem(old), stem(new)) for old, new in zip(a.words, b.words, strict=True) if stem(old) != stem(new)]
    return len(changes) <= _FEW_CHANGES and any((new, old) in changes for old, new in changes)


@lru_cache(maxsize=16384)
def is_english(word: str) -> bool:
    root = stem(word)
    return word.isascii() and any(map(is_common_word, (word, root, f"{root}e")))


def _swapped_words(a: Wording, b: Wording) -> list[tuple[str, str]]:
    """Single words that stand in each other's place in an edited copy, as an unlisted tool's name would."""
    matcher = SequenceMatcher(None, a.words, b.words, autojunk=False)
    edits = matcher.get_opcodes() if matcher.ratio() >= _EDITED_COPY else []
    swaps = [(a.words[i], b.words[k]) for tag, i, j, k, m in edits if tag == "replace" and j - i == m - k == 1]
    return [(old, new) for old, new in swaps if _only_in(old, a, b) and _only_in(new, b, a)]


def _is_unfamiliar(old: str, new: str) -> bool:
    """Whether either may be a name. "Repo" for "repository" is not."""
    short, long = sorted((old, new), key=len)
    is_clipped = len(short) >= _SHORTEST_CLIPPING and long.startswith(short) and stem(short) not in _tool_names()
    return not (is_english(long) and (is_clipped or is_english(short)))


def _only_in(word: str, own: Wording, other: Wording) -> bool:
    term = stem(word)
    return term in own.terms and term not in other.terms and _tool_names().get(term) not in _tools(other)


def _with_parts(terms: set[str]) -> set[str]:
    """Finds "single" in "single-quoted"."""
    return terms | {stem(part) for term in terms if "-" in term for part in term.split("-")}


def _tools(wording: Wording) -> set[str]:
    return _named(wording.terms, _tool_names())


def _named(terms: Iterable[str], choice: Choice) -> set[str]:
    return {choice[term] for term in terms if term in choice}


def _each_has_its_own(a: Iterable[str], b: Iterable[str]) -> bool:
    first, second = set(a), set(b)
    return bool(first - second and second - first)


def _choices_naming(terms: Set[str], word_list: str) -> list[Choice]:
    by_term = _choices_by_term(word_list)
    return [choice for term in terms for choice in by_term.get(term, ())]


@cache
def _choices_by_term(word_list: str) -> dict[str, list[Choice]]:
    choices = _choices(word_list)
    return {term: [choice for choice in choices if term in choice] for each in choices for term in each}


@cache
def _tool_names() -> Choice:
    return {term: name for choice in _choices("tools.txt") for term, name in choice.items()}


@cache
def _choices(word_list: str) -> list[Choice]:
    lines = Path(__file__).with_name(word_list).read_text(encoding="utf-8").splitlines()
    return [
        {stem(spelling): name for name in line.split() for spelling in name.split("/")}
        for line in lines
        if not line.startswith("#")
    ]
