"""Harvest's requests, replies and faults in the terms of the Messages API."""

import math
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from email.utils import parsedate_to_datetime
from json import JSONDecodeError

import anthropic
import httpx2
from anthropic.types import Message, OutputConfigParam
from anthropic.types.message_create_params import MessageCreateParamsNonStreaming

from harvest_assets.extract.models.anthropic_api import api_key
from harvest_assets.extract.models.protocol import AnswerFault, Fault, Reply, Request, Usage
from harvest_assets.store.clock import now
from harvest_assets.store.home import Home
from harvest_assets.store.settings.models import ModelSettings

_STOP_FAULTS: dict[str | None, AnswerFault] = {
    "refusal": "refusal",
    "max_tokens": "truncation",
    "model_context_window_exceeded": "rejected",
    "schema_enforcement_failed": "malformed",
}
_THINKS_BY_DEFAULT = "claude-haiku-5"  # Older models reject `effort`.
_LIMIT_WORDS = ("spend_limit", "usage limit", "credit balance")  # A limit that the user set comes as a plain 400.
_LONGEST_RETRY_AFTER = 86_400


@contextmanager
def connect(home: Home) -> Iterator[anthropic.Anthropic]:
    """A client that never retries by itself, since each attempt must be reserved. Its errors become `Fault`."""
    timeout = ModelSettings.load(home).timeout_seconds
    try:
        with anthropic.Anthropic(api_key=api_key(home), max_retries=0, timeout=timeout) as client:
            yield client
    except anthropic.APIStatusError as error:
        raise _status_fault(error) from error
    except anthropic.APIConnectionError as error:
        unsent = isinstance(error.__cause__, httpx2.ConnectError | httpx2.ConnectTimeout | httpx2.UnsupportedProtocol)
        raise Fault("outage", error.message.rstrip("."), maybe_billed=not unsent) from error
    except (anthropic.AnthropicError, httpx2.HTTPError, JSONDecodeError, UnicodeDecodeError) as error:
        raise Fault("outage", "its reply could not be read", maybe_billed=True) from error
    except httpx2.InvalidURL as error:
        raise Fault("bad_setup", "ANTHROPIC_BASE_URL is not a URL") from error


def message_params(request: Request) -> MessageCreateParamsNonStreaming:
    # `messages.parse` would raise on a cut-off answer, and lose the usage that was billed for it.
    output: OutputConfigParam = {
        "format": {"type": "json_schema", "schema": anthropic.transform_schema(request.schema)}
    }
    if request.model.startswith(_THINKS_BY_DEFAULT):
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


def retry_after(header: str) -> float:
    """In seconds. The header gives seconds or a date."""
    seconds = 0.0
    try:
        seconds = float(header)
    except ValueError:
        with suppress(ValueError, TypeError, OverflowError):
            seconds = (parsedate_to_datetime(header) - now()).total_seconds()
    return 0 if math.isnan(seconds) else min(max(seconds, 0), _LONGEST_RETRY_AFTER)


def _status_fault(error: anthropic.APIStatusError) -> Fault:
    """The service's own message is left out: it may quote the request or the key."""
    status, said = error.status_code, f"{error.error_code} {error.api_message}".lower()
    detail, rest = f"HTTP {status}", retry_after(error.response.headers.get("retry-after", ""))
    if status == 402 or (status < 500 and any(words in said for words in _LIMIT_WORDS)):
        return Fault("spend_limit", detail)
    if status in (401, 403):
        return Fault("bad_key", detail)
    if status == 404:
        return Fault("bad_setup", f"the service knows no such model or address ({detail}). Check models.name")
    if status in (429, 529):
        return Fault("overload", detail, rest)
    if status >= 500 or status in (408, 409):
        return Fault("outage", detail, rest)
    return Fault("rejected", detail)
