"""A table is declared once. Its Polars schema, DuckDB types, data dictionary and Dagster metadata follow."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, NamedTuple

SQL_TYPES: dict[object, str] = {
    str: "VARCHAR",
    int: "BIGINT",
    float: "DOUBLE",
    bool: "BOOLEAN",
    datetime: "TIMESTAMPTZ",
    list[str]: "VARCHAR[]",
    list[float]: "DOUBLE[]",
}


class Column(NamedTuple):
    name: str
    type: Any  # A key of SQL_TYPES.
    doc: str

    @property
    def sql_type(self) -> str:
        return SQL_TYPES[self.type]


@dataclass(frozen=True)
class Table:
    name: str
    doc: str
    columns: Sequence[Column]
    # A column and a rare value. Those rows get lake files of their own, so a query for them skips all the rest.
    filed_apart: tuple[str, str] | None = None

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    def typed(self, select: str) -> str:
        """The declared columns of a query, by name, in their declared order and types."""
        casts = ", ".join(f'"{column.name}"::{column.sql_type} AS "{column.name}"' for column in self.columns)
        return f"SELECT {casts} FROM ({select})"

    def empty(self) -> str:
        nulls = ", ".join(f'NULL::{column.sql_type} AS "{column.name}"' for column in self.columns)
        return f"SELECT {nulls} WHERE false"

    def markdown(self) -> str:
        rows = "".join(f"| `{column.name}` | {column.sql_type} | {column.doc} |\n" for column in self.columns)
        return f"## {self.name}\n\n{self.doc}\n\n| Column | Type | Holds |\n| --- | --- | --- |\n{rows}"


@dataclass(frozen=True)
class Published:
    """A table of `harvest.duckdb`.

    `select` is DuckDB SQL over `lake.<table>` and `ledger.<table>`. A view stays on the lake's files, so it
    cannot use the ledger; anything else is copied at every publication, and must be small. So is `joined_by`,
    a query whose rows a view shows after those of `select`.
    """

    table: Table
    select: str
    view: bool = False
    joined_by: str = ""


def sql_text(value: object) -> str:
    """A string literal, for the few statements that take no parameters: ATTACH, SET and CREATE VIEW."""
    return "'" + str(value).replace("'", "''") + "'"
