"""The model files: pinned, downloaded once from Hugging Face, then read from its cache."""

from __future__ import annotations

import hashlib
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from harvest_assets.store.errors import HarvestError

if TYPE_CHECKING:
    from tokenizers import Tokenizer

# huggingface_hub reads this when it is first imported.
os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")

PROBE_SECONDS = 10


class ModelsUnavailable(HarvestError):
    """A local model is not on this machine and could not be downloaded, or its files are damaged."""


@dataclass(frozen=True)
class Model:
    repository: str
    revision: str
    weights: str
    megabytes: int


@dataclass(frozen=True)
class ModelFiles:
    tokenizer: Path
    weights: Path


EMBEDDER = Model("Xenova/all-MiniLM-L6-v2", "751bff37182d3f1213fa05d7196b954e230abad9", "onnx/model_quantized.onnx", 24)
NLI = Model("cross-encoder/nli-deberta-v3-xsmall", "a150876415327c80daeff35ca6f68f5ed8cf5c24", "model.safetensors", 292)
TOKENIZER = "tokenizer.json"
_put_off: list[Model] = []  # Once for each block, as they nest.


def models_present() -> bool:
    """Whether both models are in the cache. Makes no network request."""
    return all(_cached(model) for model in (EMBEDDER, NLI))


@contextmanager
def without_download(model: Model) -> Iterator[None]:
    """Within the block, work that needs this model waits unless it is in the cache already."""
    _put_off.append(model)
    try:
        yield
    finally:
        _put_off.remove(model)


@contextmanager
def opening(model: Model) -> Iterator[ModelFiles]:
    """The model's files, downloaded first if the cache lacks them. A failure to load them names the remedy."""
    files = _cached(model) or _download(model)
    try:
        yield files
    except Exception as error:  # tokenizers, safetensors and onnxruntime share no narrower class.
        remedy = f"Delete {files.tokenizer.parents[2]} to download it again."
        if isinstance(error, MemoryError) or not any(map(_is_damaged, (files.tokenizer, files.weights))):
            remedy = "Memory is probably short: its files show no damage. Free some, or raise the limit, and run again."
        raise ModelsUnavailable(f"Could not load the model {model.repository} ({_cause(error)}). {remedy}") from error


def _is_damaged(path: Path) -> bool:
    """The cache names a file by its hash: SHA-256 for a large one, and git's otherwise. A plain copy cannot tell."""
    name = path.resolve().name
    digest = hashlib.sha256() if len(name) == 64 else hashlib.sha1(b"blob %d\0" % path.stat().st_size)
    with path.open("rb") as file:
        return hashlib.file_digest(file, lambda: digest).hexdigest() != name


def load_tokenizer(model: Model, max_tokens: int) -> Tokenizer:
    from tokenizers import Tokenizer

    with opening(model) as files:
        tokenizer = Tokenizer.from_file(str(files.tokenizer))
    tokenizer.no_padding()
    tokenizer.enable_truncation(max_tokens)
    return tokenizer


def _cached(model: Model) -> ModelFiles | None:
    from huggingface_hub import try_to_load_from_cache

    tokenizer, weights = (
        try_to_load_from_cache(model.repository, name, revision=model.revision) for name in (TOKENIZER, model.weights)
    )
    if isinstance(tokenizer, str) and isinstance(weights, str):
        return ModelFiles(Path(tokenizer), Path(weights))
    return None


def _download(model: Model) -> ModelFiles:
    from huggingface_hub import get_hf_file_metadata, hf_hub_download, hf_hub_url

    if model in _put_off:
        raise ModelsUnavailable(f"The model {model.repository} ({model.megabytes} MB) is not downloaded yet.")
    try:
        # A download retries an unreachable hub for minutes; this one request fails at once.
        url = hf_hub_url(model.repository, model.weights, revision=model.revision)
        get_hf_file_metadata(url, token=False, timeout=PROBE_SECONDS)
        print(f"Downloading the model {model.repository} ({model.megabytes} MB), once.", file=sys.stderr)
        tokenizer, weights = (
            hf_hub_download(model.repository, name, revision=model.revision, token=False)
            for name in (TOKENIZER, model.weights)
        )
    except Exception as error:  # The hub's HTTP library, and so its exceptions, differ between releases.
        raise ModelsUnavailable(
            f"Could not download the model {model.repository} ({_cause(error)}). Run again when huggingface.co is "
            "reachable, or set HF_HOME to a copy of the Hugging Face cache from a machine that has the model."
        ) from error
    return ModelFiles(Path(tokenizer), Path(weights))


def _cause(error: Exception) -> str:
    return str(error).partition("\n")[0] or type(error).__name__
