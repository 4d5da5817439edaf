"""Codex CLI: rollouts of three generations (bare, envelope, paginated), in `~/.codex/`."""

from harvest_assets.sources.codex.source import CodexSource

__all__ = ["CodexSource"]
