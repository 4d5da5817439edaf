"""The `openai-compatible` extractor: Ollama, llama.cpp, vLLM, or any server with OpenAI's chat completions."""

import ipaddress
from collections.abc import Sequence
from typing import Annotated, TypeVar
from urllib.parse import urlsplit

import msgspec

from harvest_assets.models.http_faults import connection_fault, status_fault
from harvest_assets.models.protocol import (
    AnswerFault,
    Billing,
    Fault,
    Reply,
    Request,
    Usage,
    Window,
    strict_schema,
)
from harvest_assets.store.home import Home
from harvest_assets.store.settings.sections import ModelSettings
from harvest_assets.store.settings.values import Count

T = TypeVar("T")
_UNTOLD_CONTEXT = 4096  # Ollama's smallest default. It reports none, and cuts a longer request in silence.
_FINISH_FAULTS: dict[str | None, AnswerFault] = {"length": "truncation", "content_filter": "refusal"}


class _Meta(msgspec.Struct):
    n_ctx: int | None = None  # From llama.cpp.


class _Model(msgspec.Struct):
    id: str
    max_model_len: int | None = None  # From vLLM.
    meta: _Meta | None = None


class _Models(msgspec.Struct):
    data: list[_Model] | None = None


class _Message(msgspec.Struct):
    content: str | None = None
    refusal: str | None = None


class _Choice(msgspec.Struct):
    message: _Message
    finish_reason: str | None = None


class _Tokens(msgspec.Struct):
    prompt_tokens: Count
    completion_tokens: Count


class _Completion(msgspec.Struct):
    choices: Annotated[list[_Choice], msgspec.Meta(min_length=1)]
    usage: _Tokens | None = None


class OpenAiExtractor:
    name = "openai-compatible"
    billing: Billing = "usd"
    default_model = ""

    def lacks(self, home: Home) -> str | None:
        settings = ModelSettings.load(home)
        if not settings.base_url:
            return "no server is named. For Ollama: harvest config set models.base_url http://localhost:11434/v1"
        if settings.base_url_key_file and not _key(settings):
            return f"{settings.base_url_key_file} holds no key. Mend it, or unset models.base_url_key_file"
        return None

    def gauge(self, home: Home) -> Sequence[Window]:
        return ()

    def context_tokens(self, home: Home, model: str) -> int:
        settings = ModelSettings.load(home)
        if settings.context_tokens or not settings.base_url:
            return settings.context_tokens or _UNTOLD_CONTEXT
        served = _served(settings, model)
        return served.max_model_len or (served.meta and served.meta.n_ctx) or _UNTOLD_CONTEXT

    def send(self, home: Home, request: Request) -> Reply:
        settings = ModelSettings.load(home)
        schema = {"name": "answer", "strict": True, "schema": strict_schema(request.schema)}
        body = {
            "model": request.model or _served(settings, "").id,
            "messages": [{"role": "system", "content": request.system}, {"role": "user", "content": request.user}],
            "max_tokens": request.max_tokens,
            "response_format": {"type": "json_schema", "json_schema": schema},
        }
        completion = _call(settings, "chat/completions", _Completion, body)
        choice, tokens = completion.choices[0], completion.usage
        usage = Usage(tokens.prompt_tokens, tokens.completion_tokens) if tokens else None
        fault = "refusal" if choice.message.refusal else _FINISH_FAULTS.get(choice.finish_reason)
        return Reply(choice.message.content or "", usage, fault)


class LocalOpenAiExtractor(OpenAiExtractor):
    billing: Billing = "free"


def is_free(settings: ModelSettings) -> bool:
    """A server on this machine or its private network is, unless its model was given a price: it may be a proxy."""
    return _is_local(settings.base_url) and settings.name not in settings.prices


def _is_local(url: str) -> bool:
    host = urlsplit(url).hostname or "localhost"
    try:
        return ipaddress.ip_address(host).is_private
    except ValueError:
        return host == "localhost"


def _key(settings: ModelSettings) -> str:
    """Never one from the environment: that is meant for another service."""
    try:
        key = (
            settings.base_url_key_file.expanduser().read_text("utf-8-sig", "replace").strip()
            if settings.base_url_key_file
            else ""
        )
    except OSError:
        return ""
    return key if key.isascii() and key.isprintable() else ""


def _served(settings: ModelSettings, model: str) -> _Model:
    listed = _call(settings, "models", _Models).data or []
    if named := [one for one in listed if one.id == model]:
        return named[0]
    if len(listed) == 1:
        return listed[0]
    if not model:
        raise Fault("bad_setup", f"the server has {len(listed)} models. Name one: harvest config set models.name NAME")
    return _Model(model)


def _call(settings: ModelSettings, path: str, form: type[T], body: object = None) -> T:
    import httpx2  # `status` loads this module, and calls nothing.

    try:
        response = httpx2.request(
            "POST" if body else "GET",
            f"{settings.base_url}/{path}",
            json=body,
            headers={"Authorization": f"Bearer {key}"} if (key := _key(settings)) else {},
            timeout=settings.timeout_seconds,
            trust_env=not _is_local(settings.base_url),  # A proxy would carry the text off this network.
        )
    except (httpx2.HTTPError, httpx2.InvalidURL) as error:
        raise connection_fault(f"{type(error).__name__} at models.base_url", error) from error
    if not response.is_success:
        raise status_fault(response.status_code, response.text, response.headers.get("retry-after", ""))
    try:
        return msgspec.json.decode(response.content, type=form)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise Fault("outage", "its reply could not be read. Check models.base_url", maybe_billed=True) from error
