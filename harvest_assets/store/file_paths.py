"""One spelling for each file, although transcripts name it in many ways and may come from another machine."""

import os
import posixpath
import re
from collections import defaultdict
from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path
from urllib.parse import unquote

MAX_PATH_LENGTH = 4096  # Linux's PATH_MAX. Anything longer is some other text.

_DRIVE = re.compile(r"([A-Za-z]):(?=/|$)")
_WINDOWS_ROOT = re.compile(r"[A-Za-z]:(?=/|$)|//[^/.?][^/]*/[^/.][^/]*")
_MOUNTED_DRIVE = re.compile(r"(?:/mnt|/cygdrive)?/([A-Za-z])(?=/|$)")
_FILE_URL = re.compile(r"file://(?:localhost(?=/))?(?:/(?=[a-z](?::|%3a)))?", re.IGNORECASE)
_HOME = re.compile(r"(?:[A-Z]:|/mnt/[a-z]|/[a-z])?/(?:Users|home)/[^/]+|/root(?=/|$)")

_WEB_ADDRESS = re.compile(r"https?://\S+")
_WORD = re.compile(r"""(?<!\w)@"([^"\n]+)"|([^\s"'`<>|,;=*{}“”‘’，。、：；（）「」]+)""")
_LINE_SUFFIX = re.compile(r"(?::\d+(?:-\d+)?){1,2}$|#L\d+(?:-L?\d+)?$|::.*")
_FILE_NAME = re.compile(
    r"[\w.+\[\]-]*[\w\]]\.[A-Za-z][A-Za-z0-9]{0,9}|\.[A-Za-z][\w.-]+|[A-Z][a-z]+file|README|LICENSE"
)
_ABBREVIATIONS = frozenset({"e.g", "i.e", "a.m", "p.m"})


def normalize(path: str) -> str:
    """Forward slashes, no `.`, `..` or trailing slash, and an upper-case drive letter. The disk is not consulted."""
    path = _with_forward_slashes(path)
    root = _WINDOWS_ROOT.match(path)
    if not root:
        path = posixpath.normpath(re.sub("^/+", "/", path))
        return "./" + path if _DRIVE.match(path) else path  # A folder named like a drive is not one.
    below = posixpath.normpath("/" + path[root.end() :].lstrip("/"))
    return root[0].upper() + below if _DRIVE.match(path) else root[0] + below.rstrip("/")


def is_within(path: str, folder: str) -> bool:
    """Whether the normalized `path` is `folder` or lies below it."""
    path = _spelled_like(folder, path)
    if _WINDOWS_ROOT.match(folder):
        path, folder = path.lower(), folder.lower()
    return path == folder or path.startswith(folder.rstrip("/") + "/")


@lru_cache(maxsize=4096)
def folded(path: str) -> str:
    """The same for every spelling of a normalized Windows path, as WSL names it too. Other paths stay."""
    path = re.sub(r"^/(?:mnt|cygdrive)/([a-z])(?=/)", r"\1:", path)
    return path.lower() if _WINDOWS_ROOT.match(path) else path


@lru_cache(maxsize=65_536)
def absolute(path: str, cwd: str | None) -> str | None:
    """The file that `path` named in a session working in `cwd`, or None when that cannot be known."""
    if not path or "\0" in path or len(path) > MAX_PATH_LENGTH:
        return None
    folder = normalize(cwd) if cwd else ""
    joined = _joined(_spelled_like(folder, _with_forward_slashes(path)), folder)
    if not joined.startswith("/") and not _DRIVE.match(joined):
        return None
    resolved = normalize(_through_symlinks(joined))
    if _WINDOWS_ROOT.match(folder) and is_within(resolved, folder):
        return folder + resolved[len(folder) :]  # Windows ignores case, so the session's own spelling decides.
    return resolved


def mentioned_paths(text: str) -> list[str]:
    """The words of a prompt that look like paths or file names, each once, in order."""
    words = _WORD.findall(_WEB_ADDRESS.sub(" ", text.replace("](", " ")))
    mentions = (quoted or _path_in(word) for quoted, word in words)
    return list(dict.fromkeys(mention for mention in mentions if mention))


class FileIndex:
    """Known files, looked up by the end of their path."""

    def __init__(self, paths: Iterable[str]) -> None:
        self._by_name: defaultdict[str, list[str]] = defaultdict(list)
        for path in sorted(set(paths)):
            self._by_name[_file_name(path)].append(path)

    def resolve(self, mention: str) -> str | None:
        """The one known file that `mention` can mean, or None if there are none or several."""
        ending, files = normalize(mention), dict[str, str]()
        for path in self._by_name.get(_file_name(ending), ()):
            file, wanted = normalize(path), ending
            if _WINDOWS_ROOT.match(file):
                file, wanted = file.lower(), wanted.lower()
            if file == wanted or file.endswith(f"/{wanted}"):
                files.setdefault(file, path)
            if len(files) > 1:
                return None
        return next(iter(files.values()), None)


def _file_name(path: str) -> str:
    return path.replace("\\", "/").rstrip("/").rpartition("/")[2].lower()


def _with_forward_slashes(path: str) -> str:
    path = path.replace("\\", "/")
    if url := _FILE_URL.match(path):
        path = unquote(path[url.end() :]).replace("\\", "/")
        path = path if path.startswith("/") or _DRIVE.match(path) else "//" + path
    return re.sub(r"^//\?/UNC/", "//", path).removeprefix("//?/")


def _spelled_like(folder: str, path: str) -> str:
    """Name the drive as `folder` does: `D:` in Windows is `/d` in Git Bash and `/mnt/d` in WSL."""
    for folder_style, path_style in ((_DRIVE, _MOUNTED_DRIVE), (_MOUNTED_DRIVE, _DRIVE)):
        wanted, given = folder_style.match(folder), path_style.match(path)
        if wanted and given and wanted[1].lower() == given[1].lower():
            return wanted[0] + (path[given.end() :] or "/")
    return path


def _joined(path: str, folder: str) -> str:
    if path == "~" or path.startswith("~/"):
        recorded_home = _HOME.match(folder)
        if recorded_home:
            return recorded_home[0] + path[1:]
        return Path.home().as_posix() + path[1:] if not folder or _exists_here(folder) else path
    if re.match("/[^/]", path) and _DRIVE.match(folder) and not _MOUNTED_DRIVE.match(path):
        return folder[:2] + path  # Windows reads a path without a drive as on the current one.
    if path.startswith("/") or _DRIVE.match(path) or not folder:
        return path
    return posixpath.join(folder, path)


def _exists_here(path: str) -> bool:
    # Looking at a network share would contact whichever host the transcript names.
    return os.path.isabs(path) and not path.startswith("//") and os.path.exists(path)  # noqa: PTH110, PTH117


def _through_symlinks(path: str) -> str:
    """Follow links in the part of the path that exists, since a file may be deleted after the session."""
    existing = path
    while not _exists_here(existing):
        existing = posixpath.dirname(existing)
        if existing.strip("/").count("/") < 1:  # Every machine has /home: that does not make the path a local one.
            return path
    return os.path.realpath(existing) + path[len(existing) :]


def _path_in(word: str) -> str | None:
    if len(word) > MAX_PATH_LENGTH or (word.islower() and word.isalpha()):  # As most words are.
        return None
    word = word.lstrip("([").rstrip(".:!?)]")
    path = _LINE_SUFFIX.sub("", word.removeprefix("@"))
    if ("://" in path and not _FILE_URL.match(path)) or path.lower() in _ABBREVIATIONS:
        return None
    folder, _, name = path.replace("\\", "/").rpartition("/")
    is_explicit = word.startswith(("@", "/", "./", "../", "~/")) or _DRIVE.match(folder)
    return path if _FILE_NAME.fullmatch(name) or (is_explicit and folder and name) else None
