"""Secrets and addresses known by their shape, their place, or the name that they are given."""

import re
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

from harvest_assets.store.redaction.rule import (
    Rule,
    Span,
    compiled,
    is_code,
    is_key,
    is_literal,
    is_password,
    is_random,
    is_token,
    pattern_rule,
)

# Private key blocks, also when numbered, quoted, escaped, or missing their first or last line.

LONGEST_KEY = 32_768  # A 16,384-bit RSA key takes 13 kB.
_LONGEST_GAP = 200  # Room between two lines of a key for headers, line numbers or a file name.

_LABEL = r"[A-Z0-9 ]*PRIVATE KEY(?: BLOCK)? ?-{4,5}"
_BEGIN, _END = rf"-{{4,5}} ?BEGIN {_LABEL}", rf"-{{4,5}} ?END {_LABEL}"
_BREAK = r"(?:\s|\\+[nr])"
_PIECE = rf"({_BEGIN})|({_END})|[A-Za-z0-9+/]{{40,}}=*"
_SHORT_LAST_LINE = r"(?:\r?\n|\\+[nr])+[^A-Za-z\n\x00]{0,12}[A-Za-z0-9+/]+=*"


def _blocks(data: bytes) -> Iterator[list[Span]]:
    block: list[Span] = []
    for match in compiled(_PIECE).finditer(data):
        piece = Span(match.start(), match.end(), ("body", "begin", "end")[match.lastindex or 0])
        if block and (piece.kind == "begin" or block[-1].kind == "end" or piece.start - block[-1].end > _LONGEST_GAP):
            yield block
            block = []
        block.append(piece)
    yield block


def _find_blocks(data: bytes) -> Iterator[Span]:
    for block in _blocks(data):
        kinds = {piece.kind for piece in block}
        if "body" in kinds and len(kinds) > 1:
            rest = None if "end" in kinds else compiled(_SHORT_LAST_LINE).match(data, block[-1].end)
            yield Span(block[0].start, rest.end() if rest else block[-1].end, "private-key")


PRIVATE_KEY_RULES = (
    Rule("PRIVATE KEY", _find_blocks),
    pattern_rule("private-key", rf"{_BEGIN}{_BREAK}+[A-Za-z0-9+/=]{{8,}}(?:(?:{_BREAK}|[A-Za-z0-9+/=])*{_END})?"),
)


# A word also starts after an escaped character, a colour code or a URL escape.
_START = r"(?:^|[^A-Za-z0-9]|\\[nrtbf]|\\u[0-9a-fA-F]{4}|\\x[0-9a-f]{2}|\[[0-9;]*m|%[0-9A-F]{2})"
_QUOTE = r"""(?:\\*["'`])?"""
_WORD = r"""[^\s"'`\\\x00]"""

# Kingfisher wants these whole and followed by a space or quote. In a transcript they are also cut short or run on.
_COMMON_KEYS = {
    "github-token": r"(?:gh[pousr]|github_pat)_\w{16,}",
    "gitlab-token": r"glpat-[\w-]{16,}",
    "api-key": r"sk-[\w-]{20,}|AIza[\w-]{30,}|(?:hf|npm|gsk)_[A-Za-z0-9]{30,}",
    "stripe-key": r"[sr]k_(?:live|test)_\w{12,}|whsec_\w{16,}",
    "aws-key": r"(?:AKIA|ASIA)[A-Z0-9]{16,}",
    "slack-token": r"(?:xox[abeprs]|xapp)-[\w-]{16,}",
    "jwt": r"eyJ[\w-]{8,}\.[\w-]{8,}(?:\.[\w-]*[\w])*",
}
_NOT_A_MAILBOX = re.compile(
    r"^git@|@\dx\.|\.(?:png|jpe?g|svg|gif|webp|js|jsx|tsx?|json|css|txt|html|md|rb|service|patch)$"
)


_is_weak, _is_strong = partial(is_password, strong=False), partial(is_password, strong=True)


def _is_generated(key: str) -> bool:
    return "xxxxxx" not in key.lower() and not re.fullmatch("[a-z_-]+", key)


def _is_mailbox(address: str) -> bool:
    return bool(address) and not _NOT_A_MAILBOX.search(address)


SHAPE_RULES = (
    *(pattern_rule(kind, f"{_START}({key})", _is_generated) for kind, key in _COMMON_KEYS.items()),
    pattern_rule("password", r"""://[^\s:/@"'`\x00]*:([^\s/"'`\x00]+)@[\w\[$]""", is_literal),
    pattern_rule("token", r"://([\w-]{20,})@\w", is_token),
    pattern_rule(
        "authorization",
        rf"(?i)authorization{_QUOTE}\]?[ \t]*[:=,][ \t]*{_QUOTE}(?:basic|bearer|token|bot|apikey) +([\w+/=.~|-]{{8,}})",
        is_literal,
    ),
    pattern_rule("authorization", rf"(?i)(?:bearer +|authorization{_QUOTE}: *{_QUOTE})([\w+/=.~-]{{16,}})", is_token),
    pattern_rule("cookie", r"""(?i)cookie: *([\w.-]+=[^\r\n"'`\\\x00]{16,})""", is_literal),
    pattern_rule("secret", r"(?i)[?&](?:key|sig|signature|x-amz-signature)=([\w%+/=-]{16,})", is_token),
    pattern_rule(
        "password", rf"curl (?:(?:[^\n|;]|\\\n)*?\s)?(?:-u ?|--user[ =]){_QUOTE}[\w.@-]*:({_WORD}+)", is_literal
    ),
    pattern_rule("password", rf"(?:mysql|mariadb)\w* (?:[^\n|;&]*? )?-p{_QUOTE}({_WORD}{{4,}})", is_literal),
    pattern_rule(
        "password", rf"(?:sshpass -p|docker login [^\n|;&]*?-p|redis-cli [^\n|;&]*?-a) {_QUOTE}({_WORD}+)", is_literal
    ),
    pattern_rule("password", r"(?i)(?:identified by|(?:with|encrypted|login) password) '([^'\n]+)'", is_literal),
    pattern_rule("password", r"(?i)(?:[?&;]|--(?:[a-z]+-)*)password=([A-Za-z]{4,})(?:$|[\s&;\"'])", is_literal),
    pattern_rule("password", r"(?i)<password>([^<\n]+)</", is_literal),
    pattern_rule("password", rf"(?:ENV|ARG|SetEnv|setx) +\w*PASS(?:WORD|WD)? +{_QUOTE}({_WORD}{{4,}})", is_literal),
    pattern_rule("password", rf"machine\s+\S+\s+login\s+\S+\s+password\s+({_WORD}+)", is_literal),  # .netrc
    # Where an account's name or a short flag stands in for a telling name.
    pattern_rule("password", rf"(?:^|[\s\"'=(])[\w.-]+:({_WORD}+)@[\w(/]", _is_weak),
    pattern_rule("password", rf" \w+/({_WORD}+)@[A-Za-z/]", _is_strong),
    pattern_rule("password", rf" (?:-[uUDl]|--user\w*)[ =]?[^\n|;&]*? -[pPw] ?{_QUOTE}({_WORD}+)", _is_weak),
    pattern_rule("password", rf"mkdir -p()|(?: -[pPwak]| p:) ?{_QUOTE}({_WORD}{{8,}})", _is_strong),
    pattern_rule("password", rf" (?:-[uUa]|--user\w*)[ =]{_QUOTE}[\w.@-]+[:%,]({_WORD}+)", _is_weak),
    pattern_rule(
        "password", rf"(?:echo|printf) {_QUOTE}(?:\w+:)?({_WORD}+){_QUOTE} *\|[^\n|]*(?:sudo -S|passw)", _is_weak
    ),
    pattern_rule("password", rf":(?:\d{{4,5}}|\*):[\w*-]+:[\w-]+:({_WORD}+)", _is_weak),  # .pgpass
    pattern_rule("password", rf"(?:\b(?:admin|root)|@[\w.-]+\.[a-z]+)(?: ?/ ?|:)({_WORD}*[\w!])", _is_strong),
    # The empty groups use up what is no mailbox: `scheme://user@host`, `user@host:path` and an escaped `\n@name`.
    pattern_rule(
        "email",
        r"://[\w.%+:\x00-]+@[\w.-]+()|[\w.+-]+@[\w.-]+:[\w/~]()|\\[nrt]@()"
        r"|(?:\\[nrt]|\\u[0-9a-f]{4})?(\w[\w.%+-]*@(?:[A-Za-z0-9-]+\.)+[A-Za-z]{2,})\b",
        _is_mailbox,
    ),
)


# Secrets known by the name they are given: in environment files, YAML, JSON, code, flags and query strings.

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


def _find_assigned(pattern: str, data: bytes, depth: int = 0) -> Iterator[Span]:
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
            yield from (span.shifted(start) for span in _find_assigned(pattern, value, depth + 1))


ASSIGNMENT_RULES = tuple(Rule(pattern, partial(_find_assigned, pattern)) for pattern in (_ASSIGNMENT, _FLAG))


# Tables, where a column's heading is the telling name: CSV, Markdown, and what database shells print.

_NAME = r'(?i:pass(?:word|wd)?|pwd|secret|token|(?:api|access)[ _]?key)[ "*]*'
_HEADING = rf'[ "*]*(?:\w+[ _])?{_NAME}'
_HEADER = rf"[|,;\t]{_HEADING}(?:[|,;\t]|\r?\n)|(?:^|\n){_HEADING}[|,;\t]"
_RULING = re.compile(rb"[-+|=: \r]+")


def _find_in_columns(data: bytes) -> Iterator[Span]:
    position = 0
    while found := compiled(_HEADER).search(data, position):
        middle = (found.start() + found.end()) // 2
        start, position = data.rfind(b"\n", 0, middle) + 1, data.find(b"\n", middle) + 1
        if not position:
            return
        delimiter = re.findall(rb"[|,;\t]", data[found.start() : found.end()])[0]
        headings = data[start:position].rstrip(b"\r\n").split(delimiter)
        columns = [index for index, cell in enumerate(headings) if compiled(_HEADING).fullmatch(cell)]
        while columns and position < len(data):
            end = data.find(b"\n", position) + 1 or len(data)
            cells = data[position:end].split(delimiter)
            if len(cells) == len(headings):
                yield from _in_row(cells, columns, position)
            elif not _RULING.fullmatch(data[position:end].rstrip(b"\n")):
                break
            position = end


def _in_row(cells: list[bytes], columns: list[int], position: int) -> Iterator[Span]:
    for index, cell in enumerate(cells):
        value = cell.strip(b' "`\r\n') if index in columns else b""
        if b" " not in value and (is_password(value.decode(), strong=False) or is_key(value.decode(), hashes=True)):
            yield Span(0, len(value), "secret").shifted(position + cell.index(value))
        position += len(cell) + 1


COLUMN_RULES = (Rule(rf"{_NAME}[|,;\t\r\n]", _find_in_columns),)
