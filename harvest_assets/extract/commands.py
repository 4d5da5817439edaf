"""Reads a shell command line into steps, each split into what it runs and how that is launched. Nothing is run."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import takewhile

MAX_COMMAND_CHARS = 4000

_TOKEN = re.compile(
    r"""(?P<redirect>(?:\d|&)?(?:>>?|<<?<?)(?:&\d|[ ]*[^\s|&;]+))
      | (?P<operator>&&|\|\||[|;&\n])
      | (?P<word>(?:'[^']*+'|"(?:\\.|[^"\\])*+"|\\.|[^\s'"\\|&;<>])++)""",
    re.VERBOSE | re.DOTALL,
)
_ASSIGNMENT = re.compile(r"[A-Za-z_]\w*=")
_RUNNER = re.compile(
    r"(?:(?:uv|poetry|pipenv|pdm|hatch|pixi|rye) run(?: --(?:with|extra|group|python) \S+| --[a-z-]+)*"
    r"|(?:bundle|pnpm|npm|yarn) exec|pnpm dlx|mise (?:exec|x) --|npx(?: -y| --yes)?|bunx|uvx|xvfb-run(?: -a)?"
    r"|(?:\S*/)?(?:python[\d.]*|py) -m|uv(?= pip )|(?:ba|z)?sh(?= \S+\.sh )) "
)
_SUBCOMMAND = re.compile(r"[a-z][a-z:-]*")
_WITH_SUBCOMMANDS = frozenset({
    "git", "gh", "go", "cargo", "npm", "pnpm", "yarn", "bun", "deno", "pip", "pip3", "uv", "poetry", "docker",
    "docker-compose", "podman", "kubectl", "terraform", "make", "just", "mise", "gradle", "gradlew", "mvn", "mvnw",
    "dotnet", "ruff", "golangci-lint", "brew", "rails", "playwright",
})  # fmt: skip
_GROUPS = frozenset({"run", "compose", "pr", "issue", "mod", "tool"})


@dataclass(frozen=True, slots=True)
class Step:
    """One simple command. Words keep their quotes."""

    settings: tuple[str, ...]  # NAME=value
    runner: str  # `uv run`, `python -m`, an activated environment
    program: str
    arguments: tuple[str, ...]
    decides_status: bool  # Had it failed, the whole line would have.

    @property
    def name(self) -> str:
        return self.program.rpartition("/")[2]

    @property
    def flags(self) -> list[str]:
        return [word for word in self.arguments if word.startswith("-")]

    @property
    def operands(self) -> list[str]:
        return [word.strip("'\"") for word in self.arguments if not word.startswith("-")]

    @property
    def subcommand(self) -> list[str]:
        """The words that say what a many-purpose program does: `test` in `go test ./...`."""
        if self.name not in _WITH_SUBCOMMANDS:
            return []
        words = list(takewhile(_SUBCOMMAND.fullmatch, self.arguments[:2]))
        return words if words and words[0] in _GROUPS else words[:1]


def steps_of(command: str) -> list[Step]:
    """No steps for a command past `MAX_COMMAND_CHARS`, which is a script and not a habit."""
    heredoc = command.find("<<")
    if heredoc >= 0:
        command = command[:heredoc] + command[heredoc:].partition("\n")[0]
    if len(command) > MAX_COMMAND_CHARS:
        return []
    parts = list(_split(command.replace("\\\n", " ").strip()))
    last_mask = max((index for index, (_, operator) in enumerate(parts) if operator not in ("&&", "")), default=-1)
    steps, activation = [], ""
    for index, (words, _) in enumerate(parts):
        if words[0] in ("source", ".") and words[-1].endswith("/activate"):
            activation = f"source {words[-1]} && "
        elif step := _step(words, activation, decides_status=index > last_mask):
            steps.append(step)
    return steps


def _split(command: str) -> Iterator[tuple[list[str], str]]:
    """Each simple command's words, with the operator that follows it."""
    words: list[str] = []
    for token in _TOKEN.finditer(command):
        if token["word"]:
            words.append(token["word"])
        elif token["operator"] and words:
            yield words, token["operator"]
            words = []
    if words:
        yield words, ""


def _step(words: list[str], activation: str, decides_status: bool) -> Step | None:
    words = words[1:] if words[0] == "env" else words
    settings = tuple(takewhile(_ASSIGNMENT.match, words))
    words, runner = words[len(settings) :], activation
    while found := _RUNNER.match(" ".join([*words, ""])):
        runner += found[0]
        words = words[found[0].count(" ") :]
    if not words:
        return None
    return Step(settings, runner.strip(), words[0], tuple(words[1:]), decides_status)
