"""The forward pass of a DeBERTa-v3 sequence classifier in numpy, which spares users a torch install.

It follows `DebertaV2ForSequenceClassification` of the transformers library, for a few unpadded sequences laid
end to end. Only attention takes them one by one: the dense layers are faster on all their tokens at once.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from safetensors import safe_open

Floats = NDArray[np.float32]

# From the pinned model's config.json.
LAYERS, HEADS, HEAD_SIZE, BUCKETS, MAX_POSITIONS, EPSILON = 12, 6, 64, 256, 512, 1e-7
WORDS = "deberta.embeddings.word_embeddings.weight"


class Deberta:
    def __init__(self, weights: Path) -> None:
        file: Any = safe_open(weights, framework="numpy")
        # The word table is two thirds of the file, so it stays mapped and only the rows in use are read.
        self._words = file.get_slice(WORDS)
        self._tensors = {name: _read(weights, name) for name in file.offset_keys() if name != WORDS}
        self._layers = [f"deberta.encoder.layer.{index}" for index in range(LAYERS)]
        offsets = self._normalize("deberta.encoder", self._tensors["deberta.encoder.rel_embeddings.weight"])
        self._offset_keys = {layer: self._heads(layer, "key", offsets) for layer in self._layers}
        self._offset_queries = {layer: self._heads(layer, "query", offsets) for layer in self._layers}

    def logits(self, sequences: Sequence[Sequence[int]]) -> Floats:
        """One row per sequence of token ids."""
        words = np.stack([self._words[token] for tokens in sequences for token in tokens])
        hidden = self._normalize("deberta.embeddings", words)
        starts = np.cumsum([0, *map(len, sequences[:-1])])
        buckets = [_offset_buckets(len(tokens)) for tokens in sequences]
        for layer in self._layers:
            heads = (np.split(self._heads(layer, part, hidden), starts[1:], 1) for part in ("query", "key", "value"))
            mixed = np.concatenate([self._attend(layer, *each) for each in zip(*heads, buckets, strict=True)])
            if layer == self._layers[-1]:  # The classifier reads only the first token of each.
                hidden, mixed = hidden[starts], mixed[starts]
            attended = self._dense(f"{layer}.attention.output.dense", mixed)
            hidden = self._normalize(f"{layer}.attention.output", hidden + attended)
            widened = _gelu(self._dense(f"{layer}.intermediate.dense", hidden))
            hidden = self._normalize(f"{layer}.output", hidden + self._dense(f"{layer}.output.dense", widened))
        return self._dense("classifier", _gelu(self._dense("pooler.dense", hidden)))

    def _attend(self, layer: str, query: Floats, key: Floats, value: Floats, buckets: NDArray[np.intp]) -> Floats:
        """Disentangled attention: content to content, content to offset, and offset to content."""
        used = slice(buckets.min(), buckets.max() + 1)
        token, bucket = np.arange(len(buckets)), buckets - used.start
        scores = query @ key.mT
        scores += (query @ self._offset_keys[layer][:, used].mT)[:, token[:, None], bucket]
        scores += (key @ self._offset_queries[layer][:, used].mT)[:, token[None, :], bucket]
        scores = np.exp((scores - scores.max(axis=-1, keepdims=True)) / (3 * HEAD_SIZE) ** 0.5)
        mixed: Floats = (scores / scores.sum(axis=-1, keepdims=True)) @ value
        return mixed.swapaxes(0, 1).reshape(len(buckets), -1)

    def _heads(self, layer: str, part: str, rows: Floats) -> Floats:
        projected = self._dense(f"{layer}.attention.self.{part}_proj", rows)
        return projected.reshape(len(rows), HEADS, HEAD_SIZE).swapaxes(0, 1)

    def _dense(self, name: str, rows: Floats) -> Floats:
        result: Floats = (self._tensors[f"{name}.weight"] @ rows.T).T
        result += self._tensors[f"{name}.bias"]
        return result

    def _normalize(self, name: str, rows: Floats) -> Floats:
        centred = rows - rows.mean(axis=-1, keepdims=True)
        centred /= np.sqrt((centred * centred).mean(axis=-1, keepdims=True) + EPSILON)
        result: Floats = centred * self._tensors[f"{name}.LayerNorm.weight"] + self._tensors[f"{name}.LayerNorm.bias"]
        return result


def _read(weights: Path, name: str) -> Floats:
    """Maps the file anew, so that the pages read do not stay in memory beside their copy."""
    file: Any = safe_open(weights, framework="numpy")
    tensor: Floats = file.get_tensor(name)
    return tensor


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
