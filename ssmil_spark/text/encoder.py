"""A pretrained sentence encoder on ONNX Runtime (the optional extra `encoder`)."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from importlib import import_module
from pathlib import Path
from types import ModuleType

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from ssmil_spark.errors import InputError
from ssmil_spark.text.masks import mask_addresses

type Vectors = NDArray[np.float32]

# From the states of a text's tokens to its vector, by sentence-transformers' names. The vector is
# then scaled to length 1, so a sum is as good as a mean.
POOLINGS: dict[str, Callable[[Vectors], Vectors]] = {
    "cls": lambda states: states[0],
    "lasttoken": lambda states: states[-1],
    "max": lambda states: states.max(axis=0),
    "mean": lambda states: states.sum(axis=0),
    "mean_sqrt_len_tokens": lambda states: states.sum(axis=0),
    "weightedmean": lambda states: np.arange(1, len(states) + 1, dtype=np.float32) @ states,
}
# More than any tokenizer makes of one token, so that a huge message costs no more than a long one.
_CHARACTERS_PER_TOKEN = 16


@dataclass(frozen=True)
class Recipe:
    pooling: str
    max_tokens: int
    prefix: str = ""
    lower_case: bool = False
    dimensions: int | None = None  # the vector is cut to so many
    masked: bool = True  # so that copies of a post with new links or more "!" get one vector


class Encoder:
    def __init__(self, model: Path, tokenizer: Path, recipe: Recipe) -> None:
        runtime, tokenizers = library("onnxruntime"), library("tokenizers")
        options = runtime.SessionOptions()
        options.intra_op_num_threads = 1  # an engine runs a block on every core
        try:
            self._session = runtime.InferenceSession(
                model.read_bytes(), options, providers=["CPUExecutionProvider"]
            )
            splitter = tokenizers.Tokenizer.from_file(str(tokenizer))
        except Exception as error:  # neither library's errors have a common base
            raise InputError(f"the encoder's files cannot be loaded: {error}") from None
        splitter.padding = None
        splitter.truncation = tokenizers.Truncation(max_length=recipe.max_tokens)
        self._tokenizer, self._recipe = splitter.compile(), recipe
        self._inputs = [wanted.name for wanted in self._session.get_inputs()]

    def encode(self, texts: pa.Array) -> Vectors:
        """A unit vector per text."""
        recipe, texts = self._recipe, texts.fill_null("")
        if recipe.masked:
            texts = pc.replace_substring_regex(mask_addresses(texts), "([!?])[!?]+", r"\1")
        distinct = texts.dictionary_encode()
        longest = _CHARACTERS_PER_TOKEN * recipe.max_tokens
        given = [recipe.prefix + text[:longest] for text in distinct.dictionary.to_pylist()]
        encodings = self._tokenizer.encode_batch(
            list(map(str.lower, given)) if recipe.lower_case else given
        )
        # One at a time: a quantized model scales by its batch, so texts would move each other.
        vectors = np.array([self._run(np.array([own.ids], np.int64)) for own in encodings])
        vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
        return np.asarray(vectors[distinct.indices.to_numpy()])

    def _run(self, ids: NDArray[np.int64]) -> Vectors:
        known = {"input_ids": ids, "attention_mask": np.ones_like(ids)}
        inputs = {name: known.get(name, np.zeros_like(ids)) for name in self._inputs}
        (states,) = self._session.run(None, inputs)[0].astype(np.float32, copy=False)
        if states.ndim != 2:
            raise InputError("the encoder's first output must have a vector for each token")
        return POOLINGS[self._recipe.pooling](states)[: self._recipe.dimensions]


load_encoder = lru_cache(maxsize=1)(Encoder)


def library(name: str) -> ModuleType:
    try:
        return import_module(name)
    except ModuleNotFoundError as error:
        raise InputError(
            f"the encoder needs {name}, on driver and executors: install the extra `encoder`"
        ) from error
