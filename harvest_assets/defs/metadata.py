"""Table declarations, as Dagster shows them."""

from typing import Any

import dagster as dg

from harvest_assets.store.schema import Table


def table_metadata(table: Table) -> dict[str, Any]:
    columns = [dg.TableColumn(column.name, column.sql_type, column.doc) for column in table.columns]
    return {"dagster/column_schema": dg.TableSchema(columns), "dagster/table_name": table.name}
