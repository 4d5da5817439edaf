"""Brings the index up to the lake. Only changed transcripts are read, and only their changed turns are written."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import groupby
from operator import itemgetter
from pathlib import Path
from typing import Any, NamedTuple

from harvest_assets.search.index import (
    PARTS,
    SCHEMA,
    VERSION,
    Index,
    OutdatedIndexError,
    delete_index,
    rowids,
    telling_words,
    version_of,
    with_gaps,
    with_index,
)
from harvest_assets.store import lake
from harvest_assets.store.home import Home
from harvest_assets.store.ids import stable_id
from harvest_assets.store.lake import Listing
from harvest_assets.store.lake_views import Database, kept_database, open_lake, scratch_database, stream_rows
from harvest_assets.store.ledger import open_ledger, transaction
from harvest_assets.store.locks import hold
from harvest_assets.store.phrases import plain
from harvest_assets.store.publish import require_whole
from harvest_assets.store.state import Flag, Key
from harvest_assets.store.tables.transcripts import COPIES, SESSION_TITLES, SESSIONS, TOOL_CALLS, TURNS
from harvest_assets.store.transfer import write_rows

# Names a session that its agent left without a title, from the first thing in it that says what it is about.

WIDTH = 80
OPENING_TURNS = 12  # Of each part. Later ones have moved on from what the session was opened for.
_READ_CHARS = 1500
_LEAST_WORDS = 3
_FENCED = re.compile(r"```.*?(?:```|\Z)", re.DOTALL)
_FOLDERS = re.compile(r"https?://[^\s/]+/(?:[^\s/]+/)*?(?=[^\s/]+/\d+\b|[^\s/]+/?(?:\s|$))|(?<!\S)@?~?/(?:[^\s/]+/)+")
_MARKUP = re.compile(r"\*\*|`|\[(?:Image|Pasted|Harvest's)[^\]]*\]|</?[a-z_-]+>|^[\s#>*❯$-]+", re.MULTILINE)
_SENTENCE_END = re.compile(r"(?<=\w\w[.?!])\s+|(?<=\.\.)\s+|\n+|(?<=[。？！])")
_LEAD_IN = re.compile(
    r"""^(?:(?:ok(?:ay)?|so|now|hi|hey|hello|yes|yeah|great|perfect|done|please|(?:can|could)\ (?:you|we)|let'?s|let\ me
        |i'll|i'm\ going\ to|(?:i'd\ like|i\ want|we\ need)\ to|and|then)\b[\s,.!:–—-]*)+""",
    re.IGNORECASE | re.VERBOSE,
)
_ANNOUNCEMENT = re.compile(r"[^\n]{0,300}\b(?:[Ll]et me|I'll)\b")
_JSON_OPENING = re.compile(r'\A\s*[{\[].*?: ?"((?:[^"\s]+ ){3}[^"]*).*', re.DOTALL)  # Up to its first sentence.
_COMMIT_SUBJECT = re.compile(r"""\bgit commit\b[^\n]*? -\w*m\s*["'](?:\$\(cat <<-?\s*['"]?\w+['"]?\s+)?([^\n"]+)""")


def commit_subject(command: str) -> str | None:
    found = _COMMIT_SUBJECT.search(command)
    return found[1].rstrip("'") if found else None


def title_from(opening: Mapping[str, Sequence[str]]) -> str | None:
    """`opening` has the first texts of each part, and under `commit` the subjects of the commits."""
    prompts, commits = opening.get("prompt") or opening.get("delegation", ()), opening.get("commit", ())
    answers = [text for text in opening.get("answer", ()) if not _ANNOUNCEMENT.match(text)]
    # A session that opens with "commit" or "14" is best named by what came of it.
    choices = [*prompts[:1], *commits[:1], *prompts[1:3], *answers, *prompts[3:]]
    telling = (line for line in map(_gist, choices) if len(telling_words(line)) >= _LEAST_WORDS)
    return next(telling, None) or _cut(
        max((" ".join(plain(t[:_READ_CHARS]).split()) for t in choices), key=len, default="")
    )


def _gist(text: str) -> str:
    """The text's first sentences, until they say enough."""
    prose = _JSON_OPENING.sub(r"\1", plain(text[:_READ_CHARS]))
    prose = _MARKUP.sub("", _FOLDERS.sub("", _FENCED.sub("", prose)))
    gist = ""
    for sentence in _SENTENCE_END.split(prose):
        gist = _LEAD_IN.sub("", " ".join(f"{gist} {sentence}".split()))
        if len(telling_words(gist)) > _LEAST_WORDS:
            break
    gist = gist.rstrip(" .:,")
    return _cut(gist[:1].upper() + gist[1:] if gist.partition(" ")[0].isalpha() else gist) or ""


def _cut(line: str) -> str | None:
    if len(line) <= WIDTH:
        return line or None
    head = line[: WIDTH - 1]
    return (head.rpartition(" ")[0] if " " in head[WIDTH // 2 :] else head).rstrip(" ,:;-") + "…"


_BATCH_TURNS = 15_000  # Days are read together up to this many turns, which are sorted in memory.
# Keys of the index's own state.
_LISTING = Key("listing", str)
_REWRITTEN = Flag("rewritten")  # Since the first build or the last scrub, so deleted words may linger.
_SCRUB_DUE = Flag("scrub_due")
_ERROR = r"(?m)^[\s\-\[]*(?:FAIL|ERROR|[Ee]rror\b|fatal:|panic:|Traceback|npm ERR)|\w(?:Error|Exception):|: error\b"
_TURNS = (Path(__file__).parent / "turns.sql").read_text("utf-8")
_COPIES = "SELECT transcript_id, bit_xor(hash(copy_id)) FROM lake.copies GROUP BY ALL"
_SESSIONS = "SELECT session_id, project, agent, title, epoch(started_at), epoch(ended_at) FROM lake.sessions"
_INSERT = f"""
INSERT INTO turns (rowid, {", ".join(PARTS)}, turn_id, at, digest)
VALUES (?1, {", ".join(f"iif(?2 = '{part}', ?3, NULL)" for part in PARTS)}, ?4, ?5, ?6)
"""
_NOTE_TRANSCRIPT = """
INSERT INTO transcripts (transcript_id, session_id, subagent, fingerprint) VALUES (?, ?, ?, ?)
ON CONFLICT DO UPDATE SET
    session_id = excluded.session_id, subagent = excluded.subagent, fingerprint = excluded.fingerprint, title = NULL
"""
_TITLES = "SELECT session_id, title FROM transcripts WHERE title NOT NULL ORDER BY subagent DESC, transcript_id"


class Indexed(NamedTuple):
    added: int  # Turns.
    removed: int
    titles: dict[str, str]  # By session.


class _Transcript(NamedTuple):
    transcript_id: str
    session_id: str
    subagent: bool
    fingerprint: str
    day: str


def index_run(home: Home) -> Indexed:
    """The step of a run. It also leaves the sessions' titles in the lake, for the publication that follows."""
    indexed = update_index(home, lake.read_listing(home, lake.ALL_DAYS))
    name, titles = lake.asset_listing(SESSION_TITLES.name), sorted(indexed.titles.items())
    mark = {SESSION_TITLES.name: stable_id(titles)}
    if (written := lake.read_listing(home, name)).fingerprints != mark or not written.is_whole(home):
        with kept_database(home) or scratch_database(home) as db:
            lake.write_listing(home, name, replace(write_rows(db, home, SESSION_TITLES, titles), fingerprints=mark))
    return indexed


def rebuild_index(home: Home, is_damaged: bool) -> None:
    """Builds the index again from what is published, unless a run has built it meanwhile."""
    with hold(home.lock_path("search")):
        if is_damaged or with_index(home, version_of) != VERSION:
            delete_index(home)
            update_index(home, lake.read_listing(home, lake.PUBLISHED, any_layout=True))


def purge_index(home: Home) -> None:
    """Leaves no word in the file that the published tables do not hold."""
    if home.search_index.exists():
        update_index(home, lake.read_listing(home, lake.PUBLISHED), scrub=True)


def update_index(home: Home, listing: Listing, scrub: bool = False) -> Indexed:
    require_whole(home, listing)
    update = partial(_update, home, listing, scrub)
    with hold(home.lock_path("search")):
        try:
            return with_index(home, update)
        except OutdatedIndexError:
            delete_index(home)
            return with_index(home, update)


def _update(home: Home, listing: Listing, scrub: bool, index: Index) -> Indexed:
    if version_of(index) not in (0, VERSION):
        raise OutdatedIndexError
    index.executescript(f"PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; {SCHEMA}")
    with open_ledger(home) as ledger:
        rows = ledger.execute("SELECT transcript_id, session_id, subagent, day FROM transcripts ORDER BY day, claim")
        transcripts = [
            _Transcript(key, session_id, subagent, listing.fingerprints[key], day)
            for key, session_id, subagent, day in rows
            if key in listing.fingerprints
        ]
    mark = stable_id(listing.fingerprints.get(lake.ALL_DAYS), [each.transcript_id for each in transcripts])
    added = removed = 0
    with transaction(index):
        if _LISTING.get(index) != mark:
            added, removed = _follow(home, listing, index, transcripts)
            _REWRITTEN.set(index, version_of(index) == VERSION)
            _LISTING.set(index, mark)
        if scrub and _REWRITTEN.get(index):
            _SCRUB_DUE.set(index, True)
        index.execute(f"PRAGMA user_version = {VERSION}")
    if _SCRUB_DUE.get(index):
        _scrub(index)
    return Indexed(added, removed, dict(index.execute(_TITLES)))


def _follow(home: Home, listing: Listing, index: Index, transcripts: list[_Transcript]) -> tuple[int, int]:
    with open_lake(home, _only(listing, (COPIES.name, SESSIONS.name))) as db:
        copies, sessions = dict(db.execute(_COPIES).fetchall()), db.execute(_SESSIONS).fetchall()
    # A fork loses or gains turns when its parent comes or goes, though its own bytes stay.
    current = {
        t.transcript_id: t._replace(fingerprint=f"{copies.get(t.transcript_id)} {t.fingerprint}") for t in transcripts
    }
    known = dict(index.execute("SELECT transcript_id, fingerprint FROM transcripts"))
    added = removed = 0
    for key in known.keys() - current.keys():
        removed += _write_turns(index, key, ())[1]
        index.execute("DELETE FROM transcripts WHERE transcript_id = ?", (key,))
    changed = [each for key, each in current.items() if known.get(key) != each.fingerprint]
    index.executemany(_NOTE_TRANSCRIPT, [each[:-1] for each in changed])
    for batch in _batches(listing, changed):
        days = {each.day for each in batch}
        with open_lake(home, _only(listing, (COPIES.name,), days)) as db:
            for key, turns in _turns_of(db, [each.transcript_id for each in batch]):
                new, old = _write_turns(index, key, turns)
                added, removed = added + new, removed + old
    titles = dict(index.execute(_TITLES))
    index.execute("DELETE FROM sessions")
    index.executemany(
        "INSERT INTO sessions VALUES (?, ?, ?, ?, ?, ?)",
        [(key, project, agent, title or titles.get(key), *times) for key, project, agent, title, *times in sessions],
    )
    return added, removed


def _turns_of(db: Database, transcript_ids: list[str]) -> Iterator[tuple[str, Iterable[tuple[Any, ...]]]]:
    without_turns = dict.fromkeys(transcript_ids, ())
    for key, turns in groupby(stream_rows(db, _TURNS, {"ids": transcript_ids, "error": _ERROR}), itemgetter(0)):
        del without_turns[key]
        yield key, turns
    yield from without_turns.items()


def _write_turns(index: Index, transcript_id: str, turns: Iterable[tuple[Any, ...]]) -> tuple[int, int]:
    """Makes these the transcript's turns, and names it. Returns how many were added and removed."""
    (number,) = index.execute("SELECT number FROM transcripts WHERE transcript_id = ?", (transcript_id,)).fetchone()
    stale = dict(index.execute("SELECT digest, rowid FROM turns WHERE rowid BETWEEN ? AND ?", rowids(number)))
    opening: defaultdict[str, list[str]] = defaultdict(list)

    def new_rows(rowid: int) -> Iterator[tuple[object, ...]]:
        for _, part, text, turn_id, at, digest in turns:
            if part == "command" and (subject := commit_subject(text)):
                opening["commit"].append(subject)
            elif len(opening[part]) < OPENING_TURNS:
                opening[part].append(text)
            if stale.pop(digest, None) is None:
                rowid += 1
                yield rowid, part, with_gaps(text), turn_id, at, digest

    added = index.executemany(_INSERT, new_rows(max(stale.values(), default=rowids(number)[0]))).rowcount
    index.executemany("DELETE FROM turns WHERE rowid = ?", zip(sorted(stale.values()), strict=True))
    index.execute("UPDATE transcripts SET title = ? WHERE number = ?", (title_from(opening), number))
    return added, len(stale)


def _batches(listing: Listing, transcripts: list[_Transcript]) -> Iterator[list[_Transcript]]:
    sizes: defaultdict[str, int] = defaultdict(int)
    for file in listing.files.get(TURNS.name, ()):
        sizes[_day_of(file)] += file.rows
    batch, size = list[_Transcript](), 0
    for day, of_day in groupby(transcripts, lambda each: each.day):
        batch += of_day
        if (size := size + sizes[day]) >= _BATCH_TURNS:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def _only(listing: Listing, tables: Iterable[str], days: Iterable[str] = ()) -> Listing:
    """These tables whole, and the turns and calls of these days: opening a view costs time for each file."""
    files = {name: listing.files.get(name, []) for name in tables}
    for name in (TURNS.name, TOOL_CALLS.name):
        files[name] = [file for file in listing.files.get(name, ()) if _day_of(file) in days]
    return Listing(files, layout=listing.layout)


def _day_of(file: lake.LakeFile) -> str:
    return file.name.partition("/")[2][: len("YYYY-MM-DD")]


def _scrub(index: Index) -> None:
    """A deleted turn's words stay in FTS5's segments until they are merged, then in free pages, then in the log."""
    index.execute("INSERT INTO turns (turns) VALUES ('optimize')")
    index.execute("VACUUM")
    (is_busy, *_) = index.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()
    if not is_busy:
        _SCRUB_DUE.set(index, False)
        _REWRITTEN.set(index, False)
