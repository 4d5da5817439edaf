"""From learnings to agents and people: recall, MCP, hooks, rule files, vault and digest."""
