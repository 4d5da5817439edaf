"""A Messages call with the web search tool, within the budget. The caller keeps the result: it is not cached."""

from anthropic.types import Message

from harvest_assets.models.anthropic_api import AnthropicExtractor
from harvest_assets.models.budget import Charge
from harvest_assets.models.choice import chosen_model
from harvest_assets.models.gateway import paid_call, wait_after
from harvest_assets.models.messages import connect, reply_of
from harvest_assets.models.prices import Price, most_tokens
from harvest_assets.models.protocol import MAX_TOKENS, Fault, Usage, Wait
from harvest_assets.models.withheld import left_out_wait, without_account_names
from harvest_assets.store.home import Home
from harvest_assets.store.ledger import open_ledger

_RESULT_TOKENS = 25_000  # Reserved for the results of one search. The service sets no bound on them.


def search(
    home: Home,
    purpose: str,
    project: str | None,
    system: str,
    user: str,
    *,
    max_searches: int,
    unattended: bool = False,
) -> Message | Wait:
    """The whole message, with its citations and stop reason. The other arguments are those of `gateway.ask`."""
    choice = chosen_model(home)
    if not choice or not isinstance(choice.extractor, AnthropicExtractor):
        return Wait("web search needs the API. Choose it: harvest config set extractor anthropic")
    worst = _worst_case(most_tokens(system + user), max_searches)
    charge = Charge(choice, purpose, project, worst, Price.of(home, choice.model))

    def send() -> tuple[Message, Usage | None]:
        with connect(home) as client:
            message = client.messages.create(
                model=choice.model,
                max_tokens=MAX_TOKENS,
                system=without_account_names(system),
                messages=[{"role": "user", "content": without_account_names(user)}],
                # The basic version: the later one runs code to filter results, which small models may lack.
                tools=[{"type": "web_search_20250305", "name": "web_search", "max_uses": max_searches}],
            )
        return message, reply_of(message).usage

    with open_ledger(home) as ledger:
        try:
            return left_out_wait(home, ledger, project) or paid_call(home, ledger, charge, send, unattended)
        except Fault as fault:
            return wait_after(home, ledger, charge, fault)


def _worst_case(prompt_tokens: int, searches: int) -> Usage:
    """The most that the call can use. After each search, the model reads everything so far again."""
    read = sum(prompt_tokens + MAX_TOKENS + done * _RESULT_TOKENS for done in range(searches + 1))
    return Usage(read, MAX_TOKENS, web_searches=searches)
