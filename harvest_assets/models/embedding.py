"""Sentence vectors from a small local model. Importing this loads neither numpy nor the model."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import contextmanager, nullcontext
from functools import cache, lru_cache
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
_REMEMBERED = 4096
_SWITCH_SECONDS = 0.0003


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
        # One at a time: a batch is only a third faster, and shares the quantizer's range, which moves its vectors.
        return np.stack([encode(text[:MAX_CHARACTERS]) for text in distinct[start : start + _TEXTS_PER_TASK]])

    starts = range(0, len(distinct), _TEXTS_PER_TASK)
    is_shared_out = len(starts) > 1 and model == DEFAULT_EMBEDDER  # Torch has threads of its own.
    with embedding_threads() if is_shared_out else nullcontext() as pool:
        vectors = np.concatenate(list((pool.map if pool else map)(encode_from, starts)), dtype=np.float32)
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    return vectors[[rows[text] for text in texts]]


@contextmanager
def embedding_threads() -> Iterator[Executor]:
    """Threads for the built-in model, which is loaded first. The block's end drops the work that has not begun."""
    _onnx_encoder()
    pool, interval = ThreadPoolExecutor(min(os.cpu_count() or 1, _MOST_THREADS)), sys.getswitchinterval()
    # onnxruntime releases the interpreter's lock. To get it back would take a thread longer than a sentence does.
    sys.setswitchinterval(_SWITCH_SECONDS)
    try:
        yield pool
    finally:
        pool.shutdown(cancel_futures=True)
        sys.setswitchinterval(interval)


def embed_words(words: Sequence[str]) -> NDArray[np.float32]:
    """One unit row per word of a sentence, read in that sentence. A word past the 256th token gets zeros."""
    import numpy as np

    encoding = _tokenizer().encode(list(words), is_pretokenized=True)
    vectors = np.zeros((len(words), DIMENSIONS), np.float32)
    for word, vector in zip(encoding.word_ids, _onnx_model()(encoding.ids), strict=True):
        if word is not None:
            vectors[word] += vector
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True).clip(1e-9)
    return vectors


def is_common_word(word: str) -> bool:
    """Whether the word is among the 30,000 that the English embedding model knows whole."""
    return _tokenizer().token_to_id(word) is not None


@cache
def _tokenizer() -> Tokenizer:
    return load_tokenizer(EMBEDDER, MAX_TOKENS)


@cache
def _onnx_encoder() -> Encoder:
    tokenizer, model = _tokenizer(), _onnx_model()
    # Most lessons are also a typed sentence, which was embedded a moment ago.
    return lru_cache(_REMEMBERED)(lambda text: model(tokenizer.encode(text).ids).mean(axis=0))


@cache
def _onnx_model() -> Callable[[list[int]], NDArray[np.float32]]:
    """A function from token ids to one vector per token."""
    # Its telemetry is on by default and starts with the import, before any call could turn it off.
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import numpy as np
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1  # One sentence is too little work to share out.
    options.enable_cpu_mem_arena = False  # It would keep what the longest text needed.
    with opening(EMBEDDER) as files:
        session = onnxruntime.InferenceSession(files.weights, options, providers=["CPUExecutionProvider"])

    def run(tokens: list[int]) -> NDArray[np.float32]:
        ids = np.array([tokens], np.int64)
        inputs = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        vectors: NDArray[np.float32] = session.run(["last_hidden_state"], inputs)[0][0]
        return vectors

    return run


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
