import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from harvest_assets.extract.commands import steps_of
from harvest_assets.extract.error_kinds import KINDS
from harvest_assets.extract.signatures import error_signature

COMMIT = "git add out/a.css && git commit -m \"$(cat <<'EOF'\nIt's done; rm -rf | x\nEOF\n)\" && git push"
IGNORED = "The following paths are ignored by one of your .gitignore files:\nout\nhint: Use -f"


@pytest.mark.parametrize(
    ("command", "output", "kind", "subject"),
    [
        ("npm run build", "sh: 1: tsc: not found", "missing-command", "tsc"),
        ("tsc", "'tsc' is not recognized as an internal or external command", "missing-command", "tsc"),
        ("go build", 'exec: "gcc": executable file not found in $PATH', "missing-command", "gcc"),
        ("node a.js", "Error: Cannot find module '@scope/pkg'", "missing-module", "@scope/pkg"),
        ("pytest", "E   ModuleNotFoundError: No module named 'shop.cart'", "import-error", "shop"),
        ("gh pr diff 1 --stat", "unknown flag: --stat", "unknown-option", "gh pr diff --stat"),
        ("sed -n 1p a | cat -A", "cat: illegal option -- A", "unknown-option", "cat -A"),
        ("wrap npm run test", "error: unrecognized subcommand 'npm'", "unknown-option", "wrap npm"),
        ("npm run lint", 'npm error Missing script: "lint"', "missing-script", "lint"),
        ("git push", "git@forge.test: Permission denied (publickey).", "authentication", "git"),
        ("go list", "open /u/Caches/go-build/6f/6f1-a: operation not permitted", "permission", "Caches/go-build"),
        ("go test", "--- FAIL: TestA\npanic: listen tcp :0: bind: operation not permitted", "no-ports", ""),
        ("npm ci", "getaddrinfo ENOTFOUND registry", "no-network", ""),
        ("npm test", "Error: connect ECONNREFUSED 127.0.0.1:5432\n1 failed", "no-service", "5432"),
        ("make run", "Error: DATABASE_URL is not set", "missing-variable", "DATABASE_URL"),
        ("make", "Command timed out after 2m 0s", "timeout", "make"),
        ("cd site && make", "bash: line 1: cd: site: No such file or directory", "wrong-folder", ""),
        ("rg x *.go", "zsh:1: no matches found: *.go", "unmatched-glob", ""),
        ("cd a && rm b && git pull", "Hook PreToolUse:Bash denied this tool", "blocked", "rm"),
        (COMMIT, "Permission for this action was denied. Reason: Pushing to main", "blocked", "git push"),
        ("./demo; rm -r $T", "error: too many arguments", "failure", "demo: error: too many arguments"),
        ("ruff format --check", "Would reformat: a.py", "unformatted", ""),
        ("make lint", "a.go:6:3: result is not checked (errcheck)\n1 issues:", "lint-rule", "errcheck"),
        ("npx eslint .", "  3:7  error  'a' is never used  no-unused-vars\n✖ 1 problem", "lint-rule", "no-unused-vars"),
        (COMMIT, IGNORED, "ignored-path", "out"),
        (COMMIT, "2 fail\nhusky - pre-commit script failed (code 1)", "commit-hook", ""),
        (COMMIT, "fatal: no '/r/a.lock': File exists.", "failure", "git: fatal: no …: File exists."),
        ("go test", "fork/exec /t/a.exe: exec format error\nFAIL", "failure", "go: … … exec format error"),
        (None, "<tool_use_error>String to replace not found in file.\nString: a", "edit-mismatch", ""),
        (None, "<tool_use_error>Unknown skill: ship</tool_use_error>", "failure", "Unknown skill: ship"),
    ],
)  # fmt: skip
def test_what_a_failure_shows(command, output, kind, subject):
    found = error_signature(command, f"Exit code 1\n{output}", failed=True)
    assert (found.kind, found.subject) == (kind, subject)
    assert found.line and found.line in output
    if any(each.name == kind and each.in_reports for each in KINDS):
        assert error_signature(f"{command} | cat", output, failed=False).key == found.key


@pytest.mark.parametrize("mask", [" 2>&1 | tail -5", ' || echo "failed"', "; echo done"])
def test_a_hidden_failure_has_the_signature_of_an_open_one(mask):
    for output in ("error: unrecognized subcommand 'npm'", "zsh:1: command not found: wrap"):
        hidden = error_signature(f"wrap npm run build{mask}", output, failed=False)
        assert hidden.key == error_signature("wrap npm run build", f"Exit code 2\n{output}", failed=True).key


@pytest.mark.parametrize(
    ("command", "output", "failed"),
    [
        ("pytest", "E   assert 'HTTP 401' == 'permission denied'\n1 failed", True),
        ("go test ./...", "--- FAIL: TestA\n    a_test.go:5: open x: permission denied\nFAIL", True),
        ("go build ./...", "a.go:3:2: undefined: errors", True),
        ("npx tsc", "a.ts(1,2): error TS2304: Cannot find name 'b'.", True),
        ("uv run pyright", "  /a/b.py:18:6 - error: Unnecessary call", True),
        ("cargo test", "test a ... FAILED", True),
        (None, "--- FAIL: TestA (0.07s)", True),
        ("rg needle", "", True),
        ("ls attic", "ls: cannot access 'attic': No such file or directory", True),
        ('which jq || echo "not found"', "jq not found\nnot found", False),
        ("git merge main", "CONFLICT (content): in a.py\nAutomatic merge failed; fix conflicts", True),
        ("python - <<EOF\nx\nEOF", "NameError: name 'x' is not defined", True),
        ("cat build.log | tail", "error: linker failed\nnpm error EACCES: permission denied", False),
        ("grep -rn denied . | head", 'a.go:3:\treturn "permission denied"', False),
        ("npm test | tail", "error: the queue is full\n9 pass", False),
        ("make", "warning: command not found: x", False),
        (None, "error: in a file that was read", False),
    ],
)
def test_ordinary_work_has_no_signature(command, output, failed):
    assert error_signature(command, output, failed) is None


def test_a_here_document_is_data_and_what_follows_it_is_a_command():
    assert [step.action for step in steps_of(COMMIT)] == ["git add", "git commit", "git push"]


@given(number=st.integers(0, 10**12), name=st.text("abcxyz_-.0189", min_size=1, max_size=12))
def test_a_signature_ignores_paths_numbers_and_quoted_names(number, name):
    line = f"error: can't lock /tmp/{name}/{number}.lock after {number} tries (commit {number:x}1) as '{name} x'"
    assert error_signature("./sync", line, True).subject == "sync: error: can't lock … after … tries (commit …) as …"


PIECES = ["error: ", IGNORED, "No such file", "command not found: a", "\n", "\r", "\x1b[31m", "'", '"', "/", " ", "|"]


@given(
    st.none() | st.text("ag -='\"\\|&;<>\n$`#(", max_size=20),
    st.lists(st.sampled_from(PIECES) | st.text(max_size=5), max_size=10).map("".join),
    st.booleans(),
)
def test_the_line_is_always_a_substring_of_the_output(command, output, failed):
    found = error_signature(command, output, failed)
    assert not found or (found.line in output and (found.line or found.kind == "silent-failure"))


def test_hooks_can_import_it_without_heavy_libraries():
    code = "import sys, harvest_assets.extract.signatures; print({'polars', 'duckdb', 'numpy'} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout == "set()\n"
