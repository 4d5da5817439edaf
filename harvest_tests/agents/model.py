"""A scripted model on loopback, which speaks Anthropic's, OpenAI's and Google's streaming formats."""

import json
import re
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple


class Use(NamedTuple):
    """A call of the first tool on offer whose name matches. Text as `input` is for Codex's scripting tool."""

    tool: str
    input: dict | str


class Model(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.address = f"http://127.0.0.1:{self.server_port}"
        self.script = []
        self.requests = []  # As text, those of the agent's own loop. The rest ask for titles and summaries.

    def next_move(self, request, tools):
        if not tools:
            return "<state_snapshot><summary>We talked.</summary></state_snapshot>"
        self.requests.append(json.dumps(request, ensure_ascii=False))
        move = self.script.pop(0) if self.script else "Done."
        if isinstance(move, str):
            return move
        return move._replace(tool=next((name for name in tools if re.search(move.tool, name)), move.tool))


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        path = self.path.partition("?")[0]
        if path.endswith(("count_tokens", "countTokens")):
            self._send("application/json", json.dumps({"input_tokens": 100, "totalTokens": 100}))
        elif path.endswith(":generateContent"):
            self._send("application/json", json.dumps(next(_google(self.server, request))))
        else:
            speaker = _anthropic if path.endswith("messages") else _openai if path.endswith("responses") else _google
            events = (
                (f"event: {event['type']}\n" if "type" in event else "") + f"data: {json.dumps(event)}\n\n"
                for event in speaker(self.server, request)
            )
            self._send("text/event-stream", "".join(events))

    def _send(self, kind, text):
        self.send_response(200)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", len(text))
        self.end_headers()
        self.wfile.write(text.encode())

    def log_message(self, *_):
        pass


def _anthropic(model, request):
    move = model.next_move(request, [tool["name"] for tool in request.get("tools", ())])
    if isinstance(move, str):
        block, delta, reason = {"type": "text", "text": ""}, {"type": "text_delta", "text": move}, "end_turn"
    else:
        block = {"type": "tool_use", "id": _id("toolu"), "name": move.tool, "input": {}}
        delta, reason = {"type": "input_json_delta", "partial_json": json.dumps(move.input)}, "tool_use"
    usage = {"input_tokens": 100, "output_tokens": 10}
    message = {"type": "message", "id": _id("msg"), "role": "assistant", "model": request["model"], "content": []}
    yield {"type": "message_start", "message": message | {"usage": usage}}
    yield {"type": "content_block_start", "index": 0, "content_block": block}
    yield {"type": "content_block_delta", "index": 0, "delta": delta}
    yield {"type": "content_block_stop", "index": 0}
    yield {"type": "message_delta", "delta": {"stop_reason": reason}, "usage": usage}
    yield {"type": "message_stop"}


def _openai(model, request):
    # Tools may be listed in the input too, and inside namespaces.
    offered = [tool for holder in (request, *request["input"]) for tool in holder.get("tools") or ()]
    spaces = {
        inner.get("name", ""): {"namespace": tool["name"]} if "tools" in tool else {}
        for tool in offered
        for inner in tool.get("tools", [tool])
    }
    move = model.next_move(request, list(spaces))
    if isinstance(move, str):
        item = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": move}]}
    else:
        item = {"call_id": _id("call"), "name": move.tool} | spaces.get(move.tool, {})
        if isinstance(move.input, str):
            item |= {"type": "custom_tool_call", "input": move.input}
        else:
            item |= {"type": "function_call", "arguments": json.dumps(move.input)}
    yield {"type": "response.output_item.done", "item": item | {"id": _id("item")}}
    usage = {"input_tokens": 100, "output_tokens": 10, "total_tokens": 110}
    yield {"type": "response.completed", "response": {"id": _id("resp"), "usage": usage}}


def _google(model, request):
    tools = [function["name"] for tool in request.get("tools", ()) for function in tool.get("functionDeclarations", ())]
    move = model.next_move(request, tools)
    part = {"text": move} if isinstance(move, str) else {"functionCall": {"name": move.tool, "args": move.input}}
    usage = {"promptTokenCount": len(json.dumps(request["contents"])) // 4}  # It compacts by this.
    yield {
        "candidates": [{"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}],
        "usageMetadata": usage,
    }


def _id(prefix):
    return f"{prefix}_{uuid.uuid4().hex}"
