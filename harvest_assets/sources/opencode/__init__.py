"""OpenCode: every session in one SQLite database, in `~/.local/share/opencode/`."""

from harvest_assets.sources.opencode.source import OpenCodeSource

__all__ = ["OpenCodeSource"]
