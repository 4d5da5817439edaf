"""What a model extractor does: it carries one request to a model. The gateway does everything else."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import cache
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, Protocol, runtime_checkable

from harvest_assets.store.home import Home

if TYPE_CHECKING:
    from pydantic import BaseModel

Billing = Literal["usd", "calls", "free"]
ServiceFault = Literal["outage", "overload", "bad_key", "spend_limit", "bad_setup"]
AnswerFault = Literal["refusal", "truncation", "malformed", "rejected"]

MAX_TOKENS = 4000  # Of an answer. Thinking counts toward it.


@cache
def schema_text(schema: "type[BaseModel]") -> str:
    return json.dumps(schema.model_json_schema())


def strict_schema(schema: "type[BaseModel]") -> dict[str, Any]:
    """OpenAI's structured output wants every object closed, with all its properties required and no defaults."""
    strict = schema.model_json_schema()
    for part in (strict, *strict.get("$defs", {}).values()):
        if "properties" in part:
            part |= {"additionalProperties": False, "required": list(part["properties"])}
            for described in part["properties"].values():
                described.pop("default", None)
    return strict


@dataclass(frozen=True)
class Usage:
    input_tokens: int = 0  # Cached ones included.
    output_tokens: int = 0
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0
    web_searches: int = 0


@dataclass(frozen=True)
class Request:
    model: str  # Empty for the agent's own default.
    system: str
    user: str
    schema: "type[BaseModel]"
    max_tokens: int = MAX_TOKENS

    @property
    def text(self) -> str:
        """All the text that counts as input."""
        return self.system + self.user + schema_text(self.schema)


@dataclass(frozen=True)
class Reply:
    text: str  # JSON that should fit the request's schema.
    usage: Usage | None = field(default_factory=Usage)  # None when unknown: the worst case then stays charged.
    fault: AnswerFault | None = None


class Fault(Exception):
    """No reply came. `maybe_billed` keeps the worst case charged, as when a call timed out."""

    def __init__(
        self, kind: ServiceFault | AnswerFault, detail: str, retry_after: float = 0, maybe_billed: bool = False
    ) -> None:
        super().__init__(detail)
        self.kind, self.retry_after, self.maybe_billed = kind, retry_after, maybe_billed


@dataclass(frozen=True)
class Wait:
    """Why there is no answer now."""

    reason: str  # A phrase for the user, with the remedy.
    holds_all: bool = True  # False when it concerns this request only, so that others may go ahead.
    at_cap: bool = False


class Window(NamedTuple):
    """How much of a subscription's allowance is used."""

    used_percent: float
    minutes: int
    resets_at: datetime

    @property
    def is_short(self) -> bool:
        return self.minutes < 24 * 60


@runtime_checkable
class ModelExtractor(Protocol):
    """Registered under `harvest.extractors`. Its module is loaded by `status`, so it imports nothing heavy."""

    name: str
    billing: Billing
    default_model: str

    def lacks(self, home: Home) -> str | None:
        """What the user must supply first, such as a key."""

    def gauge(self, home: Home) -> Sequence[Window]:
        """Empty when there is no gauge. Raises ValueError when there is one that cannot be read."""

    def send(self, home: Home, request: Request) -> Reply:
        """Makes exactly one attempt, or raises `Fault`."""


@runtime_checkable
class SmallContext(Protocol):
    """What a model extractor adds if its model may not take a whole packet. Packets then shrink to fit."""

    def context_tokens(self, home: Home, model: str) -> int:
        """The model's context size, for the request and the answer together. Raises `Fault`."""
