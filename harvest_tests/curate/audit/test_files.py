"""Reading instruction files, telling what is gone, and editing them. None of it needs a model."""

import codecs
from datetime import UTC, datetime
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from harvest_assets.curate.audit.outdated import asked_for, gone_findings
from harvest_assets.curate.checkout import Checkout, LineDates
from harvest_assets.curate.rule_files import MAX_BYTES, RuleFile, files_to_add_to, rule_files
from harvest_assets.curate.statements import statements_in
from harvest_assets.deliver.sweep import with_replacements
from harvest_assets.store.errors import HarvestError
from harvest_assets.store.own_output import marked
from harvest_tests.support.repository import commit

words = st.lists(st.text("abcé", min_size=1, max_size=5), min_size=1, max_size=4)
items = st.lists(st.tuples(st.sampled_from(["- ", "* ", "1. ", "- [x] ", "> - "]), words), min_size=1, max_size=5)


def statements(text):
    return statements_in(RuleFile(Path("CLAUDE.md"), text, cut=False))


def as_list(items):
    return "# Rules\n```js\n- code\n```\n" + "".join(mark + "\n    ".join(item) + "\n" for mark, item in items)


@given(items)
def test_a_list_item_is_one_statement_however_it_is_wrapped(items):
    _, *found = statements(as_list(items))
    assert [statement.text for statement in found] == [" ".join(item) for _, item in items]
    assert found[0].line == 5


@given(items, st.data(), st.sampled_from(["\n", "\r\n"]))
def test_an_edit_changes_its_statement_and_no_other_byte(items, data, newline):
    chosen = data.draw(st.integers(0, len(items) - 1))
    statement = statements(as_list(items))[1 + chosen]
    before, after = items[:chosen], items[chosen + 1 :]
    for words, expected in (("new\nwords", [(items[chosen][0], ["new words"])]), ("", [])):
        edited = with_replacements(as_list(items).replace("\n", newline), {statement: words})
        assert edited == as_list([*before, *expected, *after]).replace("\n", newline)


@given(st.text("-#`>|<!*: \n\ta.1", max_size=60))
def test_any_text_is_read_with_true_line_numbers(text):
    for statement in statements(text):
        assert statement.lines == tuple(text.split("\n")[statement.line - 1 :][: len(statement.lines)])


def test_a_line_that_moved_since_the_audit_is_not_edited():
    [statement] = statements("- Old words.\n")
    with pytest.raises(HarvestError, match="has changed since"):
        with_replacements("- A new line.\n- Old words.\n", {statement: ""})


def test_harvests_own_block_comments_and_frontmatter_are_not_the_users_words():
    text = f"---\ntitle: x\n---\n- Mine.\n\n{marked('- Exported.')}\n\n<!-- Hidden. -->\n<rule>\nTagged.\n</rule>\n"
    found = [(statement.text, statement.exported) for statement in statements(text)]
    assert found == [("Mine.", False), ("Exported.", True), ("Tagged.", False)]


@pytest.mark.parametrize(
    "saved",
    [
        codecs.BOM_UTF8 + "# A\r\n\r\n- Café first.\r\n".encode(),
        "# A\r\n\r\n- Café first.".encode("utf-16"),
        "# A\r\r- Café first.\r".encode(),
    ],
)
def test_a_file_reads_the_same_however_it_was_saved(box, saved):
    [file] = rule_files(str(box.put("shop/CLAUDE.md", saved).parent))
    assert [(found.line, found.text) for found in statements_in(file)] == [(1, "A"), (3, "Café first.")]


def test_each_file_is_found_once_with_the_agents_that_load_it(box):
    project = box.put("shop/CLAUDE.md", "See @docs/style.md, and `@docs/unread.md`.\n").parent
    memory = f".claude/projects/{''.join(c if c.isalnum() else '-' for c in str(project))}/memory"
    loaded = {
        "shop/docs/style.md": ("@../CLAUDE.md @gone.md", {"claude"}),
        "shop/AGENTS.md": ("x", {"codex", "cursor", "opencode", "copilot", "windsurf"}),
        "shop/.claude/rules/all/a.md": ("x", {"claude"}),
        "shop/.claude/rules/some.md": ("---\npaths:\n  - src/**\n---\nx", set()),
        "shop/.cursor/rules/a.mdc": ("---\nalwaysApply: true\n---\nx", {"cursor"}),
        ".claude/CLAUDE.md": ("x" * (MAX_BYTES + 1), {"claude"}),
        ".codex/AGENTS.md": ("x", {"codex"}),
        f"{memory}/MEMORY.md": ("x\n" * 300, {"claude"}),
        f"{memory}/topic.md": ("x", set()),
    }
    for name, (text, _) in {**loaded, "shop/docs/unread.md": ("x", None)}.items():
        box.put(name, text)
    files = {str(file.path.relative_to(box.user_home)): file for file in rule_files(str(project))}
    expected = {name: agents for name, (_, agents) in loaded.items()} | {"shop/CLAUDE.md": {"claude"}}
    assert {name: file.loaded_by for name, file in files.items()} == expected
    assert files[f"{memory}/MEMORY.md"].loaded_text.count("x") == 200
    assert [name for name, file in files.items() if file.cut] == [".claude/CLAUDE.md"]


@pytest.mark.parametrize(
    ("files", "agents", "targets"),
    [
        ({}, ["claude"], ["CLAUDE.md"]),
        ({}, ["codex"], ["AGENTS.md"]),
        ({"AGENTS.md": "x"}, ["claude"], ["AGENTS.md"]),  # A new CLAUDE.md would hide it.
        ({"AGENTS.md": "x", "CLAUDE.md": "@AGENTS.md"}, ["claude"], ["AGENTS.md"]),
        ({"AGENTS.md": "x", ".claude/CLAUDE.md": "x"}, ["claude"], [".claude/CLAUDE.md", "AGENTS.md"]),
    ],
)
def test_a_new_rule_goes_where_the_agents_read(box, files, agents, targets):
    project = box.put("shop/README.md", "").parent
    for name, text in files.items():
        box.put(f"shop/{name}", text)
    assert files_to_add_to(str(project), agents) == [project / name for name in targets]


def test_a_line_is_dated_by_its_commit_or_else_by_its_file(box):
    january, march = datetime(2026, 1, 5, tzinfo=UTC), datetime(2026, 3, 5, tzinfo=UTC)
    path = box.put("shop/CLAUDE.md", "- First.\n")
    commit(path.parent, january)
    commit(box.put("shop/CLAUDE.md", "- Second.\n- First.\n").parent, march)
    box.put("shop/CLAUDE.md", "- Second.\n- First.\n- Not committed.\n")
    dates = [LineDates().of(found) for found in statements_in(rule_files(str(path.parent))[0])]
    assert dates == [march, january, datetime.fromtimestamp(path.stat().st_mtime, UTC)]


GONE = {
    "Deploy with `./tools/deploy.sh prod`. Then tell the team.": "Then tell the team.",
    "Helpers are in `lib/util.py`.": "Helpers are in `lib/helpers.py`.",
    "Read `NOTES.txt` first.": "",
    "See [the guide](docs/guide.md#start).": "",
    "Check types with `npm run typecheck`.": "",
    "Then `make proto`.": "",
}
STILL_THERE = [
    "Start in `app/main.py:12`, or `main.py`, under `src/app/`.",
    "Branch from `origin/main`, answer in `application/json`, and import `github.com/a/b.go`.",
    "Tests are named `tests/test_<name>.py` or `tests/*.py`, as `tests/test_foo.py` is.",
    "The bundle is `dist/app.js`, and your settings are `local/settings.py` and `~/.shop/rc.sh`.",
    "Run one test with `pytest tests/test_orders.py`. Digests go to `digests/DATE.md`.",
    "Never bring back `scripts/legacy.sh`.",
    "Name it after its table, e.g. `db/orders.sql`.",
    "Run `npm run build:web`, `make test-unit` and `just fmt`.",
]


def test_only_what_is_really_gone_is_outdated(box):
    there = {
        "src/app/main.py": "",
        "lib/util.py": "def helper(): ...\n",
        "NOTES.txt": "Notes.",
        ".gitignore": "local/\n",
        "web/package.json": '{"scripts": {"build:web": "vite"}}',
        "Makefile": "test-%:\n\tpytest\n",
    } | {f"src/part{n}.py": str(n) for n in range(9)}
    for name, text in there.items():
        box.put(f"shop/{name}", text)
    project = box.user_home / "shop"
    commit(project)
    (project / "NOTES.txt").unlink()
    (project / "lib/util.py").rename(project / "lib/helpers.py")
    commit(project)
    lines = [*GONE, *STILL_THERE, *(f"See `part{n}.py`." for n in range(9))]
    findings, remarks = gone_findings(Checkout(project), statements("".join(f"- {line}\n" for line in lines)))
    assert ({finding.text: finding.proposal for finding in findings}, remarks) == (GONE, [])


def test_a_checkout_that_lacks_most_files_proves_nothing(box):
    text = "".join(f"- See `src/part{n}.py`.\n" for n in range(6))
    findings, [remark] = gone_findings(Checkout(box.put("shop/CLAUDE.md", text).parent), statements(text))
    assert findings == [] and "6 of the 6" in remark


@pytest.mark.parametrize(
    ("text", "commands"),
    [
        ("`docker` is not installed here.", []),
        ("`python` does not exist; use `python3`.", ["python3"]),
        ("Never run `npm`, `yarn` or `npx`.", []),
        ("Never run `npm`, `yarn`, or `npx`.", []),
        ("Never run these:\n\n- `make clean`", []),
        ("Don't use `pip`, use `uv`.", ["uv"]),
        ("Use `pnpm`, not `npm`.", ["pnpm"]),
        ("```sh\nmake fmt && make test  # Both.\n```", ["make fmt", "make test"]),
    ],
)
def test_a_warning_does_not_ask_for_its_command(text, commands):
    assert [command for statement in statements(text) for command in asked_for(statement)] == commands
