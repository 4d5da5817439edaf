"""The files under `digests/`, each recorded with the sessions that it derives from."""

import json
from collections.abc import Callable, Collection
from datetime import date
from pathlib import Path

from harvest_assets.store.atomic import replacing, write_if_changed
from harvest_assets.store.home import Home
from harvest_assets.store.ledger import Ledger, transaction

_DERIVED = "SELECT DISTINCT file FROM digest_sources WHERE session_id IN (SELECT value FROM json_each(?))"


def page_path(home: Home, day: date) -> Path:
    return home.digests / f"{day}.md"


def data_path(home: Home, day: date) -> Path:
    return home.digests / f"{day}.json"


def write(home: Home, ledger: Ledger, path: Path, content: bytes, session_ids: Collection[str]) -> None:
    """Writes a file.

    Its sources are recorded first, so that a crash cannot leave a file that `forget` does not know.
    """
    name = path.relative_to(home.digests).as_posix()
    with transaction(ledger):
        ledger.executemany("INSERT OR IGNORE INTO digest_sources VALUES (?, ?)", [(name, key) for key in session_ids])
    with replacing(path) as draft:
        draft.write_bytes(content)


def purge(home: Home, ledger: Ledger, session_ids: Collection[str]) -> None:
    for (name,) in ledger.execute(_DERIVED, (json.dumps(list(session_ids)),)).fetchall():
        path = home.digests / name
        path.unlink(missing_ok=True)
        ledger.execute("UPDATE digest_days SET built_from = NULL WHERE day = ?", (path.stem,))
        ledger.execute("DELETE FROM digest_sources WHERE file = ?", (name,))


def redact_drafts(home: Home, redact: Callable[[str], str]) -> None:
    for path in filter(Path.is_file, home.drafts.glob("*")):
        text = path.read_text("utf-8", "replace")
        # One that is not UTF-8 would be garbled by writing it back.
        if not {"\0", "\ufffd"} & set(text) and (hidden := redact(text)) != text:
            write_if_changed(path, hidden.encode())


def drop_digests(home: Home, ledger: Ledger) -> None:
    for path in home.daily_digests():
        path.unlink()
    ledger.execute("DELETE FROM digest_sources WHERE NOT instr(file, '/')")
    ledger.execute("UPDATE digest_days SET built_from = NULL")
