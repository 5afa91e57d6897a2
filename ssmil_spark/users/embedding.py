"""Adding a sentence encoder's vector to each message."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa

from ssmil_spark.text.encoder import EncoderFiles, load_encoder
from ssmil_spark.users.blocks import EMBEDDING, texts_of

# Hands a file to whoever works on blocks, under a name. The result finds it there.
Share = Callable[[Path, str], Callable[[], Path]]


@dataclass(frozen=True)
class Embedder:
    name: str
    fingerprint: str
    _model: Callable[[], Path]
    _tokenizer: Callable[[], Path]
    _first_token_pooling: bool

    @classmethod
    def named(cls, name: str, share: Share) -> Embedder:
        """The driver fetches the files and hands them over, since executors may be offline."""
        files = EncoderFiles.find(name)
        fingerprint = files.fingerprint()
        return cls(
            str(Path(name).resolve()) if Path(name).is_dir() else name,
            fingerprint,
            share(files.model, f"encoder-{fingerprint}.onnx"),
            share(files.tokenizer, f"encoder-{fingerprint}.json"),
            files.first_token_pooling,
        )

    def embed(self, table: pa.Table) -> pa.Table:
        """With the column EMBEDDING, unless it is there already."""
        if EMBEDDING in table.column_names:
            return table
        files = EncoderFiles(self._model(), self._tokenizer(), self._first_token_pooling)
        vectors = load_encoder(files).encode(texts_of(table))
        packed = pa.Array.from_buffers(
            pa.binary(vectors[0].nbytes), len(vectors), [None, pa.py_buffer(vectors)]
        )
        return table.append_column(EMBEDDING, packed.cast(pa.binary()))
