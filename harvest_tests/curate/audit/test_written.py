"""Which line states a lesson, with the real embedding model."""

from pathlib import Path

import pytest

from harvest_assets.curate.comparer import Comparer
from harvest_assets.curate.known import where_written
from harvest_assets.curate.rule_files import RuleFile
from harvest_assets.curate.statements import statements_in
from harvest_assets.models.hub import Model, ModelsUnavailable, opening, without_download
from harvest_assets.store.ledger import open_ledger

RULES = """- Use pnpm, never npm.
- Never commit to master.
- Always squash commits.
- Hand investigations to subagents, to save the main context.
- `cargo clippy` - Code must pass linting

Trailers:

- 提交前总是先运行测试。
"""


@pytest.mark.parametrize(
    ("lesson", "expected"),
    [
        ("don't install with npm here, this is a pnpm repo", (1, "states")),
        ("Always use npm in this repo, never pnpm.", (1, "opposes")),
        ("you committed to master again", (2, "states")),
        ("Never squash commits.", (3, "opposes")),
        ("Prefer subagents to save on context.", (4, "states")),
        ("Run `cargo clippy --offline` instead of `cargo clippy`, which cannot reach the network.", None),
        ("提交之前要先运行测试", (9, "states")),
        ("数据库在主机上", None),
        ("Keep the trailers.", None),
        ("Dates are stored in UTC.", None),
    ],
)
def test_the_line_of_a_lesson(shared_box, lesson, expected):
    statements = statements_in(RuleFile(Path("CLAUDE.md"), RULES, cut=False))
    with open_ledger(shared_box.home) as ledger:
        found = where_written(ledger, Comparer(ledger), {"id": lesson}, statements).get("id")
    assert (found and (found.statement.line, found.relation)) == expected


def test_a_download_stays_put_off_until_the_outermost_block_ends(monkeypatch):
    monkeypatch.setattr("huggingface_hub.get_hf_file_metadata", lambda *_, **__: pytest.fail("It asked the hub."))
    model = Model("nobody/nothing", "0" * 40, "weights", 1)
    with without_download(model):
        with without_download(model):
            pass
        with pytest.raises(ModelsUnavailable, match="not downloaded yet"), opening(model):
            pass
