"""Hides the person's account name from models, and finds the words that a model quotes in that form."""

import re

from harvest_assets.store.redaction import without_home_names

_HIDDEN_LOGIN = "user@host"
# Only what follows tells a shell prompt from `ssh deploy@prod` or `react@latest`, which a lesson may be about.
_REST_OF_PROMPT = (
    r":[~/][^\n$#]{0,200}[$#](?:\s|\\n|$)",  # Debian: ada@laptop:~/shop$
    r" [^\n\]]{1,80}\][$#]",  # Fedora, Arch: [ada@laptop shop]$
    r" \S{1,80} %(?:\s|\\n|$)",  # macOS: ada@Adas-MacBook shop %
    r" [~/]\S{0,200}(?: \(\S{1,80}\))?>",  # fish: ada@laptop ~/shop (main)>
    r" MINGW\d\d ",  # Git Bash
)
_STARTS_WORD = r"(?:(?<![\w.@/-])(?!(?<=\\)n)|(?<=\\n))"  # In JSON, a line starts after `\n`.
# The host goes too, as it is often named after its owner.
_LOGIN = re.compile(rf"{_STARTS_WORD}\w[\w.-]{{0,63}}@\w[\w.-]{{0,63}}(?={'|'.join(_REST_OF_PROMPT)})")
_HIDDEN_HOME_NAME = re.compile(r"(?i)((?:users|home)(?:[\\/-]|%2F|%5C)+)user")
_ANY_NAME = r"\w(?:[\w.-]*\w)?(?: \w(?:[\w.-]*\w)?){0,2}?"


def without_account_names(text: str) -> str:
    """Hides the account name in home folders and in pasted shell prompts."""
    return _LOGIN.sub(_HIDDEN_LOGIN, without_home_names(text))


def with_any_names(word: str) -> str:
    """A pattern for what this word was before the names in it were hidden."""
    return f"(?:{_LOGIN.pattern}|{_HIDDEN_LOGIN})".join(map(_with_any_home_name, word.split(_HIDDEN_LOGIN)))


def _with_any_home_name(word: str) -> str:
    parts = _HIDDEN_HOME_NAME.split(word)  # Every second part is a folder that a hidden name followed.
    return "".join(re.escape(part) + _ANY_NAME * (number % 2) for number, part in enumerate(parts))
