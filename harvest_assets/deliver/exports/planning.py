"""From what an export should hold to the changes on disk. Only what Harvest wrote is ever replaced or deleted."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from itertools import count
from pathlib import Path
from typing import NamedTuple

from harvest_assets.deliver.editing import blocks, change
from harvest_assets.deliver.editing.change import Change, EditError
from harvest_assets.deliver.exports.model import Export, Page, Rendering
from harvest_assets.store.errors import HarvestError
from harvest_assets.store.ids import stable_id
from harvest_assets.store.own_output import marked

_DOCUMENT = "document"
_MADE = "made"  # The fingerprint of an instruction file that Harvest made for its block.


class Written(NamedTuple):
    path: Path
    fingerprint: str  # Of a document, or of what Harvest put around a page's block.


class Step(NamedTuple):
    key: str
    changes: list[Change]  # In order: a note is saved before its old page goes.
    written: Written | None


@dataclass
class Plan:
    export: Export
    rendering: Rendering
    steps: list[Step] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    obstacles: list[Path] = field(default_factory=list)  # The files that those problems are about.

    @property
    def changes(self) -> list[Change]:
        return [edit for step in self.steps for edit in step.changes if edit]

    @contextmanager
    def noting_problems(self, *paths: Path) -> Iterator[None]:
        """One file that cannot be written does not hold up the others."""
        try:
            yield
        except (HarvestError, OSError) as error:
            self.problems.append(str(error))
            self.obstacles += paths


def plan_changes(export: Export, rendering: Rendering, earlier: Mapping[str, Written]) -> Plan:
    plan = Plan(export, rendering)
    if rendering.document is not None:
        with plan.noting_problems(export.path):
            plan.steps.append(_write_document(export.path, rendering.document, earlier.get(_DOCUMENT)))
        return plan
    for page in rendering.pages:
        before = earlier.get(page.key)
        with plan.noting_problems(page.path, before.path if before else page.path):
            plan.steps.append(_write_page(export, page, before))
    for key in sorted(earlier.keys() - {page.key for page in rendering.pages}):
        with plan.noting_problems(earlier[key].path):
            plan.steps.append(Step(key, _prune(export, key, earlier[key]), None))
    return plan


def _write_document(path: Path, content: str, earlier: Written | None) -> Step:
    def edit(text: str | None) -> str:
        if text and _fingerprint(text) not in (_fingerprint(content), earlier and earlier.fingerprint):
            reason = "was edited after Harvest wrote it" if earlier else "was not written by Harvest"
            raise EditError(f"{reason}: move it away, or export to another file")
        return content

    return Step(_DOCUMENT, [change.plan(path, edit)], Written(path, _fingerprint(content)))


def _write_page(export: Export, page: Page, earlier: Written | None) -> Step:
    """A page whose name changed takes the user's text along."""
    moved = earlier is not None and earlier.path != page.path and not page.path.exists()
    source = earlier.path if earlier and moved else page.path
    is_ours = earlier is not None and earlier.path == source
    edit = change.plan(source, partial(_page_text, page, is_ours or export.kind == "block"))
    changes = [Change(page.path, None, edit.after), Change(source, edit.before, None)] if moved else [edit]
    if earlier and earlier.path != page.path and not moved:
        changes += _prune(export, page.key, earlier)
    made = export.kind == "block" and (edit.before is None or (earlier is not None and earlier.fingerprint == _MADE))
    return Step(page.key, changes, Written(page.path, _MADE if made else _fingerprint(f"{page.head} {page.tail}")))


def _page_text(page: Page, may_append: bool, text: str | None) -> str:
    if text is None:
        return f"{page.head}{marked(page.body)}\n{page.tail}"
    if not (may_append or blocks.has_block(text)):
        raise EditError("was not written by Harvest, and is in the way: rename it")
    return blocks.with_block(text, page.body)


def _prune(export: Export, key: str, earlier: Written) -> list[Change]:
    def edit(text: str | None) -> str | None:
        rest = text if text is None or key == _DOCUMENT else blocks.without_block(text)
        if export.kind == "block":
            return None if earlier.fingerprint == _MADE and not (rest or "").strip() else rest
        return None if rest is not None and _fingerprint(rest) == earlier.fingerprint else rest

    pruned = change.plan(earlier.path, edit)
    if export.kind != "vault" or pruned.after is None:
        return [pruned]
    # A page's name and folder quote its session, which may have been forgotten.
    names = (export.path / "notes" / f"{key}{f'-{number}' if number > 1 else ''}.md" for number in count(1))
    kept = next(path for path in names if not path.exists())
    return [Change(kept, None, pruned.after), Change(earlier.path, pruned.before, None)]


def _fingerprint(text: str) -> str:
    """Blind to white space, as git and editors change line ends unasked."""
    return stable_id(*text.split())
