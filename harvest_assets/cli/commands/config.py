"""Listing and changing settings."""

import json

import click

from harvest_assets.cli.output import json_option, note, show, show_json, show_table
from harvest_assets.store.home import Home


@click.group("config", invoke_without_command=True)
@click.pass_context
def config_command(ctx: click.Context) -> None:
    """Show and change settings, which live in the store's config.toml."""
    if ctx.invoked_subcommand is None:
        ctx.invoke(list_settings, as_json=False)


@config_command.command("list")
@json_option
@click.pass_obj
def list_settings(home: Home, as_json: bool) -> None:
    """Every setting, with its value."""
    from harvest_assets.store.config_file import get_value, known_keys, unknown_keys

    values = {key: get_value(home, key) for key in known_keys()}
    if as_json:
        show_json(values)
    else:
        meanings = [field.metadata["doc"] for _, field in known_keys().values()]
        show_table(("Setting", "Value", "Meaning"), zip(values, map(_spelt, values.values()), meanings, strict=True))
    for key in unknown_keys(home):
        note(f"{home.config} sets {key}, which is not a setting.")


@config_command.command("get")
@click.argument("key")
@json_option
@click.pass_obj
def get_setting(home: Home, key: str, as_json: bool) -> None:
    """One setting's value."""
    from harvest_assets.store.config_file import get_value

    value = get_value(home, key)
    if as_json:
        show_json(value)
    else:
        show(_spelt(value))


@config_command.command("set", context_settings={"ignore_unknown_options": True})
@click.argument("key")
@click.argument("value")
@click.pass_obj
def set_setting(home: Home, key: str, value: str) -> None:
    """Change a setting. Write a list as in TOML: '["a", "b"]'."""
    from harvest_assets.store.config_file import get_value, set_value

    set_value(home, key, value)
    show(f"{key} = {_spelt(get_value(home, key))}")


@config_command.command("unset")
@click.argument("key")
@click.pass_obj
def unset_setting(home: Home, key: str) -> None:
    """Return a setting to its default."""
    from harvest_assets.store.config_file import get_value, unset_value

    unset_value(home, key)
    show(f"{key} = {_spelt(get_value(home, key))}")


@config_command.command("path")
@click.pass_obj
def settings_path(home: Home) -> None:
    """Where the file is."""
    show(home.config)


def _spelt(value: object) -> str:
    if value is None:
        return "(unset)"
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
