"""The edges of candidates and files. Those that involve learnings are added at every publication."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cache
from itertools import chain

from harvest_assets.ingest.manifest import MINING_ROUND
from harvest_assets.store import lake
from harvest_assets.store.file_paths import FileIndex, absolute, is_within, mentioned_paths
from harvest_assets.store.home import Home
from harvest_assets.store.ids import stable_id
from harvest_assets.store.lake_views import Database, open_lake, placement_mark, stream_rows
from harvest_assets.store.ledger import open_ledger
from harvest_assets.store.tables.findings import EDGES, LOOSE_SIGHTINGS
from harvest_assets.store.transfer import copy_ledger_tables, write_rows

# All that decides which loose sightings are shown, and in what words.
_SIGHTINGS = """
SELECT group_concat(
    json_array(candidate_id, learning_id, session_id, turn_id, loose, weight, m.text, quote, candidate_id = text_from)
)
FROM members m JOIN learnings USING (learning_id) WHERE NOT retired
"""
_DERIVED = """
SELECT 'candidate' AS src_type, candidate_id AS src_id, 'derived_from' AS relation, 'session' AS dst_type,
    session_id AS dst_id FROM lake.candidates
UNION SELECT 'candidate', candidate_id, 'derived_from', 'turn', turn_id FROM lake.evidence
"""
# Files are known per project. A session without one has only its own.
_PLACE = "coalesce(project, session_id) AS scope, project, checkout"
_TOUCHED = f"""
SELECT {_PLACE}, path, list(session_id)
FROM (SELECT DISTINCT session_id, unnest(reads || writes) AS path FROM lake.tool_calls)
JOIN lake.sessions USING (session_id)
WHERE regexp_matches(path, '^([A-Z]:)?/') GROUP BY ALL
"""
_MENTIONED = f"""
SELECT {_PLACE}, path, mention, list(session_id)
FROM lake.file_mentions JOIN lake.sessions USING (session_id) GROUP BY ALL
"""
_CONCERNED = f"""
WITH said AS (SELECT candidate_id, string_agg(quote, ' ' ORDER BY quote) AS quote FROM lake.evidence GROUP BY ALL),
found AS (
    SELECT candidate_id, session_id, files, text, quote FROM lake.candidates LEFT JOIN said USING (candidate_id)
    UNION ALL SELECT candidate_id, session_id, NULL, text, quote FROM loose_sightings
)
SELECT candidate_id, session_id, {_PLACE}, cwd, coalesce(files, []), concat_ws(' ', text, quote) AS words
FROM found JOIN lake.sessions USING (session_id)
WHERE len(files) > 0 OR regexp_matches(words, $name_like)
"""
# What the person says in refusing or approving an edit is about its file. `context` is then the start of that call.
_OF_EDITS = r"""
SELECT candidate_id, project, checkout, cwd, regexp_extract(context, '\bfile_path: (\S+\.\w+)(?:\s|$)', 1)
FROM lake.candidates JOIN lake.sessions USING (session_id)
WHERE turn_id IN (SELECT turn_id FROM lake.turns WHERE speaker = 'human' AND kind IN ('rejection', 'approval'))
"""
_FOLDER_AND_FILE = re.compile(r"(?:\./|/)?(?:\.?[\w-]+/)+[\w.-]+\.[A-Za-z]\w*")
_BARE_WORD = re.compile(r"(?<![\w/.-])\w++(?![/.-]\w)")
# A file goes by its name without the ending only if that is no ordinary word, as `ChatPanel` is and `index` is not.
_TELLING_STEM = r"[a-z][A-Z]|\w_\w|(?i:readme|changelog)"


def write_edges(home: Home) -> int:
    listing, name = lake.current_listing(home), lake.asset_listing(EDGES.name)
    with open_lake(home, listing) as db, open_ledger(home) as ledger:
        sightings = ledger.execute(_SIGHTINGS).fetchone()[0]
        read = listing.mark("candidates", "evidence", "tool_calls", "file_mentions"), MINING_ROUND.get(ledger)
        mark = {EDGES.name: stable_id(*read, placement_mark(db), sorted(listing.fingerprints), sightings)}
        if (edges := lake.read_listing(home, name)).fingerprints != mark or not edges.is_whole(home):
            copy_ledger_tables(db, home, ledger, ["members", "learnings"])
            db.execute(LOOSE_SIGHTINGS)
            edges = replace(_edges(home, db), fingerprints=mark)
            lake.write_listing(home, name, edges)
    return edges.rows(EDGES.name)


def _edges(home: Home, db: Database) -> lake.Listing:
    files = _ProjectFiles()
    discussed = _discussed_in(db, files)
    of_candidates = {*db.execute(_DERIVED).fetchall(), *_references(db, files, discussed)}
    of_files = (("file", file, "discussed_in", "session", key) for file, keys in discussed.items() for key in keys)
    return write_rows(db, home, EDGES, chain(of_candidates, of_files))


class _ProjectFiles:
    """The files that tools touched, per project, each under its path in the main checkout."""

    def __init__(self) -> None:
        self._known: dict[str, set[str]] = defaultdict(set)
        self._indexes: dict[str, FileIndex] = {}

    def add(self, scope: str, project: str | None, checkout: str | None, path: str) -> str:
        self._known[scope].add(file := _in_main_checkout(project, checkout, path))
        return file

    def find(self, scope: str, project: str | None, checkout: str | None, path: str | None, mention: str) -> str | None:
        """`path` is what the mention means from the working folder. A bare name could be in any folder."""
        is_bare_name = "/" not in mention and "\\" not in mention
        if path and not is_bare_name and (file := _in_main_checkout(project, checkout, path)) in self._known[scope]:
            return file
        if scope not in self._indexes:
            self._indexes[scope] = FileIndex(self._known[scope])
        return self._indexes[scope].resolve(mention)


def _discussed_in(db: Database, files: _ProjectFiles) -> dict[str, set[str]]:
    """The sessions of each file."""
    discussed = defaultdict[str, set[str]](set)
    for *place, sessions in stream_rows(db, _TOUCHED):
        discussed[files.add(*place)].update(sessions)
    for *place, sessions in stream_rows(db, _MENTIONED):
        if file := files.find(*place):
            discussed[file].update(sessions)
    return discussed


def _references(db: Database, files: _ProjectFiles, discussed: dict[str, set[str]]) -> Iterator[tuple[str, ...]]:
    """A finding is about the files that its extractor gave, that its words name, or whose edit it answers."""
    found = db.execute(_CONCERNED, {"name_like": rf"\w[./][A-Za-z]|[a-z]file\b|{_TELLING_STEM}"}).fetchall()
    paths_of: dict[str, list[str]] = {row[1]: [] for row in found}
    for discussed_file, sessions in discussed.items():
        for session_id in filter(paths_of.__contains__, sessions):
            paths_of[session_id].append(discussed_file)
    session_files = cache(lambda session_id: _SessionFiles(paths_of[session_id]))
    for candidate_id, session_id, scope, project, checkout, cwd, given, words in found:
        named = session_files(session_id).named_without_ending(words)
        for mention in (*given, *mentioned_paths(words)):
            path = absolute(mention, cwd)
            file = files.find(scope, project, checkout, path, mention) or session_files(session_id).find(mention, path)
            # "Never edit src/schema.ts" is about a file that no tool may ever have opened.
            if not file and path and checkout and _FOLDER_AND_FILE.fullmatch(mention) and is_within(path, checkout):
                file = _in_main_checkout(project, checkout, path)
            named.add(file)
        yield from (("candidate", candidate_id, "references", "file", file) for file in named if file)
    for candidate_id, project, checkout, cwd, edited in db.execute(_OF_EDITS).fetchall():
        if path := absolute(edited, cwd):
            yield "candidate", candidate_id, "references", "file", _in_main_checkout(project, checkout, path)


class _SessionFiles:
    """The files of one session. They are few, so a loose name can still single one out."""

    def __init__(self, paths: Iterable[str]) -> None:
        self._by_name: dict[str, list[str]] = defaultdict(list)
        self._by_stem: dict[str, list[str]] = defaultdict(list)
        for path in paths:
            name = path.rpartition("/")[2]
            self._by_name[name.lower()].append(path)
            if re.search(_TELLING_STEM, stem := name.rpartition(".")[0]):
                self._by_stem[stem.lower()].append(path)

    def find(self, mention: str, path: str | None) -> str | None:
        """The file that a mention names, in any case. Of several with that name, the one in the working folder."""
        alike = self._by_name.get(mention.lower(), [])
        return _the_one(alike) or _the_one([file for file in alike if path and file.lower() == path.lower()])

    def named_without_ending(self, words: str) -> set[str | None]:
        return {_the_one(self._by_stem.get(word, [])) for word in _BARE_WORD.findall(words.lower())}


def _the_one(files: list[str]) -> str | None:
    return files[0] if len(files) == 1 else None


def _in_main_checkout(project: str | None, checkout: str | None, path: str) -> str:
    if project and checkout and project != checkout and is_within(path, checkout):
        return project + path[len(checkout) :]
    return path
