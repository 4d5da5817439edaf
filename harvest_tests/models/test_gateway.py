"""The gateway, through the real SDK to a loopback server."""

import json
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import BaseModel

from harvest_assets.models import batches, cache
from harvest_assets.models.budget import seconds_until_turn, spent_on, today, why_calls_wait
from harvest_assets.models.choice import chosen_model
from harvest_assets.models.gateway import ask
from harvest_assets.models.http_faults import retry_after
from harvest_assets.models.protocol import Fault, Request, Wait
from harvest_assets.models.web_search import search
from harvest_assets.store.ledger import open_ledger
from harvest_assets.store.settings.sections import ModelSettings
from harvest_tests.support.messages_server import MessagesServer, Response, error, message, user_text

CALL_USD = (1000 * 0.10 + 100 * 0.50) / 1e6


class Colour(BaseModel):
    name: str


@pytest.fixture
def server(box, monkeypatch):
    with MessagesServer(monkeypatch) as server:
        server.choose(box)
        server.answer = lambda request: {"name": "teal"}
        yield server


def colour(box, question="Which?", project="/work/shop", **options):
    return ask(box.home, "test", project, "Name a colour.", question, Colour, **options)


def spent(box):
    with open_ledger(box.home) as ledger:
        return spent_on(ledger, today())


def test_an_answer_is_paid_for_once_per_content_project_and_model(box, server):
    assert colour(box, "In /home/ada/shop?") == colour(box, "In /home/ada/shop?") == Colour(name="teal")
    assert [user_text(request) for request in server.requests] == ["In /home/user/shop?"]
    assert spent(box).usd == pytest.approx(CALL_USD)
    colour(box, "In /home/ada/shop?", project="/work/other")
    colour(box, "In /home/ada/shop?", model="claude-sonnet-5-5")
    assert [request["model"] for request in server.requests] == ["claude-haiku-5-5"] * 2 + ["claude-sonnet-5-5"]


@pytest.mark.parametrize(
    ("command", "remedy"),
    [
        (("unset", "extractor"), "config set extractor"),
        (("unset", "budget.daily_usd"), "no budget is set"),
        (("set", "budget.daily_usd", "0"), "wait until tomorrow"),
        (("set", "budget.monthly_usd", "0.001"), "wait until next month"),
        (("set", "models.name", "mystery"), "price of mystery is unknown"),
        (("set", "models.skip_projects", "/work"), "keeps this from models"),
        (("set", "models.api_key_file", "/nowhere/key"), "/nowhere/key cannot be read"),
    ],
)
def test_no_call_without_consent_budget_price_and_key(box, server, command, remedy):
    box.harvest("config", *command)
    assert remedy in colour(box).reason
    assert not server.requests


def test_a_price_that_the_user_gives_ends_the_wait(box, server):
    assert isinstance(colour(box, model="mystery", unattended=True), Wait)
    box.harvest("config", "set", "models.prices", '{"mystery" = [1, 5]}')
    assert colour(box, model="mystery", unattended=True).name == "teal"
    assert spent(box).usd == pytest.approx(0.0015)


def test_parallel_callers_never_pass_the_cap(box, server):
    box.harvest("config", "set", "budget.daily_usd", "0.01")
    server.answer = lambda request: message({"name": "teal"}, output_tokens=request["max_tokens"])
    with ThreadPoolExecutor(8) as pool:
        answers = list(pool.map(lambda number: colour(box, f"Number {number}?"), range(12)))
    assert sum(isinstance(answer, Colour) for answer in answers) == len(server.requests) == 4
    assert spent(box).usd <= 0.01


@pytest.mark.parametrize(
    "response", [Response(None), Response(b"<html>Log in</html>"), Response([]), Response({"type": "message"})]
)
def test_a_call_that_may_have_been_billed_stays_charged_at_its_worst_case(box, server, response):
    server.script = [response]
    assert "cannot be reached" in colour(box).reason
    assert len(server.requests) == 1
    assert 0.002 < spent(box).usd < 0.003


def test_an_overload_is_retried_after_the_time_it_asks_for(box, server):
    server.script = [error(529), error(429, retry_after="0.3")]
    assert colour(box).name == "teal"
    assert server.times[2] - server.times[1] >= 0.3
    assert spent(box).usd == pytest.approx(CALL_USD)


def test_a_long_retry_after_holds_even_calls_that_the_user_starts(box, server):
    server.script = [error(429, retry_after="3600")]
    assert "asked for a rest" in colour(box).reason
    assert "asked for a rest" in colour(box, "Another?").reason
    assert len(server.requests) == 1


@pytest.mark.parametrize(
    ("responses", "words"),
    [
        ([error(500)] * 3, "cannot be reached"),
        ([error(529)] * 3, "overloaded"),
        ([error(401)], "key or login was refused"),
        ([error(402)], "provider's limit"),
        ([error(429, code="enforced_spend_limit_reached")], "provider's limit"),
        ([error(400, "You have reached your specified API usage limits.")], "provider's limit"),
        ([error(404)], "models.name"),
    ],
)
def test_a_fault_of_the_service_costs_nothing_and_pauses_unattended_calls(box, server, responses, words):
    server.script = list(responses)
    wait = colour(box)
    assert words in wait.reason and wait.holds_all
    assert words in colour(box, "Another?", unattended=True).reason
    assert (len(server.requests), spent(box).usd) == (len(responses), 0)
    assert colour(box).name == colour(box, "Another?", unattended=True).name == "teal"


@pytest.mark.parametrize(
    ("response", "words", "max_tokens"),
    [
        (message("I would rather not.", "refusal"), "refused", [4000] * 2),
        (message('{"na', "max_tokens"), "cut off", [4000, 8000, 16000]),
        (message({"shade": 3}), "did not fit", [4000] * 3),
    ],
)
def test_a_bad_answer_is_charged_and_retried_a_bounded_number_of_times(box, server, response, words, max_tokens):
    server.answer = lambda request: response
    waits = [colour(box) for _ in range(5)]
    assert all(words in wait.reason and not wait.holds_all for wait in waits)
    assert [request["max_tokens"] for request in server.requests] == max_tokens
    assert spent(box).usd == pytest.approx(CALL_USD * len(max_tokens))


def test_calls_keep_their_distance_and_their_rate(box, server):
    box.harvest("config", "set", "models.seconds_apart", "0.2")
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(lambda number: colour(box, f"Number {number}?"), range(3)))
    with open_ledger(box.home) as ledger:
        starts = [row[0] * 86400 for row in ledger.execute("SELECT julianday(started_at) FROM model_calls")]
        assert seconds_until_turn(ledger, ModelSettings(seconds_apart=0, calls_per_minute=4)) == 0
        assert seconds_until_turn(ledger, ModelSettings(seconds_apart=0, calls_per_minute=3)) > 0
    assert all(later - earlier > 0.19 for earlier, later in pairwise(starts))


def test_web_searches_are_reserved_and_charged(box, server):
    server.script = [message("Teal.", server_tool_use={"web_search_requests": 2})]
    found = search(box.home, "research", None, "Look it up.", "/Users/ada/shop?", max_searches=3)
    assert found.content[0].text == "Teal."
    assert server.requests[0]["tools"][0]["max_uses"] == 3 and "ada" not in json.dumps(server.requests)
    assert spent(box).usd == pytest.approx(CALL_USD + 0.02)
    box.harvest("config", "set", "budget.daily_usd", "0.05")
    assert "could pass" in search(box.home, "research", None, "Look it up.", "Again?", max_searches=3).reason
    with open_ledger(box.home) as ledger:
        assert why_calls_wait(box.home, ledger, chosen_model(box.home), "research").at_cap
        assert not why_calls_wait(box.home, ledger, chosen_model(box.home), "extraction")


def test_a_batch_that_met_a_server_error_is_looked_for_before_it_is_given_up(box, server):
    def accept_then_fail(*request):
        accept(*request)
        return error(504)

    box.harvest("config", "set", "models.prices", '{"mystery" = [1, 5]}')
    choice, accept = chosen_model(box.home)._replace(model="mystery"), server.respond
    item = batches.Item("key", None, Request("mystery", "Name a colour.", "Which?", Colour, 100))
    with open_ledger(box.home) as ledger:
        cache.open_entry(ledger, item.key, [])
        server.respond = accept_then_fail
        with pytest.raises(Fault):
            batches.submit(box.home, ledger, choice, "test", [item])
        server.respond = accept
        box.harvest("config", "unset", "models.prices")
        batches.collect(box.home, ledger, ledger.execute("SELECT * FROM model_batches").fetchone(), lambda _: Colour)
        assert cache.cached_answer(ledger, item.key) == '{"name":"teal"}'
    assert spent(box).usd > 0


@given(st.text() | st.floats().map(str) | st.datetimes().map(lambda moment: f"{moment:%a, %d %b %Y %H:%M:%S} GMT"))
def test_any_retry_after_header_gives_a_wait_within_a_day(header):
    assert 0 <= retry_after(header) <= 86_400
