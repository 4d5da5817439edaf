"""Sentence vectors from a small local model. Importing this loads neither numpy nor the model."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import TYPE_CHECKING

from harvest_assets.models.hub import EMBEDDER, ModelsUnavailable, load_tokenizer, opening
from harvest_assets.store.errors import HarvestError

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray
    from tokenizers import Tokenizer

    Encoder = Callable[[str], NDArray[np.float32]]

DEFAULT_EMBEDDER = EMBEDDER.repository
EMBEDDER_ID = f"{EMBEDDER.repository}@{EMBEDDER.revision[:8]}/int8"
DIMENSIONS = 384
MAX_TOKENS = 256
MAX_CHARACTERS = 4000  # Spares tokenizing a long text only to drop nearly all of it.
_MOST_THREADS = 4
_TEXTS_PER_TASK = 64


def embed(texts: Sequence[str], model: str = DEFAULT_EMBEDDER) -> NDArray[np.float32]:
    """One unit row per text, from its first 256 tokens, the same whatever other texts come with it.

    A repeated text is embedded once. Any other `model` needs the `torch` extra.
    """
    import numpy as np

    if not texts:
        return np.empty((0, DIMENSIONS), np.float32)
    encode = _onnx_encoder() if model == DEFAULT_EMBEDDER else _sentence_transformer(model)
    rows = {text: row for row, text in enumerate(dict.fromkeys(texts))}
    distinct = list(rows)

    def encode_from(start: int) -> NDArray[np.float32]:
        # One at a time: a batch shares the quantizer's range, which moves a vector by up to 0.02 in cosine.
        return np.stack([encode(text[:MAX_CHARACTERS]) for text in distinct[start : start + _TEXTS_PER_TASK]])

    # onnxruntime releases the interpreter's lock. Torch has threads of its own.
    with ThreadPoolExecutor(min(os.cpu_count() or 1, _MOST_THREADS) if model == DEFAULT_EMBEDDER else 1) as pool:
        parts = pool.map(encode_from, range(0, len(distinct), _TEXTS_PER_TASK))
        vectors = np.concatenate(list(parts), dtype=np.float32)
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    return vectors[[rows[text] for text in texts]]


def is_common_word(word: str) -> bool:
    """Whether the word is among the 30,000 that the English embedding model knows whole."""
    return _tokenizer().token_to_id(word) is not None


@cache
def _tokenizer() -> Tokenizer:
    return load_tokenizer(EMBEDDER, MAX_TOKENS)


@cache
def _onnx_encoder() -> Encoder:
    # Its telemetry is on by default and starts with the import, before any call could turn it off.
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import numpy as np
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1  # One sentence is too little work to share out.
    with opening(EMBEDDER) as files:
        session = onnxruntime.InferenceSession(files.weights, options, providers=["CPUExecutionProvider"])

    tokenizer = _tokenizer()

    def encode(text: str) -> NDArray[np.float32]:
        ids = np.array([tokenizer.encode(text).ids], np.int64)
        inputs = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        mean: NDArray[np.float32] = session.run(["last_hidden_state"], inputs)[0][0].mean(axis=0)
        return mean

    return encode


@cache
def _sentence_transformer(name: str) -> Encoder:
    try:
        from sentence_transformers import SentenceTransformer
    except ImportError as error:
        raise HarvestError(
            f"The embedding model {name} needs Harvest's `torch` extra: install harvest[torch]."
        ) from error
    try:
        model = SentenceTransformer(name, device="cpu")
    except OSError as error:
        raise ModelsUnavailable(
            f"Could not load the embedding model {name}. Check its name and the network."
        ) from error
    return lambda text: model.encode(text, show_progress_bar=False)
