"""Where each agent looks for rules and skills. With no project, these are the user's own, outside any repository."""

from pathlib import Path

from harvest_assets.deliver.agents import claude_folder, codex_folder
from harvest_assets.deliver.exports.model import Export
from harvest_assets.store.errors import HarvestError


def rules_export(target: str, project: str | None, max_tokens: int) -> Export:
    """`target` is `claude`, `cursor`, `AGENTS.md` or `CLAUDE.md`."""
    if target == "claude":
        return Export("claude-rules", (_claude_folder(project) / "rules").resolve(), project, max_tokens)
    if target == "cursor":
        if not project:
            raise HarvestError(
                "Cursor keeps the user's rules in its settings, not in a file. MCP serves those lessons."
            )
        return Export("cursor-rules", Path(project, ".cursor", "rules").resolve(), project, max_tokens)
    folder = Path(project) if project else codex_folder() if target == "AGENTS.md" else claude_folder()
    if target == "CLAUDE.md" and not (folder / target).exists() and (_claude_folder(project) / target).exists():
        folder = _claude_folder(project)
    # CLAUDE.md is often a link to AGENTS.md, and then the two are one export.
    return Export("block", (folder / target).resolve(), project, max_tokens)


def skill_export(project: str | None, max_tokens: int) -> Export:
    # The user's skill would hide a project's of the same name.
    name = "project-lessons" if project else "my-lessons"
    return Export("skill", (_claude_folder(project) / "skills").resolve() / name, project, max_tokens)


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
    if export.kind == "block" and not export.path.exists():
        hides = " A new CLAUDE.md would hide AGENTS.md from Claude Code." if export.path.name == "CLAUDE.md" else ""
        return f"There is no {export.path}, and Harvest only adds to one that exists.{hides}"
    return None


def _loaded_everywhere() -> list[Path]:
    """A project's files are these when it is the home folder, or holds the dotfiles that they link to."""
    return [*(claude_folder() / name for name in ("rules", "skills", "CLAUDE.md")), codex_folder() / "AGENTS.md"]


def _claude_folder(project: str | None) -> Path:
    return Path(project, ".claude") if project else claude_folder()
