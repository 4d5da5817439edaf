"""What a research target is, and what may be one."""

import re
import sqlite3
import unicodedata
from dataclasses import dataclass, fields

from harvest_assets.store.errors import HarvestError
from harvest_assets.store.ids import stable_id

CATEGORY_DAYS = {"fast": 1.0, "normal": 7.0, "settled": 30.0}
DEFAULT_DESTINATION = "Research"
LONGEST_TERM = 200
_DEEPEST_FOLDER = 5
# No dot at either end: that rules out `..`, the vault's hidden folders, and names that Windows would trim.
_FOLDER_NAME = re.compile(r"\w(?:[\w .,&()+-]{0,58}[\w)])?")


@dataclass(frozen=True)
class Target:
    term: str
    project: str | None = None
    domain: str | None = None
    category: str = "normal"
    destination: str = DEFAULT_DESTINATION
    priority: int = 0
    depth: int = 0
    parent_target_id: str | None = None
    found_in: str | None = None
    private: bool = False
    interval_days: float | None = None
    target_id: str = ""  # Empty until it is queued.

    @classmethod
    def of(cls, row: sqlite3.Row) -> "Target":
        return cls(**{field.name: row[field.name] for field in fields(cls)})


def term_key(term: str) -> str:
    return "".join(unicodedata.normalize("NFKC", term).casefold().split())


def new_target_id(target: Target) -> str:
    return stable_id("target", term_key(target.term), target.project, length=10)


def checked_phrase(text: str, what: str) -> str:
    phrase = " ".join(text.split())
    if len(phrase) > LONGEST_TERM:
        raise HarvestError(f"A {what} may have {LONGEST_TERM} characters, and this one has {len(phrase):,}.")
    if not any(map(str.isalnum, phrase)):
        raise HarvestError(f"A {what} needs at least one letter or digit.")
    return phrase


def checked_destination(text: str) -> str:
    folders = unicodedata.normalize("NFC", text).replace("\\", "/").removesuffix("/").split("/")
    if len(folders) > _DEEPEST_FOLDER or not all(map(_FOLDER_NAME.fullmatch, folders)):
        raise HarvestError(
            f"The destination must be a folder inside the vault, such as Research/Git: at most {_DEEPEST_FOLDER} "
            "plain names, none starting with a dot or a slash."
        )
    return "/".join(folders)


def cache_label(target_id: str) -> str:
    """Stands for a session in the cache of model answers, so that a target's answers can be purged with it."""
    return f"research:{target_id}"
