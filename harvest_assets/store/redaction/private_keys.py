"""Private key blocks, also when numbered, quoted, escaped, or missing their first or last line."""

from collections.abc import Iterator

from harvest_assets.store.redaction.rule import Rule, Span, compiled, pattern_rule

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


RULES = (
    Rule("PRIVATE KEY", _find_blocks),
    pattern_rule("private-key", rf"{_BEGIN}{_BREAK}+[A-Za-z0-9+/=]{{8,}}(?:(?:{_BREAK}|[A-Za-z0-9+/=])*{_END})?"),
)
