"""What a rule is. Rules search UTF-8 bytes with RE2, which never backtracks."""

import re
from collections.abc import Callable, Iterator
from functools import cache, partial
from typing import TYPE_CHECKING, NamedTuple

import re2

if TYPE_CHECKING:
    from re2 import _Regexp


QUIET = re2.Options()
QUIET.log_errors = False
QUIET.max_mem = 32 * 2**20  # A bound on cached states. With the default, the built-in rules keep flushing them.


class Span(NamedTuple):
    start: int
    end: int
    kind: str

    def shifted(self, offset: int) -> "Span":
        return Span(self.start + offset, self.end + offset, self.kind)


class Rule(NamedTuple):
    """`find` runs only on text that matches `trigger`."""

    trigger: str
    find: Callable[[bytes], Iterator[Span]]


@cache
def compiled(pattern: str) -> "_Regexp[bytes]":
    return re2.compile(pattern.encode(), QUIET)


def pattern_rule(kind: str, pattern: str, is_secret: Callable[[str], bool] = bool) -> Rule:
    """A rule whose secret is the last group that took part in the match."""
    return Rule(pattern, partial(_find_pattern, kind, pattern, is_secret))


def _find_pattern(kind: str, pattern: str, is_secret: Callable[[str], bool], data: bytes) -> Iterator[Span]:
    for match in compiled(pattern).finditer(data):
        start, end = match.span(match.lastindex or 0)
        if is_secret(data[start:end].decode()):
            yield Span(start, end, kind)


# Tells a secret value from the placeholders, code and words that stand in the same places.

_REFERENCE = re.compile(r"\\*(?:\$(?:[{(]|[A-Z_][A-Z0-9_]*$|[a-z_]+$|\d$|env:)|[#%]?\{|%[(s]|%\w+%|<|\[|op://|~/|\.+/)")
_PLACEHOLDER = re.compile(
    r"(?i)(?:^|[ _-])(?:your|example|placeholder|redacted)(?:$|[ _-])|^\W*$|^x+$|x{6}|\*\*\*|\.\.\.|…"
)
_NAMES_A_SECRET = re.compile(r"(?i)[a-z_ .-]*(?:password|passwd|secret|token|key)[a-z_ .-]*|pass|pwd")
_CODE = re.compile(r"[&*!:@(]?[A-Za-z_$][A-Za-z_$]*(?:(?:[?!]?\.|::|->)[A-Za-z_$][\w$]*)*(?:[(\[<].*|[?:.]?)")
_CALL = re.compile(r"[A-Za-z_][\w.:]*(?:\(|\[$)")
_PATH = re.compile(r"(?:/[a-z0-9_.-]+){2,}|[A-Za-z]:\\.*|https?://.*")
_CHARACTER_RUN = re.compile(r"[A-Z]?[a-z]+|[A-Z]+|\d+")
_SETTING_WORD = re.compile(
    r"(?i)true|false|none|null|nil|undefined|string|boolean|number|bytes|text|value|required|optional|unknown|hidden|missing"
)
_KEY = re.compile(r"[\w+/~.:-]+=*")
_HASH = re.compile(r"(?i)[0-9a-f-]+")
_WORD = re.compile(r"[a-z]{4,}|[A-Z]{4,}")
_RECORD_ID = re.compile(r"(?:toolu|msg|req|call|resp|sha\d+)[_:-]")
_FILE = re.compile(r"\.[a-z][a-z0-9]{0,4}(?::[\d:-]+)?$|://|(?:^|/)[a-z._-]{3,}/[a-z._-]{3,}|^[/.~][a-z._/-]{3}")
_SYMBOL = re.compile(r"[!@#$%^&*+?~]")
_MEASURE = (  # Versions, times and amounts.
    r"\d\.\d+\.\d|@[\d^~v]+\.|\d:\d\d|^[\d.,+~-]+(?:[A-Za-z]{1,3}|[-/][A-Za-z-]+|bits?|bytes|chars|days|hours|mins)$"
)
_NO_PASSWORD = re.compile(
    r"[(\[{]|[A-Za-z]{2}\.[A-Za-z_]{2}|::|==|=>|&&|\*\*|^[#@$*&!]\D*$|^\+|=$"  # Code.
    r"|\$[A-Z_]{4}|^[A-Z\d]+(?:_[A-Z][A-Z\d]*)+(?:_\d+)?$|^#[0-9a-fA-F]+$|#\d+/|^#\w+_|^0x"  # Variables, anchors.
    rf"|^\w+/[\w/.-]*$|^[A-Z]{{2,}}-[\d-]+$|^[^\W\d]+[!?*]$|{_MEASURE}"  # Branches, tickets, exclamations.
)
# What a password is said to be, as in "the password is wrong!".
_VERDICT = re.compile(
    r"(?i)\**(?:[a-z-]{3,}(?:ed|ing|ly|[ai]ble|less|ful|ory|ive|where)|(?:in|un)?(?:correct|valid|secure|safe|set|known)"
    r"|wrong|right|empty|blank|weak|strong|short|broken|stale|gone|good|fine|there|here|public|private|different"
    r"|visible|hidden|plaintext|important|optional|missing|null|undefined)[!*]*"
)
_TERM = re.compile(
    r"(?i)(?:sha|md|aes|rsa|base|utf|u?int|float|[hre]s|ipv|http|tls|oauth|argon|pbkdf|fido|pkcs|rfc|iso|ed|python|char|chacha)"
    r"[_-]?\d+|\b[a-z]\d{1,3}\b|(?<=[_-])v\d+|(?<=[a-z])(?-i:V)\d\b|e2e|[ai]1[18][yn]|k8s|ec2|2fa|auth0|1password"
)


def is_literal(value: str) -> bool:
    """Whether the value is itself, and neither stands for another nor says that one is missing."""
    return not (
        _REFERENCE.match(value)
        or _PLACEHOLDER.search(value)
        or _SETTING_WORD.fullmatch(value)
        or _PATH.fullmatch(value)
        or (len(value) < 64 and _NAMES_A_SECRET.fullmatch(value))
    )


def is_code(value: str) -> bool:
    return bool(_CALL.match(value) or _CODE.fullmatch(value)) and not is_random(value.rpartition(".")[2])


def is_random(value: str) -> bool:
    """Generated strings change between capitals, small letters and digits far more often than names do."""
    runs = _CHARACTER_RUN.findall(value)
    characters = sum(map(len, runs))
    return characters >= 16 and len(runs) > 4 and characters < 3.3 * len(runs) and characters > 0.85 * len(value)


def is_token(value: str) -> bool:
    if len(value) < 8 or " " in value:
        return False
    has_digit = any(map(str.isdigit, value))
    return not _PLACEHOLDER.search(value) and (is_random(value) or (has_digit and is_literal(value)))


def is_key(value: str, hashes: bool) -> bool:
    """Generated, and long. `hashes` admits what might also be a commit or a UUID."""
    if len(value) < 16 or not _KEY.fullmatch(value) or not is_literal(value) or _FILE.search(value):
        return False
    if _HASH.fullmatch(value):
        return hashes and not value.isdigit() and (len(value) >= 24 or is_random(value))
    parts = re.split("[_./:-]", value)
    if sum(bool(_WORD.fullmatch(part)) for part in parts) > 1:  # A name, unless the words are only its prefix.
        return any(is_random(part) and not _HASH.fullmatch(part) for part in parts)
    return is_random(value) and not _RECORD_ID.match(value)


def is_password(value: str, strong: bool) -> bool:
    """No word, number, name in code or term of the trade. A `strong` one is also unlike `user1` or `build-2024`."""
    if not 6 <= len(value) <= 128:
        return False
    if is_jumble(value):
        return True
    if not is_literal(value) or _FILE.search(value) or _NO_PASSWORD.search(value):
        return False
    if value.isdigit():
        return not strong
    if _HASH.fullmatch(value):
        return not strong and value.isalnum()
    words = _TERM.sub("", value)
    digits, has_symbol = sum(map(str.isdigit, words)), bool(_SYMBOL.search(words))
    if sum(map(str.isalpha, words)) < 3:
        return False
    if not (digits or has_symbol):  # Generated letters change case more often than a name in code does.
        return not strong and value.isalpha() and 10 <= len(value) < 2.5 * len(_CHARACTER_RUN.findall(value))
    if not strong:
        return True
    has_both_cases = words not in (words.lower(), words.upper())
    return 8 <= len(value) <= 32 and bool(
        (has_symbol and (digits or has_both_cases))
        or (has_both_cases and (digits >= 2 or len(_CHARACTER_RUN.findall(words)) * 2.5 > len(words)))
        or re.fullmatch(r"[a-z]{4,}\d{3,}[a-z]*", words)
        or (value.isalnum() and len(re.findall(r"\d+", words)) >= 2 + (digits < 3))
    )


def is_stated_password(value: str) -> bool:
    """Where a sentence says that it is the password, one symbol is enough, and so is a string of words."""
    if not 6 <= len(value) <= 128 or not is_literal(value) or _VERDICT.fullmatch(value) or re.search(_MEASURE, value):
        return False
    if re.fullmatch(r"[A-Za-z]{3,}(?:-[A-Za-z]{3,}){2,}", value):
        return True
    return bool(re.search(r"[\d!@#$%^&*]", _TERM.sub("", value))) and not (is_code(value) or _FILE.search(value))


def is_jumble(value: str) -> bool:
    """Whether it looks like a generated password: symbols and both cases, with hardly a syllable.

    Code has longer runs.
    """
    runs = _CHARACTER_RUN.findall(value)
    has_all = len(value) >= 8 and re.search(r"[^\w/.,:-]", value) and value not in (value.lower(), value.upper())
    return (
        bool(has_all) and len(runs) >= 4 and sum(map(len, runs)) < 2.5 * len(runs) and not re.search("[a-z]{5}", value)
    )
