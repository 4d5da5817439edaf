"""Secrets known by the name they are given: in environment files, YAML, JSON, code, flags and query strings."""

import re
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

from harvest_assets.store.redaction.rule import Rule, Span, compiled
from harvest_assets.store.redaction.values import is_code, is_literal, is_random, is_token

_PASSWORD = r"pass(?:word|wd|phrase)|(?:[_.-]|db|pg|sql|admin|root|user|smtp)(?:pass|pwd?)|secret"
_TOKEN = r"token|credentials?|(?:api|access|account|auth|private|secret)[_-]?key|_auth|\b(?:pass|pwd)"
_MAYBE_SECRET = rf"(?:{_PASSWORD}|{_TOKEN})[_-][a-z0-9]+|_key|_key_base|_pat"
_SEPARATOR = r"""(?:\\*["'`]\]?|\*\*)?(?:(?:: ?(?:str|string))?[ \t]*=>?|[ \t]*:=?)(?:\*\* )?[ \t]*"""
_ASSIGNMENT = rf"(?i)({_PASSWORD}|{_TOKEN}|{_MAYBE_SECRET})({_SEPARATOR})"
_FLAG = r"--(?:[a-z]+-)*(password|passphrase|pass|secret|token|(?:api|access|secret)-?key)([ \t]+)"

_VALUE = re.compile(
    rb"""\\++"((?:[^"\\\n]|\\++[^"\\\nn])++)"""  # In quotes that are escaped for JSON.
    rb"""|"((?:[^"\\\n]|\\.)++)|'([^'\n]++)|`([^`\n]++)"""
    rb"""|(?P<bare>(?![=>])(?:[^\s"'`\\\0&;,]|[&;,](?=[^\s"'`\\\0&;,])(?![\w-]{1,40}[=:]))++)"""
)
_NESTING = 2  # How deep to look for assignments inside a value that is not itself a secret, such as a URL.


class Assignment(NamedTuple):
    name: str
    separator: str
    value: str
    is_quoted: bool
    ends_line: bool

    def kind_of_secret(self) -> str | None:
        if self.name == "PASS" and self.separator.startswith(":"):  # A test runner's report.
            return None
        if re.fullmatch(_PASSWORD, self.name, re.IGNORECASE):
            return ("secret" if self.name.lower() == "secret" else "password") if self._holds_password() else None
        if re.fullmatch(_TOKEN, self.name, re.IGNORECASE):
            return "secret" if is_token(self.value) and (self.is_quoted or not is_code(self.value)) else None
        return "secret" if is_random(self.value) and is_token(self.value) and self.name[-2:].lower() != "id" else None

    def _holds_password(self) -> bool:
        value = self.value
        if len(value) < 4 or value != value.strip() or not is_literal(value):
            return False
        if self.is_quoted:
            return True
        if self.separator.isspace():
            return not value.startswith("-") and (len(value) >= 8 or not value.isalpha())
        if self.separator == "=" and self.name.isupper():  # An environment variable, or a keyword argument in capitals.
            return not re.match(r"[a-z_]+[.(\[]", value)
        is_yaml_word = self.separator == ": " and self.ends_line and re.fullmatch("[a-z]{6,}", value)
        return bool(is_yaml_word) or not is_code(value)


def _find(pattern: str, data: bytes, depth: int = 0) -> Iterator[Span]:
    position = 0
    while named := compiled(pattern).search(data, position):
        position = named.end()
        if not (found := _VALUE.match(data, position)):
            continue
        start, position = found.span(found.lastindex or 0)
        is_quoted = found.lastgroup != "bare"
        value = data[start:position] if is_quoted else data[start:position].rstrip(b")}].")
        name, separator = (data[slice(*named.span(group))].decode() for group in (1, 2))
        ends_line = data[position : position + 1] in b"\r\n\\"
        if kind := Assignment(name, separator, value.decode(), is_quoted, ends_line).kind_of_secret():
            yield Span(start, start + len(value), kind)
        elif depth < _NESTING and len(value) > 8:
            yield from (span.shifted(start) for span in _find(pattern, value, depth + 1))


RULES = tuple(Rule(pattern, partial(_find, pattern)) for pattern in (_ASSIGNMENT, _FLAG))
