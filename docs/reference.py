"""Renders the generated pages from the declarations. To refresh them: uv run cog -r -I docs docs/*.md"""

import json
from collections.abc import Iterator

import click

from harvest_assets.cli import main
from harvest_assets.store.config_file import known_keys
from harvest_assets.store.tables import published_tables


def commands(context: click.Context | None = None) -> Iterator[str]:
    context = context or click.Context(main, info_name="harvest", terminal_width=110)
    help_text = context.get_help().replace("\n  -h, --help", "\n  --help")
    lines = [line for line in help_text.splitlines() if not line.startswith("  --help")]
    shown = "\n".join(lines).replace("Options:\n\n", "").removesuffix("\nOptions:").strip()
    yield f"## {context.command_path}\n\n```\n{shown}\n```\n"
    if isinstance(group := context.command, click.Group):
        for name in group.list_commands(context):
            if (command := group.get_command(context, name)) and not command.hidden:
                yield from commands(click.Context(command, context, name))


def settings() -> Iterator[str]:
    yield "| Setting | Default | Meaning |\n| --- | --- | --- |"
    for key, (section, field) in known_keys().items():
        value = getattr(section(), field.name)
        default = "unset" if value is None else f"`{json.dumps(value)}`"
        yield f"| `{key}` | {default} | {field.metadata['doc']} |"


def tables() -> Iterator[str]:
    for published in sorted(published_tables(), key=lambda published: published.table.name):
        yield published.table.markdown()
