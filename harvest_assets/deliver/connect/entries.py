"""Harvest's entries in a settings text. `created` notes the containers made for them, which go when they do."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Protocol

from harvest_assets.deliver.connect import launcher
from harvest_assets.deliver.editing import json_text, toml_text
from harvest_assets.deliver.editing.change import EditError
from harvest_assets.deliver.hooks import GUARD, HOOKS
from harvest_assets.store.home import Home

SERVER_NAME = "harvest"
_HOOK_SECONDS = 5
_EMPTY_DOCUMENT = "{}\n"


class Entry(Protocol):
    def add(self, text: str, created: set[str]) -> str: ...
    def remove(self, text: str, created: set[str]) -> str: ...


@dataclass(frozen=True)
class TomlServer:
    server: dict[str, Any]

    def add(self, text: str, created: set[str]) -> str:
        if _is_current(_at(toml_text.parse(text), "mcp_servers", SERVER_NAME), self.server):
            return text
        return toml_text.add_table(self.remove(text, created), "mcp_servers", SERVER_NAME, self.server)

    def remove(self, text: str, created: set[str]) -> str:
        ours = launcher.is_our_server(_at(toml_text.parse(text), "mcp_servers", SERVER_NAME))
        return toml_text.remove_table(text, "mcp_servers", SERVER_NAME) if ours else text


@dataclass(frozen=True)
class JsonServer:
    server: dict[str, Any]

    def add(self, text: str, created: set[str]) -> str:
        if _is_current(_at(_document(text), "mcpServers", SERVER_NAME), self.server):
            return text
        text = _with_container(self._without_server(text), ["mcpServers"], {}, created)
        return json_text.insert(text, ["mcpServers"], SERVER_NAME, {"type": "stdio"} | self.server)

    def remove(self, text: str, created: set[str]) -> str:
        return _without_containers(self._without_server(text), created)

    @staticmethod
    def _without_server(text: str) -> str:
        ours = launcher.is_our_server(_at(_document(text), "mcpServers", SERVER_NAME))
        return json_text.remove(text, ["mcpServers", SERVER_NAME]) if ours else text


@dataclass(frozen=True)
class ClaudeHooks:
    home: Home
    with_guard: bool

    def add(self, text: str, created: set[str]) -> str:
        for hook in HOOKS:
            command = launcher.hook_command(self.home, hook.name)
            present = [handler["command"] for _, handler in _our_handlers(text, hook.name)]
            if present == [command] or (hook is GUARD and not (present or self.with_guard)):
                continue
            text = _with_container(_without_handlers(text, hook.name), ["hooks", hook.event], [], created)
            group = {"matcher": hook.matcher} if hook.matcher else {}
            handlers = [{"type": "command", "command": command, "timeout": _HOOK_SECONDS}]
            text = json_text.insert(text, ["hooks", hook.event], None, group | {"hooks": handlers})
        return text

    def remove(self, text: str, created: set[str]) -> str:
        return _without_containers(_without_handlers(text), created)


def _is_current(found: Any, server: dict[str, Any]) -> bool:
    """Keys and variables that the user added to our entry do not make it stale."""
    if found is None:
        return False
    if not launcher.is_our_server(found):
        raise EditError(f"already has an MCP server named {SERVER_NAME}, which Harvest did not add. Rename that one")
    places = (["command"], ["args"], ["env", "HARVEST_HOME"])
    return all(_at(found, *keys) == _at(server, *keys) for keys in places)


def _our_handlers(text: str, name: str | None) -> Iterator[tuple[json_text.Keys, Any]]:
    """Each with the keys of what to remove: its whole group, unless the user put another handler there."""
    events = _at(_document(text), "hooks")
    for event, groups in events.items() if isinstance(events, dict) else ():
        for number, group in enumerate(_items(groups)):
            for index, handler in enumerate(handlers := _items(_at(group, "hooks"))):
                if (found := launcher.hook_name(handler)) and name in (None, found):
                    keys = ("hooks", event, number, "hooks", index)
                    yield keys if len(handlers) > 1 else keys[:3], handler


def _without_handlers(text: str, name: str | None = None) -> str:
    while found := next(_our_handlers(text, name), None):
        text = json_text.remove(text, found[0])
    return text


def _with_container(text: str, keys: list[str], empty: object, created: set[str]) -> str:
    if not text.strip():
        created.add("/")
        text += _EMPTY_DOCUMENT
    for depth, key in enumerate(keys):
        wanted, parent = empty if depth == len(keys) - 1 else {}, _at(_document(text), *keys[:depth])
        if key not in parent:
            created.add("/" + "/".join(keys[: depth + 1]))
            text = json_text.insert(text, keys[:depth], key, wanted)
        elif type(parent[key]) is not type(wanted):
            raise EditError(f"holds an unexpected kind of value in `{'.'.join(keys[: depth + 1])}`")
    return text


def _without_containers(text: str, created: set[str]) -> str:
    for pointer in sorted((name for name in created if name.startswith("/") and name != "/"), reverse=True):
        if _at(_document(text), *(keys := pointer.split("/")[1:])) in ({}, []):
            text = json_text.remove(text, keys)
    return text.removesuffix(_EMPTY_DOCUMENT) if "/" in created and text.strip() == "{}" else text


def _document(text: str) -> dict[str, Any]:
    document = json_text.parse(text) if text.strip() else {}
    if not isinstance(document, dict):
        raise EditError("does not hold a JSON object")
    return document


def _at(value: Any, *keys: str) -> Any:
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def _items(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []
