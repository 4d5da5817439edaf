"""Data goes to stdout, and progress and warnings to stderr. Transcript text stays text on both."""

import json
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, is_dataclass
from datetime import date, datetime, time
from decimal import Decimal
from math import isfinite

import click

from harvest_assets.store import progress
from harvest_assets.store.phrases import plain, shortened

json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
_PIPED_WIDTH = 10_000


def one_line(value: object, width: int = 100) -> str:
    return shortened(plain(value), width)


def megabytes(size: int) -> str:
    return f"{size / 1e6:,.1f} MB" if size >= 100_000 else f"{size / 1e3:.1f} kB"


def show(text: object = "") -> None:
    click.echo(plain(text))


def note(text: object) -> None:
    click.echo(plain(text), err=True)


def show_json(value: object) -> None:
    click.echo(json.dumps(_as_json(value), indent=2 if sys.stdout.isatty() else None))


def show_table(headers: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    from rich.console import Console
    from rich.table import Column, Table
    from rich.text import Text

    table = Table(*(Column(Text(plain(header)), overflow="fold") for header in headers), box=None, pad_edge=False)
    for row in rows:
        table.add_row(*(Text(_cell(value)) for value in row))
    console = Console(width=None if sys.stdout.isatty() else _PIPED_WIDTH)
    with console.capture() as captured:
        console.print(table)
    click.echo("\n".join(line.rstrip() for line in captured.get().splitlines()))


@contextmanager
def progress_bar() -> Iterator[None]:
    """Shows what `store.progress` reports, when stderr is a terminal."""
    if not sys.stderr.isatty():
        yield
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

    columns = (SpinnerColumn(), TextColumn("{task.description}", markup=False), BarColumn(), TimeElapsedColumn())
    with Progress(*columns, console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task("Starting", total=None)

        def update(activity: str, done: int, total: int) -> None:
            label = f"{activity} {done}/{total}" if total else activity
            bar.update(task, description=label, completed=done, total=total + 0.01)  # A full bar would stop the clock.

        with progress.listening(update):
            yield


def _cell(value: object) -> str:
    if isinstance(value, datetime):
        return f"{value.astimezone():%Y-%m-%d %H:%M}"
    return "" if value is None else plain(value)


def _as_json(value: object) -> object:
    if is_dataclass(value) and not isinstance(value, type):
        value = asdict(value)
    match value:
        case dict():
            return {str(key): _as_json(item) for key, item in value.items()}
        case list() | tuple():
            return [_as_json(item) for item in value]
        case float() | Decimal():
            return float(value) if isfinite(value) else None
        case date() | time():
            return value.isoformat()
        case None | int() | str():
            return value
        case _:
            return str(value)
