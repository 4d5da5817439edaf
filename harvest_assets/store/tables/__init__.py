"""Table declarations. Each module may list `LAKE` tables, kept as Parquet, and `PUBLISHED` ones."""

from functools import cache

from harvest_assets.store.discovery import modules_in
from harvest_assets.store.schema import Published, Table


@cache
def lake_tables() -> list[Table]:
    return [table for module in modules_in(__name__) for table in getattr(module, "LAKE", ())]


@cache
def published_tables() -> list[Published]:
    return [table for module in modules_in(__name__) for table in getattr(module, "PUBLISHED", ())]
