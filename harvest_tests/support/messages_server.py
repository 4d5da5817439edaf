"""A loopback stand-in for the Messages and Message Batches APIs, which the real SDK talks to.

with MessagesServer(monkeypatch) as server:
    server.choose(box)
    server.answer = lambda request: {"rules": []}    # or server.script = [error(529), message("…"), …]
"""

import json
import threading
import time
from dataclasses import dataclass, field
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

BATCHES = "/v1/messages/batches"


@dataclass
class Response:
    body: object  # Bytes are sent as they are; None drops the connection.
    status: int = 200
    headers: dict = field(default_factory=dict)


def message(content, stop_reason="end_turn", **usage):
    """`content` is a text, a list of blocks, or an answer to send as JSON."""
    text = content if isinstance(content, str) else json.dumps(content)
    blocks = content if isinstance(content, list) else [{"type": "text", "text": text}]
    fields = {"id": "msg_1", "type": "message", "role": "assistant", "model": "stand-in", "content": blocks}
    return Response(
        fields | {"stop_reason": stop_reason, "usage": {"input_tokens": 1000, "output_tokens": 100} | usage}
    )


def error(status, text="No.", code=None, **headers):
    details = {"details": {"error_code": code}} if code else {}
    body = {"type": "error", "error": {"type": "api_error", "message": text} | details}
    return Response(body, status, {name.replace("_", "-"): value for name, value in headers.items()})


def user_text(request):
    return request["messages"][0]["content"]


class MessagesServer:
    def __init__(self, monkeypatch):
        self.requests = []  # Bodies of single calls.
        self.times = []
        self.script = []  # Responses for the next single calls; after them, `answer` is asked.
        self.answer = lambda request: {"rules": []}
        self.batches = {}
        self.submitted = []  # Every request of every batch.
        self.batches_end = True
        self.loses_batch_receipt = False
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.stand_in = self
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        monkeypatch.setenv("ANTHROPIC_BASE_URL", self.url)
        monkeypatch.setenv("ANTHROPIC_API_KEY", "not-a-key")

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()

    def choose(self, box, daily_usd=10):
        """Opts the store in, with no waits between calls."""
        settings = {"extractor": "anthropic", "budget.daily_usd": daily_usd, "models.calls_per_minute": 10_000}
        for key, value in (settings | {"models.seconds_apart": 0, "models.backoff_seconds": 0}).items():
            if value is not None:
                box.harvest("config", "set", key, value)

    def respond(self, method, path, body):
        batch_id, _, rest = path.removeprefix(BATCHES + "/").partition("/")
        if path == "/v1/messages":
            self.requests.append(body)
            self.times.append(time.monotonic())
            return self.script.pop(0) if self.script else self._answered(body)
        if path == BATCHES and method == "POST":
            batch_id = f"msgbatch_{len(self.submitted)}"
            self.submitted += body["requests"]
            self.batches[batch_id] = (datetime.now(UTC).isoformat(), body["requests"])
            return Response(None if self.loses_batch_receipt else self._batch(batch_id))
        if path == BATCHES:
            return Response({"data": [self._batch(key) for key in reversed(self.batches)], "has_more": False})
        if batch_id not in self.batches:
            return error(404)
        if method == "DELETE":
            del self.batches[batch_id]
            return Response({"id": batch_id, "type": "message_batch_deleted"})
        return Response(self._results(batch_id) if rest == "results" else self._batch(batch_id))

    def _answered(self, request):
        answer = self.answer(request)
        return answer if isinstance(answer, Response) else message(answer)

    def _batch(self, batch_id):
        created_at, requests = self.batches[batch_id]
        counts = dict.fromkeys(("processing", "succeeded", "errored", "canceled", "expired"), 0)
        return {
            "id": batch_id,
            "type": "message_batch",
            "created_at": created_at,
            "processing_status": "ended" if self.batches_end else "in_progress",
            "request_counts": counts | {"succeeded" if self.batches_end else "processing": len(requests)},
            "results_url": f"{self.url}{BATCHES}/{batch_id}/results" if self.batches_end else None,
        }

    def _results(self, batch_id):
        lines = []
        for request in reversed(self.batches[batch_id][1]):  # The service keeps no order.
            response = self._answered(request["params"])
            kind, name = ("succeeded", "message") if response.status == 200 else ("errored", "error")
            lines.append(json.dumps({"custom_id": request["custom_id"], "result": {"type": kind, name: response.body}}))
        return "\n".join(lines).encode()


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        sent = self.rfile.read(int(self.headers.get("content-length", 0)))
        response = self.server.stand_in.respond(self.command, self.path.split("?")[0], sent and json.loads(sent))
        if response.body is None:
            return
        content = response.body if isinstance(response.body, bytes) else json.dumps(response.body).encode()
        self.send_response(response.status)
        headers = {"content-type": "application/json", "content-length": len(content)} | response.headers
        for name, value in headers.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(content)

    do_GET = do_DELETE = do_POST

    def log_message(self, *_):
        pass
