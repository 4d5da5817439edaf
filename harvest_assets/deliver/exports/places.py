"""Where each agent looks for rules and skills. With no project, these are the user's own, outside any repository."""

from dataclasses import replace
from pathlib import Path

from harvest_assets.deliver.agents import agent_folder, claude_folder
from harvest_assets.deliver.exports import RULES_TOKENS
from harvest_assets.deliver.exports.model import Export
from harvest_assets.store.errors import HarvestError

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
    """For Claude Code, and for all the others. The two are one where a link joins them."""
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
