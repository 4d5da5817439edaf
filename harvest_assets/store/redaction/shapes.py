"""Secrets and addresses known by their shape or their place."""

import re
from functools import partial

from harvest_assets.store.redaction.rule import pattern_rule
from harvest_assets.store.redaction.values import is_literal, is_password, is_token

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


RULES = (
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
