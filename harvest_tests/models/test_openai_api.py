"""The OpenAI-compatible extractor, against a loopback server that answers as llama.cpp does."""

import json

import pytest
from pydantic import BaseModel

from harvest_assets.models.choice import chosen_model
from harvest_assets.models.gateway import ask
from harvest_tests.support.messages_server import MessagesServer, Response, error
from harvest_tests.support.packets import lesson_id, lines_with, rule
from harvest_tests.support.sessions import Session, days_ago

TESTS = "Run the tests before you report."


class Colour(BaseModel):
    name: str


def completion(content, finish_reason="stop"):
    choice = {"message": {"role": "assistant", "content": content}, "finish_reason": finish_reason}
    return Response({"choices": [choice], "usage": {"prompt_tokens": 900, "completion_tokens": 40}})


class ChatServer(MessagesServer):
    models = ({"id": "small.gguf", "meta": {"n_ctx": 4096, "n_ctx_train": 131_072}},)

    def respond(self, method, path, body):
        if path == "/v1/models":
            return Response({"data": self.models})
        self.requests.append(body)
        return (
            self.script.pop(0) if self.script else completion(json.dumps(self.answer(body["messages"][1]["content"])))
        )


@pytest.fixture
def server(box, monkeypatch):
    with ChatServer(monkeypatch) as server:
        server.choose(box, daily_usd=None)
        box.harvest("config", "set", "extractor", "openai-compatible")
        box.harvest("config", "set", "models.base_url", f"{server.url}/v1/")
        yield server


def test_a_local_server_needs_no_budget_and_its_packets_fit_and_build_on_each_other(box, server):
    def answer(packet):
        named = {"learning_id": lesson_id(packet, TESTS)} if TESTS in packet else {}
        return {"rules": rule(packet, "ticket", "Worded anew." if named else TESTS, **named)}

    server.answer = answer
    box.ingest(*(Session(str(n), start=days_ago(35)).says(f"Look at ticket {n}. " + "word " * 150) for n in range(8)))
    assert len(server.requests) > 1 and {request["model"] for request in server.requests} == {"small.gguf"}
    for request in server.requests:
        assert sum(len(part["content"]) for part in request["messages"]) / 3 + request["max_tokens"] < 4096
    assert sum(len(lines_with(request["messages"][1]["content"], "ticket")) for request in server.requests) == 8
    assert box.column("select count(distinct learning_id) from candidates where extractor like 'openai%'") == [1]
    assert box.column("select sum(usd) from spend") == [0]


@pytest.mark.parametrize(
    ("response", "reason"),
    [
        (completion('{"na', "length"), "cut off"),
        (completion("Teal!"), "did not fit the schema"),
        (Response(b"<html>Log in</html>"), "could not be read"),
        (error(400, "the request exceeds the available context size"), "HTTP 400"),
        (error(401), "key or login was refused"),
    ],
)
def test_its_faults_are_told_apart(box, server, response, reason):
    server.script = [response]
    assert reason in ask(box.home, "test", None, "Name a colour.", "Which?", Colour).reason


def test_only_a_server_nearby_and_without_a_price_is_free(box, server):
    def billing(url):
        box.harvest("config", "set", "models.base_url", url)
        return chosen_model(box.home).extractor.billing

    assert [billing(f"http://{host}:8080/v1") for host in ("localhost", "[::1]", "192.168.1.9")] == ["free"] * 3
    assert billing("https://models.example/v1") == "usd"
    box.harvest("config", "set", "models.name", "big")
    box.harvest("config", "set", "models.prices", "{big = [1, 5]}")
    assert billing(f"{server.url}/v1") == "usd"
    assert "no budget is set" in ask(box.home, "test", None, "Name a colour.", "Which?", Colour).reason
    assert "give an address" in box.harvest("config", "set", "models.base_url", "localhost:8080", exit_code=1).stderr
