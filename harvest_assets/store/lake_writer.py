"""Writes rows into the lake, in parts small enough to hold in memory."""

import io
from collections.abc import Collection, Iterable, Sequence
from datetime import datetime
from pathlib import Path
from typing import Any

import msgspec
import polars as pl

from harvest_assets.store.home import Home
from harvest_assets.store.lake import LakeFile, Listing, add_file
from harvest_assets.store.schema import Table

_PART_BYTES = 16 * 2**20
_BATCH_ROWS = 1024  # Few, since a row may be a whole chunk.
_POLARS_TYPES: dict[object, pl.DataType] = {
    str: pl.String(),
    int: pl.Int64(),
    float: pl.Float64(),
    bool: pl.Boolean(),
    datetime: pl.Datetime("us", "UTC"),
    list[str]: pl.List(pl.String()),
    list[float]: pl.List(pl.Float64()),
}
Row = Sequence[Any]  # Values in the order of the table's columns.


def polars_schema(table: Table) -> dict[str, pl.DataType]:
    return {column.name: _POLARS_TYPES[column.type] for column in table.columns}


def _series(name: str, values: Sequence[Any], kind: pl.DataType) -> pl.Series:
    if isinstance(kind, pl.List):  # Polars would make a Series of every list, which is ten times slower.
        return pl.Series(name, [msgspec.json.encode(value).decode() for value in values]).str.json_decode(kind)
    return pl.Series(name, values, kind)


class TableWriter:
    def __init__(self, home: Home, table: Table, prefix: str) -> None:
        self._home, self._table, self._prefix = home, table, prefix
        self._schema = polars_schema(table)
        self._rows: list[Row] = []
        self._frames: list[pl.DataFrame] = []
        self._held_bytes = 0
        self._files: list[LakeFile] = []

    def add(self, row: Row) -> None:
        self._rows.append(row)
        if len(self._rows) >= _BATCH_ROWS:
            self._close_batch()

    def carry_over(self, paths: Iterable[Path], transcript_ids: Collection[str]) -> None:
        """Copies the rows of these transcripts from earlier files, which saves parsing them again."""
        for path in paths:
            self.add_frame(pl.read_parquet(path, glob=False).filter(pl.col("transcript_id").is_in(transcript_ids)))

    def add_frame(self, frame: pl.DataFrame) -> None:
        if frame.height:
            self._frames.append(frame)
            self._held_bytes += int(frame.estimated_size())
        if self._held_bytes >= _PART_BYTES:
            self._write_part()

    def close(self) -> list[LakeFile]:
        self._close_batch()
        self._write_part()
        return self._files

    def _close_batch(self) -> None:
        rows, self._rows = self._rows, []
        if rows:
            columns = zip(self._schema.items(), zip(*rows, strict=True), strict=True)
            self.add_frame(pl.DataFrame([_series(name, values, kind) for (name, kind), values in columns]))

    def _write_part(self) -> None:
        if not self._frames:
            return
        frame, self._frames, self._held_bytes = pl.concat(self._frames), [], 0
        if self._table.filed_apart:
            column, value = self._table.filed_apart
            self._write_file(frame.filter(pl.col(column) == value), apart=True)
            frame = frame.filter(pl.col(column).ne_missing(value))
        self._write_file(frame)

    def _write_file(self, frame: pl.DataFrame, apart: bool = False) -> None:
        if not frame.height:
            return
        frame.write_parquet(buffer := io.BytesIO(), compression="zstd", compression_level=1)
        self._files.append(add_file(self._home, self._table.name, self._prefix, buffer.getvalue(), frame.height, apart))


class LakeWriter:
    """One writer per table of a day or an unpartitioned asset."""

    def __init__(self, home: Home, prefix: str, tables: Iterable[Table]) -> None:
        self._writers = {table.name: TableWriter(home, table, prefix) for table in tables}

    def __getitem__(self, table: Table) -> TableWriter:
        return self._writers[table.name]

    def close(self) -> Listing:
        return Listing({name: writer.close() for name, writer in self._writers.items()})
