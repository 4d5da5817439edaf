"""Harvest's requests, replies and faults in the terms of the Messages API."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from json import JSONDecodeError

import anthropic
import httpx2
from anthropic.types import Message, OutputConfigParam
from anthropic.types.message_create_params import MessageCreateParamsNonStreaming

from harvest_assets.models.choice import api_key
from harvest_assets.models.http_faults import connection_fault, status_fault
from harvest_assets.models.protocol import AnswerFault, Fault, Reply, Request, Usage
from harvest_assets.store.home import Home
from harvest_assets.store.settings.sections import ModelSettings

_STOP_FAULTS: dict[str | None, AnswerFault] = {
    "refusal": "refusal",
    "max_tokens": "truncation",
    "model_context_window_exceeded": "rejected",
    "schema_enforcement_failed": "malformed",
}
_THINKS_BY_DEFAULT = re.compile(r"claude-[a-z]+-(?:[5-9]|\d\d)\b")  # From version 5. Some older ones reject `effort`.


@contextmanager
def connect(home: Home) -> Iterator[anthropic.Anthropic]:
    """A client that never retries by itself, since each attempt must be reserved. Its errors become `Fault`."""
    timeout = ModelSettings.load(home).timeout_seconds
    try:
        with anthropic.Anthropic(api_key=api_key(home), max_retries=0, timeout=timeout) as client:
            yield client
    except anthropic.APIStatusError as error:
        said, rest = f"{error.error_code} {error.api_message}", error.response.headers.get("retry-after", "")
        raise status_fault(error.status_code, said, rest) from error
    except anthropic.APIConnectionError as error:
        raise connection_fault(error.message.rstrip("."), error.__cause__) from error
    except (anthropic.AnthropicError, httpx2.HTTPError, JSONDecodeError, UnicodeDecodeError) as error:
        raise Fault("outage", "its reply could not be read", maybe_billed=True) from error
    except httpx2.InvalidURL as error:
        raise Fault("bad_setup", "ANTHROPIC_BASE_URL is not a URL") from error


def message_params(request: Request) -> MessageCreateParamsNonStreaming:
    # `messages.parse` would raise on a cut-off answer, and lose the usage that was billed for it.
    output: OutputConfigParam = {
        "format": {"type": "json_schema", "schema": anthropic.transform_schema(request.schema)}
    }
    if _THINKS_BY_DEFAULT.match(request.model):
        output["effort"] = "low"
    return {
        "model": request.model,
        "max_tokens": request.max_tokens,
        "system": request.system,
        "messages": [{"role": "user", "content": request.user}],
        "output_config": output,
    }


def reply_of(message: Message) -> Reply:
    # The SDK validates nothing, and a proxy may answer 200 with a login page.
    if not isinstance(message, Message) or not isinstance(message.content, list):
        raise Fault("outage", "its reply is not a message", maybe_billed=True)
    text = "".join(block.text or "" for block in message.content if block.type == "text")
    return Reply(text, _usage_of(message), _STOP_FAULTS.get(message.stop_reason))


def _usage_of(message: Message) -> Usage | None:
    usage = message.usage
    if not usage or not all(isinstance(n, int) and n >= 0 for n in (usage.input_tokens, usage.output_tokens)):
        return None
    read, written = usage.cache_read_input_tokens or 0, usage.cache_creation_input_tokens or 0
    searches = (usage.server_tool_use and usage.server_tool_use.web_search_requests) or 0
    return Usage(usage.input_tokens + read + written, usage.output_tokens, read, written, searches)
