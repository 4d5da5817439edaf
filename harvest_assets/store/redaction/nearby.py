"""The general rule: a value that is no word, near a name that says it is secret, whatever the syntax between them.

The nearer the value, the less it has to look like a secret. `assignments` also takes plain words, where a syntax
leaves no doubt.
"""

import re
from collections.abc import Callable, Iterator
from enum import IntEnum
from functools import lru_cache, partial

from harvest_assets.store.redaction.rule import (
    Rule,
    Span,
    compiled,
    is_jumble,
    is_key,
    is_literal,
    is_password,
    is_stated_password,
    is_token,
    pattern_rule,
)

REACH = 200  # Bytes from a name to the end of its value's first part.
_MOST_WORDS = 10  # Between a name and its value.


class Name(IntEnum):
    VAGUE = 1  # Often not secret at all, so only a random value close by counts.
    KEY = 2  # Its value is generated.
    ACCOUNT = 3  # A password may follow, and so may much else.
    PASSWORD = 4  # Its value may be anything that a person made up.


_FOREIGN = (
    "passwort|kennwort|wachtwoord|contraseña|senha|mot de passe|hasło|lösenord|şifre|пароль"
    "|密码|密碼|口令|パスワード|비밀번호"
)
_NAMES = {
    Name.PASSWORD: rf"{_FOREIGN}|pass(?:word|wd|phrase|code)?|p/?wd?|psk|secret|cred(?:ential)?s?|identified by",
    Name.ACCOUNT: r"log ?in|sign[ -]?in|auth|securestring|crypt|pin|otp|one-time code",
    Name.KEY: r"token|bearer|cookie|(?:api|access|private|master|licen[cs]e|encryption|signing|client|app)[ _-]?key",
    Name.VAGUE: r"key|salt|hmac|sess(?:ion)?id|sid|appid",
}
_NAME = "(?i:{})".format("|".join(_NAMES.values()))
# RE2 alone passes over the many names that have only words after them. Groups, or a count of the words,
# would slow it several times over.
_NO_WORD = (
    r"[A-Za-z]{3}[_.-]?[0-9]|[0-9][A-Za-z]+[_.-]?[0-9]|[0-9][A-Za-z]{3}|[A-Za-z]{2}[!@#$%^&*+]+\w|\w[!@#$%^&*][\w!@#$%^&*]|[a-z][A-Z]{1,3}[a-z][A-Z]"
    r"|[0-9]{6}|[A-Za-z]{2}[0-9]{4}"
)
_HOLDER = r"\w*value|val|default|string|data"  # Labels that say only "here it is".
_ON_A_LATER_LINE = rf"[^\n]*\n(?:[^\n]*\n)??\W*(?:(?i:{_HOLDER})\W+)?[\w+/-]*?"
_WORTH_A_LOOK = rf"{_NAME}s?(?:[^a-z\n][^\n]*?|{_ON_A_LATER_LINE})(?:{_NO_WORD})|PIN\W+(?:is )?\d{{4}}"
_ANY_NO_WORD = re.compile(rf"{_NO_WORD}|\d{{4}}".encode())
_REST_OF_NAME = re.compile(rb"(?:[\w-]|\.(?=[A-Za-z])){0,80}")
_REST_OF_KEY = re.compile(rb"[\w+/=-]*")  # An encoded one may run on for kilobytes.
# The parts of a name that say it is about a secret: `PASSWORD_FILE`, `token_count`.
_ABOUT = re.compile(
    rb"(?i:[_-]?(?:ids?|name|file|path|dir|ur[il]|endpoint|host|type|len|length|min|max|size|limit|ttl|exp[a-z]*"
    rb"|policy|field|reset|ref|arn|version|method|provider|user[a-z]*)|[ _-]?count)(?![a-z])"
)
_NOT_SECRET = re.compile(
    rb"(?i)(?:(?:by|com|sur|over|under|tres|render|multi)pass|(?:mon|tur|hot)key"
    rb"|(?:public|pub|cache|foreign|sort|idempotency|page|next|continuation|host)[ _-]?(?:key|token))$"
)
# Words that only join a name to its value.
_JOINING = re.compile(
    r"(?i)is|was|be|to|as|of|now|the|a|my|our|its|it's|s|this|here|new|set|use|try|still|just|changed|reset|below|follows"
    r"|values|str|text|const|let|env|get|or|ist|es|est|é|是|为|は"
)
_HOLDS_VALUE = re.compile(_HOLDER, re.IGNORECASE)
_PLACING = re.compile(r"(?i)in|on|at|from|since|than|commit|revision|branch|version")  # What follows is a place.
_JUMBLE = re.compile(r"""(?<= )["'`]?([^\s"'`\\\0]{7,}[^\s"'`\\\0.,])""")
_ACCOUNT_FIRST = re.compile(r"[\w.@-]+[/:=](?=[^/:=]+$)")
_PIECE = re.compile(
    r"""(?P<line>\r?\n|\\+n)|(?P<stop>[\0…]|[.?!](?= [A-Z][a-z]*\b[ ']))|\\+[rt]"""
    r"""|(?P<quote>["'`])(?P<quoted>(?![,:;}\])])[^\s"'`\\\0]+)\\*(?P=quote)(?P<key> ?[:=](?!=))?"""
    r"""|(?P<label>[A-Za-z_][\w.-]*)(?P<sign>=(?=[^\s=])(?!\\[nr]|["'](?:$|[\s,}]))|:(?!//)| = )"""
    r"""|(?P<bare>[A-Za-z0-9@#$!%+/_~À-ɏЀ-ӿ](?:[^\s"'`\\\0<>|,;\u2010-\uffff]|[,;](?=\w+(?:\s|$)))*)|[^\x00-\x7f]"""
)


def _names(data: bytes) -> Iterator[tuple[Name, bytes, int, bool]]:
    """Each telling name that has something other than words after it: its kind, itself, its end, and if it is whole."""
    for passage in compiled(_WORTH_A_LOOK).finditer(data):
        for match in compiled(_NAME).finditer(data, passage.start(), passage.end()):
            start, end = match.span()
            word, before, after = data[start:end], data[max(0, start - 14) : start], data[end : end + 2]
            if after[:1] == b"s" and not after[1:].islower():
                end += 1
            elif word.isascii() and (after[:1].islower() or (after[:1].isupper() and word.isupper())):
                continue  # Only the start of a word, as in "passed" and "keyboard".
            rest = _matched(_REST_OF_NAME, data, end) if word.isascii() else b""
            is_in_path = before.endswith(b"/") and data.startswith(b"/", end + len(rest))
            kind = _kind(word, before, after)
            if not kind or is_in_path or _NOT_SECRET.search(before + word) or _ABOUT.match(data, end):
                continue
            if _ANY_NO_WORD.search(data, end + len(rest), end + REACH):
                yield kind, word, end + len(rest), not rest.islower()


def _matched(pattern: re.Pattern[bytes], data: bytes, position: int) -> bytes:
    return found[0] if (found := pattern.match(data, position)) else b""


@lru_cache(maxsize=256)
def _usual_kind(word: bytes) -> Name:
    return next(kind for kind, names in _NAMES.items() if compiled(f"(?i){names}").fullmatch(word))


def _kind(word: bytes, before: bytes, after: bytes) -> Name | None:
    """Some names are also everyday words, and tell more as part of an identifier."""
    in_identifier = before[-1:].isalpha() or before[-1:] in (b"_", b"-", b".")
    if word.lower() == b"pass" and not in_identifier and after[:1] not in (b"=", b":", b'"', b"'"):
        return Name.ACCOUNT
    if word == b"PASS" and not in_identifier and after[:1] != b"=":
        return None  # A test runner's report.
    if word.lower() == b"key" and in_identifier and (word.isupper() or before[-1:] == b"-"):
        return Name.KEY
    return _usual_kind(word)


def _values_after(text: str) -> Iterator[tuple[int, str, int]]:
    """What might be the name's value: its place, itself, and how many words lie between that are not mere joints."""
    words = distance = lines = 0
    holds_value, owned = True, False  # On a later line, or after another name, a value is not this name's.
    for piece in _PIECE.finditer(text):
        if piece["stop"] or words > _MOST_WORDS or lines > 3 or piece.start() > REACH:
            return
        if piece["line"]:
            lines, holds_value, owned = lines + 1, not distance or text[: piece.start()].rstrip()[-1:] in ":?", False
            continue
        label = piece["label"] or (piece["key"] and piece["quoted"][0].isalpha())
        group = "label" if piece["label"] else "quoted" if piece["quoted"] else "bare"
        if not (word := piece[group]):
            continue
        if not lines and (whole := _JUMBLE.match(text, text.rfind(" ", 0, piece.start()) + 1)) and is_jumble(whole[1]):
            yield whole.start(1), whole[1], distance  # Its punctuation is no syntax.
        if group == "bare":
            word = word.rstrip(".,:)]}?").removesuffix("**")
        if _HOLDS_VALUE.fullmatch(word):
            holds_value, owned, distance = True, False, 0
        elif label:
            starts_entry = lines or piece["key"] or piece["sign"] != ":" or text[: piece.start()].rstrip()[-1:] == ","
            owned = bool(starts_entry) and not _JOINING.fullmatch(word)
            distance += not _JOINING.fullmatch(word)
        elif (lines and not holds_value) or owned:
            owned, distance = False, distance + 1
        elif lines and group == "bare" and text[piece.end() :].lstrip(" ")[:1].isalnum():
            holds_value, distance = False, distance + 1  # A line of prose or output, and no answer.
        elif lines or not _JOINING.fullmatch(word):
            if account := _ACCOUNT_FIRST.match(word):
                yield piece.start(group) + account.end(), word[account.end() :], distance + 1
            yield piece.start(group), word, distance
            distance, holds_value = distance + 1, holds_value and not lines
            owned = bool(words and _PLACING.fullmatch(word)) and not text[piece.end() :].startswith((" with ", " as "))
        words += 1


def _is_secret(kind: Name, name: bytes, value: str, distance: int) -> bool:
    if name.lower() == b"pin":
        return not distance and name.isupper() and value.isdigit() and 4 <= len(value) <= 8
    if kind is Name.VAGUE:
        return distance <= 3 and is_key(value, hashes=not distance and len(value) == 32)  # Not a commit or a UUID.
    if is_key(value, hashes=distance <= (3 if kind is not Name.ACCOUNT or len(value) == 32 else 0)):
        return True
    if kind is Name.KEY:
        return not distance and is_password(value, strong=True)
    return is_password(value, strong=bool(distance) or kind is Name.ACCOUNT)


def _find(data: bytes) -> Iterator[Span]:
    covered = 0
    for kind, name, end, is_whole in _names(data):
        if end < covered:
            continue
        text = data[end : end + 2 * REACH].decode(errors="ignore")  # The window may cut a character.
        for place, value, distance in _values_after(text):
            if _is_secret(kind, name, value, distance + (not is_whole)):  # `credential-helper` tells less.
                start = end + len(text[:place].encode())
                covered = max(covered, start + len(value.encode()))
                covered += len(_matched(_REST_OF_KEY, data, covered))
                yield Span(start, covered, "password" if kind >= Name.ACCOUNT else "secret")
                if not distance:
                    break


def _value_first(kind: str, names: str, is_secret: Callable[[str], bool]) -> Rule:
    """A rule for a value that comes before its name, as in "use X as the password"."""
    joint = r"(?: as |(?: is| was| as| for| \||,| -) (?:the|my|our|its|your) | \((?:the )?)"
    tail = rf"{joint}(?:[A-Za-z]+ ){{0,2}}(?i:{names})\b"
    return pattern_rule(kind, rf"""([^\s"'`\\\x00=:(]+?)["'`]?{tail}""", is_secret)._replace(trigger=tail)


def _is_made_up(value: str) -> bool:
    return is_password(value, strong=True) or is_key(value, hashes=len(value) == 32)


def _is_quoted_password(value: str) -> bool:
    """Quotes that close one string and open the next hold code: `"password is " + x + "."`."""
    return value[0].isalnum() and is_literal(value)


def _is_lone_password(value: str) -> bool:
    """The line below an empty field may also be the next field."""
    return not re.search(r"[=:]\w|^[A-Z\d_]+=$", value) and is_stated_password(value)


def _is_stated_key(value: str) -> bool:
    return is_password(value, strong=True) or bool(re.fullmatch(r"[\w+/=-]{16,}", value) and is_token(value))


# A sentence that says what the secret is, however many words say what it is for.
_IS = r"(?: (?:for|of|to|on) (?:\S+ ){0,3}\S+| \([^()\n]+\))?(?: (?:is|was|to|is now):?) +"
_PASSWORD_IS = rf"(?i:pass(?:word|phrase){_IS})"
_PASSWORD_BELOW = r"(?i:pass(?:word|phrase))(?::\r?\n|\r?\n *value: ) *"
_STATED = r"""(?:\\*["'`])?([^\s"'`\\\x00]*[^\s"'`\\\x00.,;:)?])"""

RULES = (
    Rule(rf"{_NAME}s?[^a-z]", _find),
    _value_first("password", _NAMES[Name.PASSWORD], _is_made_up),
    _value_first("secret", f"{_NAMES[Name.KEY]}|secret", partial(is_key, hashes=True)),
    pattern_rule("password", rf"(?:{_PASSWORD_IS}|(?i:with (?:the )?password )){_STATED}", is_stated_password),
    pattern_rule("password", rf"""{_PASSWORD_IS}\\*["']([^"'\\\n\x00]{{4,}})\\*["']""", _is_quoted_password),
    pattern_rule("password", rf"""{_PASSWORD_BELOW}{_STATED}["']?(?:\r?\n|$)""", _is_lone_password),
    pattern_rule("secret", rf"(?i:(?:token|secret|api key){_IS}){_STATED}", _is_stated_key),
)
