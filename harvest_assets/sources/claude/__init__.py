"""Claude Code: one JSON line per block, in `~/.claude/projects/<slug>/`."""

from harvest_assets.sources.claude.source import ClaudeSource

__all__ = ["ClaudeSource"]
