"""Where a project's instruction files say its lessons."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from harvest_assets.curate.audit.report import instruction_files
from harvest_assets.curate.checkout import Checkout
from harvest_assets.curate.comparer import Comparer
from harvest_assets.curate.known import where_written
from harvest_assets.curate.similarity import ModelsUnavailable
from harvest_assets.curate.statements import Statement, statements_in
from harvest_assets.deliver.lesson_text import bullet, shareable
from harvest_assets.store.home import Home
from harvest_assets.store.ledger import open_ledger
from harvest_assets.store.lineage import Row


def lines_in(folder: str) -> list[Statement]:
    """All that the audit reads there."""
    files = instruction_files(folder, Checkout(Path(folder).resolve()))
    return [line for file in files for line in statements_in(file)]


def as_written(text: str, project: str) -> str:
    """A lesson's words in an instruction file, without the bullet."""
    return bullet(shareable(text, project)).removeprefix("- ")


def stating_lines(home: Home, folder: str, lessons: Sequence[Row]) -> dict[str, Statement]:
    """By learning id, for those that a line says. Without the embedding model, only in the very same words."""
    lines = lines_in(folder) if lessons else []
    by_words = {line.source: line for line in lines}
    same = {row["learning_id"]: by_words.get(as_written(row["text"], row["project"] or folder)) for row in lessons}
    found = {key: line for key, line in same.items() if line}
    rest = {row["learning_id"]: row["text"] for row in lessons if row["learning_id"] not in found}
    with open_ledger(home) as ledger, suppress(ModelsUnavailable):
        alike = where_written(ledger, Comparer(ledger), rest, lines)
        found |= {key: written.statement for key, written in alike.items() if written.relation == "states"}
    return found
