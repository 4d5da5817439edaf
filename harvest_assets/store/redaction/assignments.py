"""Secrets known by the name they are given: in environment files, YAML, JSON, code, flags and query strings."""

import re
from collections.abc import Iterator

from harvest_assets.store.redaction.rule import Rule, Span, compiled, last_group
from harvest_assets.store.redaction.values import is_code, is_literal, is_random, is_token

_PASSWORD = r"pass(?:word|wd|phrase)|[_.-](?:pass|pwd?)|\b(?:pass|pwd)"
_TOKEN = r"secret|token|credentials?|(?:api|access|account|auth|private|master|license)[_-]?key|_key|_auth|_pat"
_SEPARATOR = r"""(?:\\*["'`]\]?|\*\*)?(?:: ?(?:str|string|String))?[ \t]*(?::=|=>|[:=])(?:\*\* )?[ \t]*"""
# Quotes escaped for JSON, plain quotes, then a bare word. NUL stands for an earlier replacement.
_VALUE = (
    r"""(?:\\+"((?:[^"\\\n]|\\+[^"\\\nn])+)|"((?:[^"\\\n]|\\.)+)|'([^'\n]+)|`([^`\n]+)"""
    r"""|([^\s"'`\\=>,;&\x00][^\s"'`\\\x00]*))"""
)
_BARE_GROUP = 7
_ASSIGNMENT = rf"((?i:{_PASSWORD}|{_TOKEN})(?:[_-][A-Za-z0-9]+)?)({_SEPARATOR}){_VALUE}"
_FLAG = rf"(?:^|\s)--(?:[a-z]+-)*(pass(?:word|phrase)?|secret|token|(?:api|access|secret)-?key)([ \t]+){_VALUE}"

_PASSWORD_NAME = re.compile(r"(?i).*(?:pass(?:word|wd|phrase)?|pwd?|secret)")
_TOKEN_NAME = re.compile(r"(?i).*(?:token|credentials?|[a-z][_-]?key|auth)")
_END_OF_BARE_VALUE = re.compile(r"[&;,](?=[\w -]{1,40}(?:[=:]|$))|[,;)}\].]{1,8}$")


def _is_secret(name: str, separator: str, value: str, is_quoted: bool, ends_line: bool) -> bool:
    if _PASSWORD_NAME.fullmatch(name) and name.lower() not in ("pass", "pwd"):
        if len(value) < 4 or not is_literal(value) or value != value.strip() or value.startswith("-"):
            return False
        is_shell = separator.isspace() or (separator == "=" and name.isupper() and "(" not in value)
        is_yaml_word = separator == ": " and ends_line and len(value) >= 6 and value.isalpha() and value.islower()
        return is_quoted or is_shell or is_yaml_word or not is_code(value)
    if _TOKEN_NAME.fullmatch(name) or name.lower() in ("pass", "pwd"):
        return is_token(value) and (is_quoted or not is_code(value))
    return is_random(value) and is_token(value) and not name.lower().endswith("id")


def _rule(pattern: str) -> Rule:
    def find(data: bytes) -> Iterator[Span]:
        position = 0
        while match := compiled(pattern).search(data, position):
            start, end = last_group(match)
            name, separator = data[match.start(1) : match.end(1)].decode(), data[match.start(2) : match.end(2)].decode()
            value = data[start:end].decode()
            is_quoted = match.lastindex != _BARE_GROUP
            if not is_quoted and (stop := _END_OF_BARE_VALUE.search(value)):
                value = value[: stop.start()]
                end = start + len(value.encode())
            if _is_secret(name, separator, value, is_quoted, ends_line=data[end : end + 1] in b"\r\n\\"):
                yield Span(start, end, "password" if "pass" in name.lower() else "secret")
            position = end

    return Rule(pattern, find)


RULES = (_rule(_ASSIGNMENT), _rule(_FLAG))
