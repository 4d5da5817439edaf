"""The SDK's side of `mcp_greeting`: it records what is answered there, and takes the conversation over."""

import json
from collections.abc import AsyncIterator
from typing import Any, TextIO, cast

import anyio
from mcp.server import MCPServer
from mcp.server.stdio import stdio_server
from mcp_types.version import HANDSHAKE_PROTOCOL_VERSIONS, MODERN_PROTOCOL_VERSIONS


def record(server: MCPServer) -> str:
    recording = {
        "serverInfo": {"name": server.name, "version": server.version},
        "instructions": server.instructions,
        "handshakeVersions": HANDSHAKE_PROTOCOL_VERSIONS,
        "supportedVersions": MODERN_PROTOCOL_VERSIONS,
        "tools": [
            tool.model_dump(mode="json", by_alias=True, exclude_none=True) for tool in anyio.run(server.list_tools)
        ],
    }
    return json.dumps(recording, indent=2) + "\n"


def take_over(server: MCPServer, handshake: list[str], line: str, requests: TextIO, replies: TextIO) -> None:
    """The SDK must see the handshake too. The client has its answer already, so the SDK's is dropped."""

    async def lines() -> AsyncIterator[str]:
        for earlier in (*handshake, line):
            yield earlier
        async for later in anyio.wrap_file(requests):
            yield later

    async def serve() -> None:
        wire = anyio.wrap_file(cast(TextIO, _Replies(replies, drop_next=bool(handshake))))
        async with stdio_server(cast(Any, lines()), wire) as (read, write):
            # `MCPServer.run` takes no streams.
            await server._lowlevel_server.run(read, write, server._lowlevel_server.create_initialization_options())

    anyio.run(serve)


class _Replies:
    def __init__(self, wire: TextIO, drop_next: bool) -> None:
        self._wire, self._drop_next = wire, drop_next
        self.flush = wire.flush

    def write(self, reply: str) -> None:
        # An error for a malformed line may overtake the handshake's result.
        if self._drop_next and "result" in json.loads(reply):
            self._drop_next = False
        else:
            self._wire.write(reply)
