"""The forward pass of a DeBERTa-v3 sequence classifier in numpy, which spares users a torch install.

It follows `DebertaV2ForSequenceClassification` of the transformers library, for a few unpadded sequences laid
end to end. Only attention takes them one by one: the dense layers are faster on all their tokens at once.
"""

from collections.abc import Sequence
from concurrent.futures import Executor
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from safetensors import safe_open

Floats = NDArray[np.float32]
Group = Sequence[Sequence[int]]  # Sequences of token ids.

# From the pinned model's config.json.
LAYERS, HEADS, HEAD_SIZE, BUCKETS, MAX_POSITIONS, EPSILON = 12, 6, 64, 256, 512, 1e-7
WORDS = "deberta.embeddings.word_embeddings.weight"
_OUTSIDE_LAYERS = ("deberta.embeddings.Layer", "deberta.encoder.Layer", "deberta.encoder.rel_", "pooler", "classifier")
_SHORT = 64  # Tokens. Most pairs are, and need only the near offsets.


def logits(weights: Path, groups: Sequence[Group], pool: Executor) -> list[Floats]:
    """For each group, one row per sequence, the same whatever other groups come with it.

    All groups pass a layer before the next is read, so only a twelfth of the weights is in memory.
    """
    ends = _Part(weights, "", *_OUTSIDE_LAYERS)
    hidden = [ends.normalize("deberta.embeddings", words) for words in _word_rows(weights, groups)]
    offsets = ends.normalize("deberta.encoder", ends.tensors["deberta.encoder.rel_embeddings.weight"])
    for index in range(LAYERS):
        hidden = list(pool.map(_Layer(weights, index, offsets).run, hidden, groups))
    return [ends.dense("classifier", _gelu(ends.dense("pooler.dense", first_tokens))) for first_tokens in hidden]


def _word_rows(weights: Path, groups: Sequence[Group]) -> list[Floats]:
    """The word table is two thirds of the file, so only the rows in use are read."""
    file: Any = safe_open(weights, framework="numpy")
    words = file.get_slice(WORDS)
    return [np.stack([words[token] for tokens in group for token in tokens]) for group in groups]


class _Part:
    """The tensors under `prefix` whose further name has one of these `starts`."""

    def __init__(self, weights: Path, prefix: str, *starts: str) -> None:
        file: Any = safe_open(weights, framework="numpy")
        names = [name for name in file.offset_keys() if name.startswith(tuple(prefix + start for start in starts))]
        self.tensors: dict[str, Floats] = {name.removeprefix(prefix): file.get_tensor(name) for name in names}

    def dense(self, name: str, rows: Floats) -> Floats:
        result: Floats = (self.tensors[f"{name}.weight"] @ rows.T).T
        result += self.tensors[f"{name}.bias"]
        return result

    def normalize(self, name: str, rows: Floats) -> Floats:
        centred = rows - rows.mean(axis=-1, keepdims=True)
        centred /= np.sqrt((centred * centred).mean(axis=-1, keepdims=True) + EPSILON)
        result: Floats = centred * self.tensors[f"{name}.LayerNorm.weight"] + self.tensors[f"{name}.LayerNorm.bias"]
        return result


class _Layer(_Part):
    def __init__(self, weights: Path, index: int, offsets: Floats) -> None:
        super().__init__(weights, f"deberta.encoder.layer.{index}.", "")
        self._is_last = index == LAYERS - 1
        self._offsets, self._projected = offsets, dict[int, tuple[Floats, Floats]]()

    def run(self, hidden: Floats, group: Group) -> Floats:
        starts = np.cumsum([0, *map(len, group[:-1])])
        heads = (np.split(self._heads(part, hidden), starts[1:], 1) for part in ("query", "key", "value"))
        mixed = np.concatenate([self._attend(*each) for each in zip(*heads, strict=True)])
        if self._is_last:  # The classifier reads only the first token of each.
            hidden, mixed = hidden[starts], mixed[starts]
        hidden = self.normalize("attention.output", hidden + self.dense("attention.output.dense", mixed))
        widened = _gelu(self.dense("intermediate.dense", hidden))
        return self.normalize("output", hidden + self.dense("output.dense", widened))

    def _attend(self, query: Floats, key: Floats, value: Floats) -> Floats:
        """Disentangled attention: content to content, content to offset, and offset to content."""
        buckets = _offset_buckets(query.shape[1])
        first = BUCKETS - _SHORT if len(buckets) <= _SHORT else 0
        if first not in self._projected:
            offsets = self._offsets[first : 2 * BUCKETS - first]
            self._projected[first] = self._heads("key", offsets), self._heads("query", offsets)
        offset_keys, offset_queries = (
            heads[:, buckets.min() - first : buckets.max() + 1 - first] for heads in self._projected[first]
        )
        token, bucket = np.arange(len(buckets)), buckets - buckets.min()
        scores = query @ key.mT
        scores += (query @ offset_keys.mT)[:, token[:, None], bucket]
        scores += (key @ offset_queries.mT)[:, token[None, :], bucket]
        scores = np.exp((scores - scores.max(axis=-1, keepdims=True)) / (3 * HEAD_SIZE) ** 0.5)
        mixed: Floats = (scores / scores.sum(axis=-1, keepdims=True)) @ value
        return mixed.swapaxes(0, 1).reshape(len(buckets), -1)

    def _heads(self, part: str, rows: Floats) -> Floats:
        projected = self.dense(f"attention.self.{part}_proj", rows)
        return projected.reshape(len(rows), HEADS, HEAD_SIZE).swapaxes(0, 1)


@lru_cache(64)
def _offset_buckets(length: int) -> NDArray[np.intp]:
    """The row of the offset table for each pair of tokens: exact when near, logarithmic when far."""
    offsets = np.subtract.outer(np.arange(length), np.arange(length))
    near = BUCKETS // 2
    distance = np.maximum(np.abs(offsets), near)
    far = np.ceil(np.log(distance / near) / np.log((MAX_POSITIONS - 1) / near) * (near - 1)) + near
    return np.where(distance > near, far * np.sign(offsets), offsets).astype(np.intp) + BUCKETS


def _gelu(x: Floats) -> Floats:
    """numpy has no erf, so this uses formula 26.2.17 of Abramowitz and Stegun, exact to 1e-7."""
    size = np.abs(x)
    t = 1 / (1 + 0.2316419 * size)
    series = t * (0.319381530 + t * (-0.356563782 + t * (1.781477937 + t * (-1.821255978 + t * 1.330274429))))
    tail = series * np.exp(-0.5 * x * x) * 0.3989422804
    return np.asarray(np.maximum(x, 0) - size * tail, np.float32)
