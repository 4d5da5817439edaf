"""Harvest's entries in a settings text. `created` notes the containers made for them, which go when they do."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any, ClassVar, Protocol

from harvest_assets.deliver.connect import launcher
from harvest_assets.deliver.connect.launcher import Wire
from harvest_assets.deliver.editing import blocks, json_text
from harvest_assets.deliver.editing.change import EditError
from harvest_assets.store.home import Home

Handler = tuple[str, str]  # An event, and the command that it runs.

SERVER_NAME = "harvest"
_ALLOW = ["permissions", "allow"]
_RULES_NOTED = "rules"  # So that a record of adding none differs from no record.
_EMPTY_DOCUMENT = "{}\n"


class Entry(Protocol):
    def add(self, text: str, created: set[str]) -> str: ...
    def remove(self, text: str, created: set[str]) -> str: ...


@dataclass(frozen=True)
class TomlServer:
    server: dict[str, Any]

    def add(self, text: str, created: set[str]) -> str:
        if _is_current(_at(blocks.parse(text), "mcp_servers", SERVER_NAME), self.server):
            return text
        return blocks.add_table(self.remove(text, created), "mcp_servers", SERVER_NAME, self.server)

    def remove(self, text: str, created: set[str]) -> str:
        ours = launcher.is_our_server(_at(blocks.parse(text), "mcp_servers", SERVER_NAME))
        return blocks.remove_table(text, "mcp_servers", SERVER_NAME) if ours else text


@dataclass(frozen=True)
class JsonServer:
    server: dict[str, Any]
    table: str = "mcpServers"

    def add(self, text: str, created: set[str]) -> str:
        if _is_current(_at(_document(text), self.table, SERVER_NAME), self.server):
            return text
        text = _with_container(self._without_server(text), [self.table], {}, created)
        return json_text.insert(text, [self.table], SERVER_NAME, self.server)

    def remove(self, text: str, created: set[str]) -> str:
        return _without_containers(self._without_server(text), created)

    def _without_server(self, text: str) -> str:
        ours = launcher.is_our_server(_at(_document(text), self.table, SERVER_NAME))
        return json_text.remove(text, [self.table, SERVER_NAME]) if ours else text


@dataclass(frozen=True)
class JsonHooks:
    home: Home
    agent: str
    wires: Sequence[Wire]

    def add(self, text: str, created: set[str]) -> str:
        """A hook that is current stays where it is, with what the user changed in it: Codex trusts it there."""
        wanted = {(wire.event, launcher.hook_command(self.home, wire.hook, self.agent)): wire for wire in self.wires}
        text = _without_handlers(text, but=wanted)
        present = {handler for _, handler in _our_handlers(text)}
        for (event, command), wire in wanted.items():
            if (event, command) not in present:
                text = _with_container(text, ["hooks", event], [], created)
                text = json_text.insert(text, ["hooks", event], None, wire.group(command, self.agent))
        return text

    def remove(self, text: str, created: set[str]) -> str:
        return _without_containers(_without_handlers(text), created)


@dataclass(frozen=True)
class AllowedTools:
    """Claude Code's permission rules. One that the user wrote first is theirs, and stays."""

    rules: Sequence[str]

    def add(self, text: str, created: set[str]) -> str:
        created.add(_RULES_NOTED)
        for rule in self.rules:
            if rule not in _items(_at(_document(text), *_ALLOW)):
                text = json_text.insert(_with_container(text, _ALLOW, [], created), _ALLOW, None, rule)
                created.add(rule)
        return text

    def remove(self, text: str, created: set[str]) -> str:
        # A new store has no record. Then the rules are Harvest's only beside its hooks.
        ours = created or (self.rules if any(_our_handlers(text)) else ())
        for index, rule in reversed(list(enumerate(_items(_at(_document(text), *_ALLOW))))):
            if isinstance(rule, str) and rule in ours:
                text = json_text.remove(text, [*_ALLOW, index])
        return _without_containers(text, created)


@dataclass(frozen=True)
class OwnFile:
    """A whole file, which says in a comment that it is Harvest's."""

    NOTICE: ClassVar[str] = "`harvest connect` writes this file anew, and `harvest disconnect` deletes it."
    content: str

    def add(self, text: str, created: set[str]) -> str:
        if text.strip() and self.NOTICE not in text:
            raise EditError("was not written by Harvest, and is in the way: rename it")
        return self.content

    def remove(self, text: str, created: set[str]) -> str:
        return "" if self.NOTICE in text else text


class Entries:
    """Several in one file."""

    def __init__(self, *entries: Entry) -> None:
        self._entries = entries

    def add(self, text: str, created: set[str]) -> str:
        return reduce(lambda text, entry: entry.add(text, created), self._entries, text)

    def remove(self, text: str, created: set[str]) -> str:
        return reduce(lambda text, entry: entry.remove(text, created), reversed(self._entries), text)


def _is_current(found: Any, server: dict[str, Any]) -> bool:
    """Keys and variables that the user added to our entry do not make it stale."""
    if found is None:
        return False
    if not launcher.is_our_server(found):
        raise EditError(f"already has an MCP server named {SERVER_NAME}, which Harvest did not add. Rename that one")
    places = (["command"], ["args"], ["env", "HARVEST_HOME"], ["environment", "HARVEST_HOME"])
    return all(_at(found, *keys) == _at(server, *keys) for keys in places)


def _our_handlers(text: str) -> Iterator[tuple[json_text.Keys, Handler]]:
    """Harvest's handlers, each with the keys of what to remove: its whole group, unless the user put another handler
    there.
    """
    events = _at(_document(text), "hooks")
    for event, groups in events.items() if isinstance(events, dict) else ():
        for number, group in enumerate(_items(groups)):
            for index, handler in enumerate(handlers := _items(_at(group, "hooks"))):
                if launcher.is_our_hook(handler):
                    keys = ("hooks", event, number, "hooks", index)
                    yield keys if len(handlers) > 1 else keys[:3], (event, handler["command"])


def _without_handlers(text: str, but: Collection[Handler] = ()) -> str:
    while keys := next((keys for keys, handler in _our_handlers(text) if handler not in but), None):
        text = json_text.remove(text, keys)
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
