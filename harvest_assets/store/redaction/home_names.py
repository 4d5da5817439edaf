"""Hides the account name in home folders."""

import re

_NAME = r"\w(?:[\w.-]*\w)?"
_SLASH = r"(?:\\{0,4}/|%2[Ff])"
_WINDOWS_SLASH = r"(?:\\{1,8}|/|%5[Cc]|%2[Ff])"
_STARTS_PATH = r"(?:(?<![\w.~])|(?<=\\[nrt])|(?<=%2[Ff])|(?<=%3[Dd])|(?<=/[a-z])|(?<=/var)|(?<=/Data)|(?<=-[IL]))"
_HOME_FOLDERS = (
    # A Windows name may hold spaces, which shows only when the path goes on.
    rf"([A-Za-z](?::|%3[Aa]){_WINDOWS_SLASH}(?i:Users){_WINDOWS_SLASH})(?:{_NAME}(?: {_NAME}){{1,2}}(?=\\)|{_NAME})",
    rf"({_STARTS_PATH}{_SLASH}(?:Users|home){_SLASH}){_NAME}",
    # Claude Code names a project's folder after its path, with a hyphen for each separator.
    r"((?<![\w-])(?:[A-Za-z]-|-mnt-[a-z])?-(?:Users|home)-)[^\W_]+",
)


def without_home_names(text: str) -> str:
    """Turn `/Users/ada`, `/home/ada`, `C:\\Users\\ada` and `-Users-ada-shop` into the same with `user` as the name."""
    for pattern in _HOME_FOLDERS:
        text = re.sub(pattern, r"\1user", text)
    return text
