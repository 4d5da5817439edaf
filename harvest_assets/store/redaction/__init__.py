"""Takes secrets out of transcript text before it is stored or sent."""

import re
from collections.abc import Iterable
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from harvest_assets.store.redaction.redactor import Redactor

__all__ = ["REDACTION_VERSION", "Redactor", "with_portable_paths", "without_home_names"]

REDACTION_VERSION = 2  # Raise it when the rules change, so that stored text is redacted again.


def __getattr__(name: str) -> object:
    """Compiling the rules would take a tenth of a run that has nothing to do."""
    if name != "Redactor":
        raise AttributeError(name)
    from harvest_assets.store.redaction.redactor import Redactor

    return Redactor


# Hides the account name in home folders.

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
_WHOLE_PATH = r"(?<![\w.~/\\-])"  # Not the end of a longer one, or of an address.
_HIDDEN_HOME = r"(?:(?:[A-Za-z]:)?/(?:Users|home)/|[A-Za-z]:\\+(?i:Users)\\+)user(?![\w-]|\.\w)"


def without_home_names(text: str) -> str:
    """Turn `/Users/ada`, `/home/ada`, `C:\\Users\\ada` and `-Users-ada-shop` into the same with `user` as the name."""
    for pattern in _HOME_FOLDERS:
        text = re.sub(pattern, r"\1user", text)
    return text


def with_portable_paths(text: str, roots: Iterable[str]) -> str:
    """Paths below a project's roots become relative, and others in a home folder start with `~`."""
    text = without_home_names(text)
    for root in sorted(map(without_home_names, roots), key=len, reverse=True):
        if root.strip("/") and not re.fullmatch(_HIDDEN_HOME, root):
            spelled = r"[/\\]+".join(map(re.escape, root.split("/")))
            below = rf"{_WHOLE_PATH}{spelled}[/\\]+(?=\.?\w)(?=([\w.-]+[/\\])?)"
            # A program at the top needs its `./` to run.
            text = re.sub(below, lambda found: "" if found[1] else "./", text, flags=re.IGNORECASE * (root[0] != "/"))
    return re.sub(_WHOLE_PATH + _HIDDEN_HOME, "~", text)
