"""Tells a secret value from the placeholders, code and words that stand in the same places."""

import re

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


def is_password_in_prose(value: str) -> bool:
    """A plain word does not count: "the password is wrong"."""
    return len(value) >= 6 and is_literal(value) and not is_code(value) and bool(re.search(r"[\d!@#$%^&*]", value))
