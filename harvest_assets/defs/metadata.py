"""Table declarations, as Dagster shows them."""

from typing import Any

import dagster as dg

from harvest_assets.store.schema import Table
from harvest_assets.store.tables import published_tables


def table_metadata(table: Table) -> dict[str, Any]:
    columns = [dg.TableColumn(column.name, column.sql_type, column.doc) for column in table.columns]
    return {"dagster/column_schema": dg.TableSchema(columns), "dagster/table_name": table.name}


def published_metadata(name: str) -> dict[str, Any]:
    return table_metadata(next(published.table for published in published_tables() if published.table.name == name))
