"""A sentence encoder's vectors, for the messages that need them."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ssmil_spark.core import features
from ssmil_spark.core.arrays import Floats, Ints, Mask, Runs
from ssmil_spark.core.bags import UNLABELLED, Bags
from ssmil_spark.text.encoder import Recipe, Vectors, load_encoder
from ssmil_spark.text.encoder_files import EncoderFiles, EncoderPin
from ssmil_spark.users import blocks
from ssmil_spark.users.blocks import EMBEDDING

# Hands a file to whoever works on blocks, under a name. The result finds it there.
Share = Callable[[Path, str], Callable[[], Path]]
# Is told how many of how many messages are encoded.
Progress = Callable[[int, int], None]

_ROWS_AT_ONCE = 256
_SAMPLE_SALT = 3


@dataclass(frozen=True)
class Embedder:
    pin: EncoderPin
    _recipe: Recipe
    _model: Callable[[], Path]
    _tokenizer: Callable[[], Path]

    @classmethod
    def named(cls, name: str, share: Share, pinned: EncoderPin | None = None) -> Embedder:
        """The driver fetches the files and hands them over, since executors may be offline."""
        files = EncoderFiles.find(name, pinned)
        stem = f"encoder-{files.pin.fingerprint}"
        shared = share(files.model, f"{stem}.onnx"), share(files.tokenizer, f"{stem}.json")
        return cls(files.pin, files.recipe, *shared)

    def encode(self, texts: pa.Array) -> Vectors:
        return load_encoder(self._model(), self._tokenizer(), self._recipe).encode(texts)

    def embed(self, table: pa.Table, wanted: Mask | None = None) -> pa.Table:
        """With the column EMBEDDING, filled at least in the `wanted` rows; by default, in all."""
        packed = blocks.column(blocks.completed(table, EMBEDDING), EMBEDDING)
        lacking = blocks.as_mask(packed.is_null()) & (True if wanted is None else wanted)
        if lacking.any():
            vectors = self.encode(blocks.texts_of(table).filter(lacking))
            buffers = [None, pa.py_buffer(vectors)]
            new = pa.Array.from_buffers(pa.binary(vectors[0].nbytes), len(vectors), buffers)
            packed = pc.replace_with_mask(packed, pa.array(lacking), new.cast(packed.type))
        return blocks.with_column(table, EMBEDDING, packed)

    def vectors(self, table: pa.Table, rows: Ints, progress: Progress | None = None) -> Floats:
        """Of these rows: those that the table has, and the others encoded now."""
        table = table.select([name for name in ("text", EMBEDDING) if name in table.column_names])
        parts = []
        for start in range(0, len(rows), _ROWS_AT_ONCE):
            if progress is not None:
                progress(start, len(rows))
            parts.append(blocks.embeddings_of(self.embed(table.take(rows[start:][:_ROWS_AT_ONCE]))))
        return np.concatenate(parts)


def with_embeddings(
    bags: Bags, vectors: Callable[[Ints], Floats], texts: pa.Array, sample: float | None
) -> Iterator[Bags]:
    """The bags in parts: the labelled users, encoded; a `sample` of the others, with their counted
    posts encoded; and the rest as they are. With no sample, everything is encoded."""

    whole = (bags.labels != UNLABELLED) | (sample is None)
    sampled = ~whole & bags.sampled(sample or 0.0, _SAMPLE_SALT)
    if (chosen := whole | sampled).any():
        wanted = blocks.counted_posts(texts, bags.users, sampled) & bags.users.spread(chosen)
        rows = np.flatnonzero(wanted)
        groups = bags.features.map(lambda part: part[rows]).groups
        both = features.Features(groups | {features.EMBEDDING: vectors(rows)})
        users = Runs.of(bags.users.owners(rows))
        yield replace(
            replace(bags, features=features.Features({})).select(chosen), features=both, users=users
        )
    if not chosen.all():
        yield bags.select(~chosen)
