"""The MCP server's opening answers, which come from a recording."""

import json
import subprocess

import pytest

from harvest_assets.deliver.mcp import build_server, record
from harvest_assets.deliver.mcp_greeting import RECORDING
from harvest_tests.support.promoted import seed

HELLO = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}}
META = {"io.modelcontextprotocol/protocolVersion": "2026-07-28", "io.modelcontextprotocol/clientCapabilities": {}}
ERAS = {"handshake": ("initialize", HELLO, {}), "stateless": ("server/discover", {}, {"_meta": META})}


def request(number, method, params):
    return json.dumps({"jsonrpc": "2.0", "id": number, "method": method, "params": params}) + "\n"


def test_the_recording_is_current(box):
    assert RECORDING.read_text() == record(build_server(box.home, ".")), "Run: python -m harvest_assets.deliver.mcp"


@pytest.mark.parametrize(("opening", "hello", "envelope"), ERAS.values(), ids=ERAS)
def test_listing_the_tools_loads_no_sdk(box, monkeypatch, opening, hello, envelope):
    monkeypatch.setenv("PYTHONPROFILEIMPORTTIME", "1")
    server = box.spawn("mcp", stdin=subprocess.PIPE)
    replies, imports = server.communicate(request(1, opening, hello | envelope) + request(2, "tools/list", envelope))
    greeting, listing = (json.loads(line)["result"] for line in replies.splitlines())
    assert "tools" in greeting["capabilities"] and "recall" in [tool["name"] for tool in listing["tools"]]
    imported = {line.split("|")[-1].strip() for line in imports.splitlines()}
    assert "click" in imported and imported.isdisjoint({"mcp", "pydantic", "duckdb"})


@pytest.mark.parametrize(("opening", "hello", "envelope"), ERAS.values(), ids=ERAS)
def test_the_sdk_goes_on_where_the_recording_ends_and_agrees_with_it(box, opening, hello, envelope):
    seed(box.home, None, "Sign every commit.")
    with box.spawn("mcp", stdin=subprocess.PIPE) as server:

        def ask(number, line):
            print(line, end="", file=server.stdin, flush=True)
            reply = json.loads(server.stdout.readline())
            assert reply["id"] == number
            return reply

        ask(1, request(1, opening, hello | envelope))
        recorded = ask(2, request(2, "tools/list", envelope))
        assert "error" in ask(3, request(3, 7, envelope))
        called = ask(4, request(4, "tools/call", envelope | {"name": "recall", "arguments": {"query": "sign"}}))
        assert called["result"]["structuredContent"]["lessons"][0]["text"] == "Sign every commit."
        assert ask(2, request(2, "tools/list", envelope)) == recorded
