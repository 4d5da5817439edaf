"""Promoted lessons as files that agents load: rules for Claude Code and Cursor, a marked block, or a skill."""

import json
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from harvest_assets.deliver.agents import agent_folder, claude_folder
from harvest_assets.deliver.editing import blocks, change
from harvest_assets.deliver.editing.change import EditError
from harvest_assets.deliver.exports import RULES_TOKENS
from harvest_assets.deliver.exports.model import NOTICE, Export, Page, Rendering, slug
from harvest_assets.deliver.instructions import Instructions, claude_files, read_texts
from harvest_assets.deliver.lesson_text import bullet, bullets, shareable
from harvest_assets.deliver.recall import Lesson, strongest
from harvest_assets.extract.chunking import estimate_tokens
from harvest_assets.store.errors import HarvestError
from harvest_assets.store.ids import stable_id
from harvest_assets.store.ledger import Ledger
from harvest_assets.store.markdown import inert_in_a_skill
from harvest_assets.store.own_output import marked
from harvest_assets.store.projects import lessons_project

# Where each agent looks for rules and skills. With no project, these are the user's own, outside any repository.

_READ_BY = {"AGENTS.md": "codex", "CLAUDE.md": "claude", "GEMINI.md": "gemini"}


def rules_export(target: str, project: str | None, max_tokens: int) -> Export:
    """`target` is `claude`, `cursor`, `AGENTS.md`, `CLAUDE.md` or `GEMINI.md`."""
    if target == "claude":
        return Export("claude-rules", (_claude_folder(project) / "rules").resolve(), project, max_tokens)
    if target == "cursor":
        if not project:
            raise HarvestError(
                "Cursor keeps the user's rules in its settings, not in a file. MCP serves those lessons."
            )
        return Export("cursor-rules", Path(project, ".cursor", "rules").resolve(), project, max_tokens)
    folder = Path(project) if project else agent_folder(_READ_BY[target])
    if target == "CLAUDE.md" and not (folder / target).exists() and (_claude_folder(project) / target).exists():
        folder = _claude_folder(project)
    # CLAUDE.md is often a link to AGENTS.md, and then the two are one export.
    return Export("block", (folder / target).resolve(), project, max_tokens)


def export_for_agent(agent: str, project: str) -> Export:
    """The rule files that `connect` sets up."""
    target = {"claude": "claude", "cursor": "cursor", "gemini": "GEMINI.md"}.get(agent, "AGENTS.md")
    has_only_claude_md = Path(project, "CLAUDE.md").exists() and not Path(project, "AGENTS.md").exists()
    if agent in ("opencode", "copilot") and has_only_claude_md:
        target = "CLAUDE.md"  # Both read it, and a new AGENTS.md would hide it from OpenCode.
    return replace(rules_export(target, project, RULES_TOKENS), set_up_for=agent)


def skill_exports(project: str | None, max_tokens: int) -> list[Export]:
    """The skill's exports: one for Claude Code, one for all the others. They are the same where a link joins them."""
    # The user's skill would hide a project's of the same name.
    name = "project-lessons" if project else "my-lessons"
    folders = (_claude_folder(project), Path(project or Path.home(), ".agents"))
    paths = dict.fromkeys((folder / "skills").resolve() / name for folder in folders)
    return [Export("skill", path, project, max_tokens) for path in paths]


def obstacle(export: Export) -> str | None:
    """Why rules cannot go there."""
    if export.project and not Path(export.project).is_dir():
        return f"{export.project} is not a folder on this machine, so it cannot hold rules."
    if export.project and not export.path.is_relative_to(Path(export.project).resolve()):
        return (
            f"A link leads out of {export.project}, to {export.path}. A project's lessons are written only inside it."
        )
    if export.project and any(export.path.is_relative_to(own.resolve()) for own in _loaded_everywhere()):
        return f"Agents read {export.path} in every project, so it cannot hold the lessons of {export.project}."
    if export.kind == "block" and not export.path.exists() and not export.set_up_for:
        hides = " A new CLAUDE.md would hide AGENTS.md from Claude Code." if export.path.name == "CLAUDE.md" else ""
        return f"There is no {export.path}, and Harvest only adds to one that exists.{hides}"
    return None


def _loaded_everywhere() -> list[Path]:
    """A project's files are these when it is the home folder, or holds the dotfiles that they link to."""
    files = (agent_folder(agent) / name for name, agent in _READ_BY.items())
    return [claude_folder() / "rules", claude_folder() / "skills", Path.home() / ".agents" / "skills", *files]


def _claude_folder(project: str | None) -> Path:
    return Path(project, ".claude") if project else claude_folder()


Paths = tuple[str, ...]

CODEX_MAX_BYTES = 32 * 1024
_HEADING = "## Lessons from earlier sessions"
_SKILL_HEAD = """---
name: {name}
description: {whose} conventions, decisions and known fixes, learned in earlier sessions. Use it before changing code, \
choosing a tool or library, or committing, and when a command fails.
---

"""


def render(ledger: Ledger, export: Export) -> Rendering:
    if reason := obstacle(export):
        raise HarvestError(reason)
    project = export.project and lessons_project(ledger, export.project)
    promoted = strongest(ledger, project) if project or not export.project else ()
    own = [_shareable(lesson) for lesson in promoted if lesson.project == project]
    instructions = Instructions(_other_instructions(export))
    unsaid = [lesson for lesson in own if not instructions.say(lesson.text)]
    groups = _within_cap(export, unsaid)
    rendering = Rendering()
    for paths, lessons in groups.items():
        rendering.pages.append(page := _page(export, paths, lessons))
        rendering.lessons |= {lesson.learning_id: page.path for lesson in lessons}
    if said := len(own) - len(unsaid):
        rendering.remarks.append(f"Left out, as the instructions say them already: {said}.")
    if over := len(unsaid) - len(rendering.lessons):
        rendering.remarks.append(f"Left out by the cap of {export.max_tokens} tokens (--max-tokens): {over}.")
    if export.kind == "block" and export.path.name == "AGENTS.md":
        rendering.remarks += _codex_warnings(export.path, rendering.pages)
    return rendering


def _shareable(lesson: Lesson) -> Lesson:
    return replace(lesson, text=shareable(lesson.text, lesson.project)) if lesson.project else lesson


def _other_instructions(export: Export) -> Iterator[str]:
    """What people wrote, and the agent loads beside this export. In a repository, only what colleagues load too."""
    root = Path(export.project) if export.project else claude_folder()
    if export.kind == "block":
        files = [export.path]
    elif export.kind == "cursor-rules":
        files = [root / "AGENTS.md", root / ".cursorrules", *sorted(export.path.rglob("*.mdc"))]
    else:
        files = [path for path in claude_files(root) if path.is_relative_to(root) and path.name != "CLAUDE.local.md"]
    for text in read_texts(files):
        with suppress(EditError):  # Damaged markers are reported when the file is written.
            yield blocks.without_block(text)


def _within_cap(export: Export, lessons: list[Lesson]) -> dict[Paths, list[Lesson]]:
    """Strongest first. The cap covers all that is written, headings and frontmatter included."""
    groups: dict[Paths, list[Lesson]] = defaultdict(list)
    left = export.max_tokens or 0
    for lesson in lessons:
        paths = lesson.scope() if export.kind in ("claude-rules", "cursor-rules") else ()
        page = _page(export, paths, [])
        frame = "" if paths in groups else page.head + marked(page.body)
        if (cost := estimate_tokens(f"{frame}{bullet(lesson.text)}\n")) <= left:
            groups[paths].append(lesson)
            left -= cost
    return groups


def _page(export: Export, paths: Paths, lessons: list[Lesson]) -> Page:
    body = f"{NOTICE}\n{_HEADING}\n\n{bullets(lesson.text for lesson in lessons)}\n"
    name = f"harvest-{slug(paths[0])}-{stable_id(*paths, length=6)}" if paths else "harvest"
    match export.kind:
        case "claude-rules":
            listed = "".join(f"  - {json.dumps(path)}\n" for path in paths)
            return Page(name, export.path / f"{name}.md", body, f"---\npaths:\n{listed}---\n\n" if paths else "")
        case "cursor-rules":
            globs = f"globs: {','.join(paths)}".rstrip()
            head = f"---\ndescription: Lessons from earlier sessions\n{globs}\nalwaysApply: {json.dumps(not paths)}\n"
            return Page(name, export.path / f"{name}.mdc", body, f"{head}---\n\n")
        case "skill":
            head = _SKILL_HEAD.format(name=export.path.name, whose="This project's" if export.project else "The user's")
            return Page(name, export.path / "SKILL.md", inert_in_a_skill(body), head)
        case _:
            return Page(name, export.path, body)


def _codex_warnings(path: Path, pages: list[Page]) -> Iterator[str]:
    if (override := path.with_name("AGENTS.override.md")).exists():
        yield f"Codex reads {override} in place of this file, and will not see these lessons."
    with suppress(EditError):
        others = blocks.without_block(change.decode(change.read_bytes(path) or b""))
        if pages and len((others + marked(pages[0].body)).encode(errors="replace")) > CODEX_MAX_BYTES:
            yield "The file is over 32 KiB, where Codex stops reading. Shorten it, or move the block to its top."
