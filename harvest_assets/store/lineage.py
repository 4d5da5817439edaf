"""Reads the published tables. Open them per request: the next publication is then seen without a restart."""

import logging
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import duckdb

from harvest_assets.store import lake
from harvest_assets.store.errors import HarvestError
from harvest_assets.store.home import Home
from harvest_assets.store.lake_views import Database, connect, kept_database, without_wildcards
from harvest_assets.store.publish import publication_mark, publish, require_whole
from harvest_assets.store.schema import sql_text
from harvest_assets.store.unfinished import FORGETTING, RESTORING, cut_off
from harvest_assets.store.upkeep import drop_damaged

Row = dict[str, Any]
USER_QUERY_SECONDS = 60


@contextmanager
def read_lineage(home: Home, alone: bool = False) -> Iterator[Database]:
    """A read-only connection. A file that is missing, damaged, moved or outdated is published again first.

    With `alone`, its database serves nothing else, so its settings may be changed.
    """
    with (None if alone else kept_database(home)) or connect(temp_directory="") as db:
        if not _attach(db, home):
            publish(home)
            if not _attach(db, home):
                raise HarvestError(f"Cannot open {home.lineage}. Close any program that has it open for writing.")
        if reason := cut_off(home, FORGETTING):
            raise HarvestError(reason)
        if reason := cut_off(home, RESTORING):  # Only now, since publishing finishes its swap.
            logging.getLogger(__name__).warning(reason)
        try:
            yield db
        except duckdb.Error as error:
            _raise_if_damaged(home, error)
            raise


def fetch(db: Database, query: str, parameters: Mapping[str, object] | None = None) -> list[Row]:
    result = db.execute(query, dict(parameters or {}))
    names = [column[0] for column in result.description]
    return [dict(zip(names, row, strict=True)) for row in result.fetchall()]


def run_user_query(home: Home, query: str) -> list[Row]:
    """One SELECT, which can read the lake and no other file."""
    with read_lineage(home, alone=True) as db:
        # DuckDB checks a view's path both before and after it has globbed it.
        spellings = ", ".join(sql_text(f"{folder}/") for folder in (home.lake, without_wildcards(home.lake)))
        db.execute(
            f"SET allowed_directories = [{spellings}]; SET enable_external_access = false;"
            f"SET max_execution_time = {USER_QUERY_SECONDS * 1000}; SET lock_configuration = true"
        )
        try:
            # The lake's folder is open to writes too, so the kind of statement matters.
            if [statement.type for statement in db.extract_statements(query)] != [duckdb.StatementType.SELECT]:
                raise HarvestError("Give exactly one SELECT statement: the tables are read-only.")
            return fetch(db, query)
        except duckdb.Error as error:
            if not isinstance(error, duckdb.ParserException | duckdb.BinderException | duckdb.CatalogException):
                _raise_if_damaged(home, error)
            raise HarvestError(" ".join(str(error).split("\n\n")[0].splitlines())) from error


def _raise_if_damaged(home: Home, error: duckdb.Error) -> None:
    if "Corrupt database file" in str(error):
        home.lineage.unlink(missing_ok=True)
        raise HarvestError(f"{home.lineage} was damaged, and will be rebuilt. Run this again.") from error
    drop_damaged(home)
    published = lake.read_listing(home, lake.PUBLISHED)
    if isinstance(error, duckdb.IOException) and not published.files:  # The listing went with the files.
        raise HarvestError(lake.LAKE_DAMAGED) from error
    require_whole(home, published)


def _attach(db: Database, home: Home) -> bool:
    # Attaching from a fresh connection sees a swapped file; connecting by path may give the old one.
    try:
        db.execute(f"ATTACH {sql_text(home.lineage)} AS harvest (READ_ONLY)")
        if db.execute("SELECT mark FROM harvest.lake.publication").fetchall() == [(publication_mark(home),)]:
            db.execute("USE harvest")
            return True
    except duckdb.Error:
        pass
    db.execute("DETACH DATABASE IF EXISTS harvest")
    return False
