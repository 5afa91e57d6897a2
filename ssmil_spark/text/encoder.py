"""A pretrained sentence encoder on ONNX Runtime (the optional extra `encoder`)."""

import hashlib
import json
from dataclasses import dataclass
from functools import lru_cache
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from ssmil_spark.errors import InputError

_MODEL_FILES = ("onnx/model.onnx", "model.onnx")
_POOLING_FILE = "1_Pooling/config.json"
# Not every mirror of the hub carries a model's own ONNX files, so the tested model is fetched
# from the repository of its ONNX export.
_EXPORTS = {"sentence-transformers/all-MiniLM-L6-v2": "Xenova/all-MiniLM-L6-v2"}
_LONGEST_WAIT_SECONDS = 86_400
_MAX_TOKENS = 256
# More than any tokenizer turns into _MAX_TOKENS, so that a huge message costs no more.
_MAX_CHARACTERS = 16 * _MAX_TOKENS
_TOKENS_PER_BATCH = 1024


@dataclass(frozen=True)
class EncoderFiles:
    model: Path
    tokenizer: Path
    first_token_pooling: bool

    @classmethod
    def find(cls, name: str) -> EncoderFiles:
        """`name` is a folder, or a model on the Hugging Face hub."""
        folder = Path(name) if Path(name).is_dir() else _download(name)
        models = [folder / file for file in _MODEL_FILES if (folder / file).is_file()]
        if not models or not (folder / "tokenizer.json").is_file():
            raise InputError(
                f"the encoder {name} needs tokenizer.json and one of {', '.join(_MODEL_FILES)}"
            )
        pooling = folder / _POOLING_FILE
        first_token = pooling.is_file() and json.loads(pooling.read_bytes()).get(
            "pooling_mode_cls_token", False
        )
        return cls(models[0], folder / "tokenizer.json", bool(first_token))

    def fingerprint(self) -> str:
        with self.model.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()[:16]


class Encoder:
    def __init__(self, files: EncoderFiles) -> None:
        runtime = _library("onnxruntime")
        options = runtime.SessionOptions()
        options.intra_op_num_threads = 1  # an engine runs a block on every core
        self._session = runtime.InferenceSession(
            str(files.model), options, providers=["CPUExecutionProvider"]
        )
        tokenizers = _library("tokenizers")
        tokenizer = tokenizers.Tokenizer.from_file(str(files.tokenizer))
        tokenizer.padding = None
        tokenizer.truncation = tokenizers.Truncation(max_length=_MAX_TOKENS)
        self._tokenizer = tokenizer.compile()
        self._first_token = files.first_token_pooling

    def encode(self, texts: pa.Array) -> NDArray[np.float32]:
        """A unit vector per text. Texts of one length share a batch, so nothing is padded."""
        distinct = texts.fill_null("").dictionary_encode()
        shortened = [text[:_MAX_CHARACTERS] for text in distinct.dictionary.to_pylist()]
        ids = [encoding.ids for encoding in self._tokenizer.encode_batch(shortened)]
        lengths = np.array([len(row) for row in ids])
        order, vectors = [], []
        for length in np.unique(lengths):
            rows = np.flatnonzero(lengths == length)
            for batch in np.array_split(rows, -(-len(rows) * length // _TOKENS_PER_BATCH)):
                order.append(batch)
                vectors.append(self._run(np.array([ids[row] for row in batch], dtype=np.int64)))
        places = np.argsort(np.concatenate(order))
        return np.asarray(np.concatenate(vectors)[places[distinct.indices.to_numpy()]])

    def _run(self, ids: NDArray[np.int64]) -> NDArray[np.float32]:
        known = {"input_ids": ids, "attention_mask": np.ones_like(ids)}
        inputs = {
            wanted.name: known.get(wanted.name, np.zeros_like(ids))
            for wanted in self._session.get_inputs()
        }
        states: Any = self._session.run(None, inputs)[0]
        pooled = states[:, 0] if self._first_token else states.mean(axis=1)
        return np.asarray(pooled / np.linalg.norm(pooled, axis=1, keepdims=True), dtype=np.float32)


load_encoder = lru_cache(maxsize=1)(Encoder)


def _download(name: str) -> Path:
    hub = _library("huggingface_hub")
    _library("huggingface_hub.utils").disable_progress_bars()
    # For a mirror this may be set to years, and a wait of over 24 days overflows the hub's client.
    settings = hub.constants
    settings.HF_HUB_ETAG_TIMEOUT = min(settings.HF_HUB_ETAG_TIMEOUT, _LONGEST_WAIT_SECONDS)
    try:
        wanted = [*_MODEL_FILES, "tokenizer.json", _POOLING_FILE]
        return Path(hub.snapshot_download(_EXPORTS.get(name, name), allow_patterns=wanted))
    except Exception as error:  # the hub raises the errors of several HTTP libraries
        reason = str(error).strip().partition("\n")[0]
        raise InputError(
            f"the encoder {name} is not a folder, and could not be fetched from the hub: {reason}"
        ) from error


def _library(name: str) -> ModuleType:
    try:
        return import_module(name)
    except ModuleNotFoundError as error:
        raise InputError(
            f"the encoder needs {name}, on driver and executors: install the extra `encoder`"
        ) from error
