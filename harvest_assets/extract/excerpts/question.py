"""The request that asks for an excerpt's findings, and the form of the answer."""

from functools import cache
from pathlib import Path

from pydantic import BaseModel

from harvest_assets.extract.models.protocol import Request
from harvest_assets.extract.protocol import Category, Confidence, Kind
from harvest_assets.store.ids import stable_id


class CitedQuote(BaseModel):
    turn_id: str
    quote: str


# Limits on counts and lengths are checked afterwards: here, one overlong finding would void the whole answer.
class ModelFinding(BaseModel):
    quotes: list[CitedQuote]
    kind: Kind
    category: Category
    text: str
    files: list[str]
    confidence: Confidence


class Answer(BaseModel):
    findings: list[ModelFinding]


def request_for(model: str, excerpt_text: str) -> Request:
    return Request(model, _prompt(), excerpt_text, Answer)


@cache
def prompt_version() -> str:
    return stable_id(_prompt(), Answer.model_json_schema(), length=8)


@cache
def _prompt() -> str:
    return Path(__file__).with_name("prompt.md").read_text("utf-8")
