"""Answers an MCP client's opening requests from a recording, since the SDK takes over a second to import.

Codex waits about that long for a server's tools. Most sessions call none, and then the SDK is never loaded.
After changing a tool, record again: python -m harvest_assets.deliver.mcp
"""

import json
from pathlib import Path
from typing import Any, TextIO

RECORDING = Path(__file__).with_suffix(".json")
# The SDK would offer prompts, resources and notices of changes too, and clients would ask for each.
_CAPABILITIES = {"tools": {"listChanged": False}}
_META = "io.modelcontextprotocol/"


def recording() -> dict[str, Any]:
    return dict(json.loads(RECORDING.read_bytes()))


def read_only_tools() -> list[str]:
    return [tool["name"] for tool in recording()["tools"] if tool["annotations"]["readOnlyHint"]]


def greet(requests: TextIO, replies: TextIO) -> tuple[list[str], str] | None:
    """Replies until a line needs the SDK. Returns the handshake so far and that line, or None if the client left."""
    recorded, handshake = recording(), list[str]()
    for line in requests:
        try:
            message = json.loads(line)
            if handshake and message["method"] == "notifications/initialized":
                handshake.append(line)
                continue
            result = _result(recorded, message["method"], message.get("params") or {}, bool(handshake))
            reply = {"jsonrpc": "2.0", "id": message["id"], "result": result}
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
            return handshake, line  # The SDK also words the error for a malformed one.
        if message["method"] == "initialize":
            handshake.append(line)
        print(json.dumps(reply), file=replies, flush=True)
    return None


def _result(recorded: dict[str, Any], method: str, params: dict[str, Any], shook_hands: bool) -> dict[str, Any]:
    """Raises `LookupError` for a request that the recording cannot answer."""
    about = {"capabilities": _CAPABILITIES, "instructions": recorded["instructions"]}
    results: dict[str, dict[str, Any]] = {"tools/list": {"tools": recorded["tools"]}}
    if shook_hands:
        return (results | {"ping": {}})[method]
    if method == "initialize":
        asked, known = params["protocolVersion"], recorded["handshakeVersions"]
        return about | {"protocolVersion": asked if asked in known else known[-1], "serverInfo": recorded["serverInfo"]}
    # Since revision 2026-07-28 there is no handshake, and each request names its version.
    if params["_meta"][f"{_META}protocolVersion"] not in recorded["supportedVersions"]:
        raise LookupError
    results["server/discover"] = about | {"supportedVersions": recorded["supportedVersions"]}
    envelope = {"resultType": "complete", "cacheScope": "private", "ttlMs": 0}
    return results[method] | envelope | {"_meta": {f"{_META}serverInfo": recorded["serverInfo"]}}
