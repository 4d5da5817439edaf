"""DeBERTa's token ids. Its whole tokenizer takes 100 MB, so one is made with only the pieces that the texts hold."""

from collections.abc import Sequence
from functools import cache
from typing import Any, NamedTuple

import msgspec
from tokenizers import Tokenizer
from tokenizers.models import Unigram

from harvest_assets.models.hub import NLI, opening

MAX_TOKENS = 512


class _Vocabulary(NamedTuple):
    frame: str  # The tokenizer's file, with no pieces but the special ones.
    ids: dict[str, int]
    scores: list[float]
    kept: list[str]  # The special pieces, and the rarest, whose score sets that of an unknown character.
    unknown: int
    longest: int


def token_ids(pairs: Sequence[tuple[str, str]]) -> list[list[int]]:
    vocabulary = _vocabulary()
    tokenizer = Tokenizer.from_str(vocabulary.frame)
    texts = [tokenizer.normalizer.normalize_str(text) for pair in pairs for text in pair]
    words = {word for text in texts for word, _ in tokenizer.pre_tokenizer.pre_tokenize_str(text)}
    sizes = range(1, vocabulary.longest + 1)
    parts = {word[at : at + size] for word in words for at in range(len(word)) for size in sizes[: len(word) - at]}
    parts |= {f"▁{part}" for part in parts}  # A word also starts after a special token.
    pieces = dict.fromkeys([*vocabulary.kept, *sorted(parts & vocabulary.ids.keys(), key=vocabulary.ids.__getitem__)])
    scored = [(piece, vocabulary.scores[vocabulary.ids[piece]]) for piece in pieces]
    tokenizer.model = Unigram(scored, vocabulary.unknown)
    tokenizer.no_padding()
    tokenizer.enable_truncation(MAX_TOKENS)
    return [
        [vocabulary.ids.get(token, vocabulary.unknown) for token in tokenizer.encode(*pair).tokens] for pair in pairs
    ]


@cache
def _vocabulary() -> _Vocabulary:
    with opening(NLI) as files:
        whole: dict[str, Any] = msgspec.json.decode(files.tokenizer.read_bytes())
        pieces, unknown = whole["model"]["vocab"], whole["model"]["unk_id"]
        special = [(token["content"], 0.0) for token in whole["added_tokens"] if token["id"] >= len(pieces)]
        ids = {piece: number for number, (piece, _) in enumerate(pieces + special)}
        scores = [score for _, score in pieces + special]
        kept: list[Any] = [*pieces[: unknown + 1], *special, min(pieces, key=lambda entry: entry[1])]
        whole["model"]["vocab"] = kept
        frame = msgspec.json.encode(whole).decode()
        return _Vocabulary(frame, ids, scores, [piece for piece, _ in kept], unknown, max(map(len, ids)))
