"""The instruction files that agents load for a project, and which agent loads which."""

import codecs
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from harvest_assets.store.ids import stable_id
from harvest_assets.store.ledger import Ledger

MAX_BYTES = 1_000_000  # Of each file. Agents stop reading, or warn, long before that.
NESTED_NAMES = ("CLAUDE.md", "AGENTS.md", "GEMINI.md")
_CLAUDE_NAMES = ("CLAUDE.md", ".claude/CLAUDE.md", "CLAUDE.local.md")
_READ_AGENTS_MD = ("codex", "cursor", "opencode", "copilot", "windsurf")
_OWN_FILES = {
    "cursor": (".cursorrules", ".cursor/rules/**/*.mdc"),
    "windsurf": (".windsurfrules", ".windsurf/rules/**/*.md"),
    "copilot": (".github/copilot-instructions.md", ".github/instructions/**/*.instructions.md"),
    "gemini": ("GEMINI.md",),
}
_IMPORTING = ("claude", "gemini")
IMPORT_DEPTH = 5  # As far as Claude Code follows `@path`.
_MEMORY_LINES, _MEMORY_CHARACTERS = 200, 25_000  # How much of MEMORY.md it loads.
_IMPORT = re.compile(r"(?<!\S)@([^\s`]*[^\s`.,;:)])")
_CODE = re.compile(r"^ *(```|~~~).*?(?:^ *\1|\Z)|`[^`\n]*`", re.MULTILINE | re.DOTALL)
FRONTMATTER = re.compile(r"\A---[ \t]*\n(?:[ \t]*\n)*[\w-]+:.*?^---[ \t]*$", re.MULTILINE | re.DOTALL)
_FOR_SOME_FILES = re.compile(
    r"""^(?:paths:|alwaysApply:\s*false|trigger:(?!\s*always_on)|applyTo:(?!\s*["']?\*\*["']?\s*$))""", re.MULTILINE
)
_CHECKED = """
SELECT DISTINCT project, rules_checked FROM learnings WHERE status = 'pending' AND confidence != 'low' ORDER BY project
"""
Listed = tuple[Path, str | None]  # A file that may be there, and the agent that would load it.


@dataclass
class RuleFile:
    path: Path
    text: str  # With plain newlines.
    cut: bool  # It is over `MAX_BYTES`, and the rest was not read.
    memory: bool = False  # The agent wrote it for itself.
    loaded_by: set[str] = field(default_factory=set)  # The agents that load it at the start of every session.

    @property
    def loaded_text(self) -> str:
        return "\n".join(self.text.split("\n")[:_MEMORY_LINES])[:_MEMORY_CHARACTERS] if self.memory else self.text


def rule_files(project: str | None, nested: Iterable[Path] = ()) -> list[RuleFile]:
    """The project's own first, each once, with what they import. With no project, the user's alone.

    `nested` are files in subfolders, which agents load only when they work there.
    """
    return _with_personal(project, nested, list(_personal()), _agent_folder("claude"))


def _with_personal(
    project: str | None, nested: Iterable[Path], personal: Sequence[Listed], claude: Path
) -> list[RuleFile]:
    found: dict[Path, RuleFile] = {}
    root = Path(project) if project and Path(project).is_absolute() else None
    memory = claude / f"projects/{re.sub('[^0-9A-Za-z]', '-', str(root))}/memory" if root else None
    listed = [*(_of_project(root, claude) if root else ()), *((path, None) for path in nested), *personal]
    if memory and os.path.isdir(memory):  # noqa: PTH112 (pathlib can raise)
        listed += [(memory / "MEMORY.md", "claude"), *((path, None) for path in _matching(memory, "*.md"))]
    queue, seen = [(path, agent, 0) for path, agent in listed], set[tuple[Path, str | None]]()
    for path, agent, depth in queue:
        with suppress(OSError, RuntimeError, ValueError):  # The agent cannot read it either.
            if not (given := path.expanduser()).is_file() or ((real := given.resolve()), agent) in seen:
                continue
            seen.add((real, agent))
            file = found[real] = found.get(real) or _read(real, memory=path.parent == memory)
            head = FRONTMATTER.match(file.text)
            agent = None if head and _FOR_SOME_FILES.search(head[0]) else agent
            file.loaded_by.update([agent] if agent else [])
            if agent in _IMPORTING and depth < IMPORT_DEPTH and not file.memory:
                names = _IMPORT.findall(_CODE.sub("", file.text))
                queue += [(Path(name) if name[0] == "~" else real.parent / name, agent, depth + 1) for name in names]
    return list(found.values())


def files_to_add_to(project: str, agents: Iterable[str]) -> list[Path]:
    """Where a new rule goes, so that the project's agents load it. With no such file yet, the one to create."""
    root = Path(project).resolve()
    files = {file.path: file for file in rule_files(project)}
    claude, dotted, shared = ((root / name).resolve() for name in ("CLAUDE.md", ".claude/CLAUDE.md", "AGENTS.md"))
    if shared in files and "claude" in files[shared].loaded_by:
        return [shared]
    existing = [path for path in (claude if claude in files else dotted, shared) if path in files]
    return existing or [claude if set(agents) <= {"claude"} else shared]


def projects_to_check(ledger: Ledger) -> dict[str | None, str]:
    """The projects with a waiting lesson that has not met their rule files as they now are, and the files' state."""
    checked = ledger.execute(_CHECKED).fetchall()
    if not checked:
        return {}
    personal, claude = list(_personal()), _agent_folder("claude")  # Once, since every run asks this.
    states = {
        project: stable_id(*((file.path, file.text) for file in _with_personal(project, (), personal, claude)))
        for project in {project for project, _ in checked}
    }
    return {project: states[project] for project, state in checked if state != states[project]}


def claude_md_files(folder: Path, personal_folder: Path) -> list[Path]:
    """Claude Code's files in and above a folder, but for the user's own. Only without any does it read AGENTS.md."""
    paths = (f"{str(above).rstrip('/')}/{name}" for above in (folder, *folder.parents) for name in _CLAUDE_NAMES)
    return [path for path in map(Path, filter(os.path.isfile, paths)) if path.parent != personal_folder]


def _of_project(root: Path, claude: Path) -> Iterator[Listed]:
    yield from ((path, "claude") for path in claude_md_files(root, claude) or [root / "AGENTS.md"])
    if not os.path.isdir(root):  # noqa: PTH112 (pathlib can raise)
        return
    overridden = _matching(root, "AGENTS.override.md")
    yield from ((root / "AGENTS.md", agent) for agent in _READ_AGENTS_MD if not (agent == "codex" and overridden))
    yield from ((path, "codex") for path in overridden)
    for agent, patterns in {"claude": (".claude/rules/**/*.md",), **_OWN_FILES}.items():
        yield from ((path, agent) for pattern in patterns for path in _matching(root, pattern))


def _personal() -> Iterator[Listed]:
    claude = _agent_folder("claude")
    yield from ((path, "claude") for path in (claude / "CLAUDE.md", *_matching(claude, "rules/**/*.md")))
    yield _agent_folder("codex").parent / "AGENTS.md", "codex"
    yield _agent_folder("gemini").parent / "GEMINI.md", "gemini"


def _agent_folder(agent: str) -> Path:
    """Where its transcripts are. For Codex and Gemini, that is one below their settings."""
    from harvest_assets.sources.registry import source_named  # Hooks import this module, and need no reader.

    return source_named(agent).roots(Path.home(), os.environ)[0]


def _matching(folder: Path, pattern: str) -> list[Path]:
    try:
        return sorted(folder.glob(pattern))
    except (OSError, ValueError):
        return []


def _read(path: Path, memory: bool) -> RuleFile:
    with path.open("rb") as stream:
        content = stream.read(MAX_BYTES + 1)
    encoding = "utf-16" if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) else "utf-8-sig"
    text = re.sub(r"\r\n?", "\n", content[:MAX_BYTES].decode(encoding, "replace"))
    return RuleFile(path, text, len(content) > MAX_BYTES, memory)
