"""Reads a shell command line into steps, each split into what it runs and how that is launched. Nothing is run."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from itertools import dropwhile, takewhile
from typing import NamedTuple

MAX_COMMAND_CHARS = 4000
_RUNNER_WORDS = 24

_TOKEN = re.compile(
    r"""(?P<comment>(?<!\S)\#[^\n]*)
      | (?P<redirect>(?:\d|&)?(?:>>?|<<?<?)(?:&\d|[ ]*[^\s|&;]+))
      | (?P<operator>&&|\|\||[|;&\n])
      | (?P<word>(?:'[^']*+'|"(?:\\.|[^"\\])*+"|\\.|[^\s'"\\|&;<>])++)""",
    re.VERBOSE | re.DOTALL,
)
_ASSIGNMENT = re.compile(r"[A-Za-z_]\w*=")
_RUNNER = re.compile(
    r"(?:(?:uv|poetry|pipenv|pdm|hatch|pixi|rye) run(?: --(?:with|extra|group|python) \S+| --[a-z-]+)*"
    r"|(?:bundle|pnpm|npm|yarn) exec|pnpm dlx|mise (?:exec|x) --|npx(?: -y| --yes)?|bunx|uvx|xvfb-run(?: -a)?"
    r"|g?timeout \d+[smh]?"
    r"|(?:\S*/)?(?:python[\d.]*|py) -m|uv(?= pip )|(?:ba|z)?sh(?= \S+\.sh )) "
)
_SUBCOMMAND = re.compile(r"[a-z][a-z:-]*")
_WITH_SUBCOMMANDS = frozenset({
    "git", "gh", "go", "cargo", "npm", "pnpm", "yarn", "bun", "deno", "pip", "pip3", "uv", "poetry", "docker",
    "docker-compose", "podman", "kubectl", "terraform", "make", "just", "mise", "gradle", "gradlew", "mvn", "mvnw",
    "dotnet", "ruff", "golangci-lint", "brew", "rails", "playwright",
})  # fmt: skip
_GROUPS = frozenset({"run", "compose", "pr", "issue", "mod", "tool"})
_HERE_DOCUMENT = re.compile(r"""(?<!<)<<-?[ ]*\\?['"]?([A-Za-z_]\w*)""")
_KEYWORDS = frozenset({"env", "time", "do", "then", "else", "if", "!", "{", "("})
_SCAFFOLDING = frozenset({
    "cd", "pushd", "popd", "Set-Location", "echo", "printf", "export", "unset", "set", "source", ".", "sleep", "true",
    "pwd", "for", "while", "until", "done", "fi", "}", ")", "exit", "wait",
})  # fmt: skip
# These answer a question with their exit status.
_PROBES = re.compile(
    r"(?:[ef]?grep|rg|ag|find|fd|which|command|type|test|\[\[?|diff|cmp|pgrep|lsof|ls|stat|gh pr checks"
    r"|git (?:grep|diff|rev-parse|cat-file|show-ref|merge-base|check-ignore|config))"
)
_VIEWERS = re.compile(
    r"cat|head|tail|sed|awk|nl|wc|sort|uniq|cut|tr|tee|less|tree|file|strings|xxd|od|jq|xargs|ps|journalctl"
    r"|(?:Get|Select|Format|Where|Sort|Out|Measure)-\w+"
    r"|git (?:log|show|status|blame)|gh (?:run|pr|issue) (?:view|diff|list)|.* logs"
)
_FILE_TOOLS = re.compile(
    r"rm|rmdir|mv|cp|mkdir|touch|chmod|ln|kill|pkill|python[\d.]*|node|ruby|(?:ba|z)?sh|pytest|mypy"
)
_ONLY_ASKS = frozenset({"--version", "--help", "--dry-run", "--collect-only"})


@dataclass(frozen=True)
class Step:
    """One simple command. Words keep their quotes."""

    settings: tuple[str, ...]  # NAME=value
    runner: str  # `uv run`, `python -m`, an activated environment
    program: str
    arguments: tuple[str, ...]
    decides_status: bool  # Had it failed, the whole line would have.
    excused: bool = False  # The line expects it to fail: `||` follows, or its errors are thrown away.

    @cached_property
    def name(self) -> str:
        return self.program.rpartition("/")[2]

    @property
    def flags(self) -> list[str]:
        return [word for word in self.arguments if word.startswith("-")]

    @cached_property
    def operands(self) -> list[str]:
        return [word.strip("'\"") for word in self.arguments if not word.startswith("-")]

    @property
    def subcommand(self) -> list[str]:
        """The words that say what a many-purpose program does: `test` in `go test ./...`."""
        if self.name not in _WITH_SUBCOMMANDS:
            return []
        words = list(takewhile(_SUBCOMMAND.fullmatch, self.arguments[:2]))
        return words if words and words[0] in _GROUPS else words[:1]

    @cached_property
    def action(self) -> str:
        """What it does, without launch and operands: `go test`, `gh pr diff`, `rm`."""
        words = self.arguments
        while self.name == "git" and words[:1] in (("-C",), ("-c",)):
            words = words[2:]
        if self.name in _WITH_SUBCOMMANDS:
            return " ".join([self.name, *replace(self, arguments=words).subcommand])
        takes_files = self.name in _SCAFFOLDING or any(
            known.fullmatch(self.name) for known in (_PROBES, _VIEWERS, _FILE_TOOLS)
        )
        return " ".join([self.name, *(() if takes_files else filter(_SUBCOMMAND.fullmatch, words[:1]))])

    @property
    def is_scaffolding(self) -> bool:
        return self.name in _SCAFFOLDING

    @cached_property
    def is_probe(self) -> bool:
        """Whether the step only asks if something is there, and does no job."""
        return bool(_PROBES.fullmatch(self.action) or _ONLY_ASKS.intersection(self.arguments))

    @cached_property
    def only_looks(self) -> bool:
        """Whether the step changes nothing. What such a step prints may be any text at all."""
        edits = self.name == "sed" and any(flag.startswith("-i") for flag in self.flags)
        return not edits and (self.is_scaffolding or self.is_probe or bool(_VIEWERS.fullmatch(self.action)))

    @property
    def launch(self) -> str:
        """The words before its arguments."""
        activation, joint, runner = self.runner.rpartition("&&")
        return " ".join(filter(None, [activation + joint, *self.settings, runner.strip(), self.program]))

    @cached_property
    def text(self) -> str:
        return " ".join([self.launch, *self.arguments])


@lru_cache(1024)  # Several readers ask about each command.
def steps_of(command: str) -> Sequence[Step]:
    """No steps for a command past `MAX_COMMAND_CHARS`, which is a script and not a habit."""
    command = _without_here_documents(command)
    if len(command) > MAX_COMMAND_CHARS:
        return []
    parts = list(_split(command.replace("\\\n", " ").strip()))
    last_mask = max((index for index, part in enumerate(parts) if part.operator not in ("&&", "")), default=-1)
    steps, activation = [], ""
    for index, (words, _, silenced) in enumerate(parts):
        after_pipeline = next((part.operator for part in parts[index:] if part.operator not in ("|", "&&")), "")
        if words[0] in ("source", ".") and words[-1].endswith("/activate"):
            activation = f"source {words[-1]} && "
        elif step := _step(words, activation, index > last_mask, silenced or after_pipeline == "||"):
            steps.append(step)
    return steps


def _without_here_documents(command: str) -> str:
    """Their lines are data. What follows one is a command again, and may close the quotes of `"$(cat <<EOF`."""
    if "<<" not in command:
        return command
    kept, end = [], None
    for line in command.split("\n"):
        if end is None:
            kept.append(line)
            end = found[1] if (found := _HERE_DOCUMENT.search(line)) else None
        elif line.strip() == end:
            end = None
    return "\n".join(kept)


class _Part(NamedTuple):
    words: list[str]
    operator: str  # The one that follows it.
    silenced: bool


def _split(command: str) -> Iterator[_Part]:
    words: list[str] = []
    silenced = False
    for token in _TOKEN.finditer(command):
        if token["word"]:
            words.append(token["word"])
        elif token["redirect"]:
            silenced |= token["redirect"].replace(" ", "") in ("2>/dev/null", "&>/dev/null")
        elif token["operator"] and words:
            yield _Part(words, token["operator"], silenced)
            words, silenced = [], False
    if words:
        yield _Part(words, "", silenced)


def _step(words: list[str], activation: str, decides_status: bool, excused: bool) -> Step | None:
    words = list(dropwhile(_KEYWORDS.__contains__, words))
    settings = tuple(takewhile(_ASSIGNMENT.match, words))
    words, runner = words[len(settings) :], activation
    while length := _runner_length(words):
        runner += " ".join([*words[:length], ""])
        words = words[length:]
    if not words:
        return None
    return Step(settings, runner.strip(), words[0], tuple(words[1:]), decides_status, excused)


def _runner_length(words: list[str]) -> int:
    """How many of the first words only launch the rest."""
    if found := _RUNNER.match(" ".join([*words[:_RUNNER_WORDS], ""])):
        return found[0].count(" ")
    # Wrappers are too many to list: an unknown word before `git status` or `bun run` is one.
    if len(words) < 3 or words[1] not in _WITH_SUBCOMMANDS or words[0] in _WITH_SUBCOMMANDS:
        return 0
    first = Step((), "", words[0], (), decides_status=False)
    return int(bool(_SUBCOMMAND.fullmatch(words[2])) and not first.only_looks and not _FILE_TOOLS.fullmatch(first.name))
