"""What an agent's instruction files already say, so that Harvest does not say it again."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from harvest_assets.curate.rule_files import IMPORT_DEPTH, claude_md_files
from harvest_assets.curate.similarity.wording import Wording, read_wording
from harvest_assets.deliver.agents import agent_folder, claude_folder
from harvest_assets.deliver.editing.change import EditError, decode

MAX_BYTES = 200_000  # Of each file. Agents stop reading, or warn, long before that.
_CODEX_BYTES = 32 * 1024  # By default it silently cuts a project's files there, counted from the root down.
_IMPORT = re.compile(r"(?<!\S)@([^\s`]+)")
_STATEMENT_START = re.compile(r"\n[ \t]*(?:\r?\n|[-*+>#|]+ |\d+[.)] )")
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+|\n")
_ORDER = re.compile(r"\b(?:before|after)\b")
_DECORATION = re.compile(r"[*`\\]")


class Instructions:
    def __init__(self, texts: Iterable[str]) -> None:
        self._statements = [
            statement
            for text in texts
            for paragraph in _STATEMENT_START.split(_DECORATION.sub("", text))
            for statement in {" ".join(paragraph.split()), *_SENTENCE_END.split(paragraph)}
        ]
        self._by_start: dict[str, set[int]] = defaultdict(set)
        for number, statement in enumerate(self._statements):
            for start in _starts(statement):
                self._by_start[start].add(number)

    def say(self, lesson: str) -> bool:
        """One statement has all the lesson's terms, and takes the same side on each. In doubt, it is not said."""
        wanted = read_wording(_DECORATION.sub("", lesson))
        starts = {start for term in wanted.terms if not term.isdigit() for start in _starts(term)}
        near = set.intersection(*(self._by_start[start] for start in starts)) if starts else set()
        return any(_covers(read_wording(self._statements[number]), wanted) for number in near)


def texts_of(agent: str, cwd: Path) -> Iterator[str]:
    """What the agent loads for a session in this folder. Codex and OpenCode follow no `@path`."""
    files = _files_of(agent, cwd)
    if agent != "codex":
        yield from read_texts(files, imports=agent != "opencode")
        return
    personal, *nearest_first = files
    yield from read_texts([personal], imports=False)
    left = _CODEX_BYTES
    for text in read_texts(reversed(nearest_first), imports=False):
        kept = text.encode("utf-8", "replace")[:left]
        left -= len(kept)
        yield kept.decode("utf-8", "ignore")


def _files_of(agent: str, cwd: Path) -> list[Path]:
    if agent == "claude":
        return claude_files(cwd)
    above = [cwd, *cwd.parents]
    # The others look no higher than the repository.
    folders = above[: next((depth for depth, folder in enumerate(above) if (folder / ".git").exists()), 0) + 1]
    own = agent_folder(agent)
    if agent == "gemini":
        return [folder / "GEMINI.md" for folder in (own, *folders)]
    if agent == "copilot":
        names = ("AGENTS.md", "CLAUDE.md", "GEMINI.md", ".github/copilot-instructions.md")
        return [own / "copilot-instructions.md", *(folder / name for folder in folders for name in names)]
    first, second = ("AGENTS.override.md", "AGENTS.md") if agent == "codex" else ("AGENTS.md", "CLAUDE.md")
    return [folder / (first if (folder / first).is_file() else second) for folder in (own, *folders)]


def claude_files(cwd: Path) -> list[Path]:
    """What Claude Code loads for a session in this folder."""
    folders = [cwd, *cwd.parents]
    own = claude_md_files(cwd, claude_folder())
    rules = [claude_folder() / "rules", *(folder / ".claude" / "rules" for folder in folders)]
    files = [claude_folder() / "CLAUDE.md", *(own or (folder / "AGENTS.md" for folder in folders))]
    return files + [path for folder in rules for path in sorted(folder.rglob("*.md"))]


def read_texts(files: Iterable[Path], imports: bool = True) -> Iterator[str]:
    """The files' texts, with the files that they import. One that cannot be read says nothing."""
    seen, queue = set[Path](), [(path, 0) for path in files]
    for path, depth in queue:
        with suppress(OSError, RuntimeError, EditError, ValueError):
            if (real := path.expanduser().resolve()) in seen or not real.is_file():
                continue
            seen.add(real)
            with real.open("rb") as stream:
                text = decode(stream.read(MAX_BYTES))
            if imports and depth < IMPORT_DEPTH:
                names = _IMPORT.findall(text)
                queue += [(Path(name) if name[0] == "~" else real.parent / name, depth + 1) for name in names]
            yield text


def _starts(text: str) -> set[str]:
    """A cheap first sieve: a word and its stem start alike."""
    return {word[:2] for word in re.findall(r"\w+", text.casefold())}


def _covers(statement: Wording, lesson: Wording) -> bool:
    terms = set(lesson.terms)
    if not terms <= set(statement.terms) or lesson.rejected != statement.rejected & terms:
        return False
    # "Lint before testing" and "test before linting" have the same terms.
    stated_order = [term for term in dict.fromkeys(statement.terms) if term in terms]
    return not _ORDER.search(lesson.text.casefold()) or stated_order == list(dict.fromkeys(lesson.terms))
