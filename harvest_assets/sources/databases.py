"""An agent's own SQLite database, which it may be writing at this moment."""

import errno
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path


@contextmanager
def read_only(path: Path) -> Iterator[sqlite3.Connection]:
    """Opens the database for reading.

    All queries see one moment. A fault is an `OSError`, so the file is named and tried again at the next run.
    """
    try:
        with closing(sqlite3.connect(f"{path.absolute().as_uri()}?mode=ro", uri=True)) as db:
            db.row_factory = sqlite3.Row
            db.text_factory = lambda content: content.decode("utf-8", "replace")
            db.execute("BEGIN")
            yield db
    except sqlite3.Error as error:
        raise OSError(errno.EIO, f"{path.name} cannot be read ({error})") from error
