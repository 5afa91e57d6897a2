"""Adding a sentence encoder's vector to each message, on the executors."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import pyarrow as pa
from pyspark import SparkFiles
from pyspark.sql import DataFrame
from pyspark.sql.types import BinaryType, StructField, StructType

from ssmil_spark.cluster.rows import EMBEDDING
from ssmil_spark.cluster.shipping import ship_file, ship_package
from ssmil_spark.ml.columns import text_column
from ssmil_spark.text.encoder import EncoderFiles, load_encoder


@dataclass(frozen=True)
class Embedder:
    name: str
    files: EncoderFiles
    fingerprint: str

    @classmethod
    def named(cls, name: str) -> "Embedder":
        files = EncoderFiles.find(name)
        name = str(Path(name).resolve()) if Path(name).is_dir() else name
        return cls(name, files, files.fingerprint())

    def covers(self, frame: DataFrame) -> bool:
        return EMBEDDING in frame.columns and frame.schema[EMBEDDING].metadata == self._mark

    def embed(self, frame: DataFrame, text_col: str, spread: bool) -> DataFrame:
        """`frame` with the embedding, as float32 bytes, which Spark moves faster than arrays."""
        if self.covers(frame):
            return frame
        frame = frame.withColumn(text_col, text_column(frame, text_col))
        spark, frame = frame.sparkSession, frame.drop(EMBEDDING)
        ship_package(spark)
        # The driver hands the files over, since executors may have no internet.
        names = f"encoder-{self.fingerprint}.onnx", f"encoder-{self.fingerprint}.json"
        for source, name in zip((self.files.model, self.files.tokenizer), names, strict=True):
            ship_file(spark, source, name)
        if spread:
            frame = frame.repartition(spark.sparkContext.defaultParallelism)
        schema = StructType([*frame.schema, StructField(EMBEDDING, BinaryType(), True, self._mark)])
        task = partial(_embed, names, self.files.first_token_pooling, text_col)
        return frame.mapInArrow(lambda batches: task(batches), schema)

    @property
    def _mark(self) -> dict[str, str]:
        return {"encoder": self.fingerprint}


def _embed(
    names: tuple[str, str], first_token: bool, text_col: str, batches: Iterable[pa.RecordBatch]
) -> Iterator[pa.RecordBatch]:
    model, tokenizer = (Path(SparkFiles.get(name)) for name in names)
    encoder = load_encoder(EncoderFiles(model, tokenizer, first_token))
    for batch in batches:
        if batch.num_rows:
            vectors = encoder.encode(batch[text_col])
            packed = pa.Array.from_buffers(
                pa.binary(vectors[0].nbytes), len(vectors), [None, pa.py_buffer(vectors)]
            )
            yield batch.append_column(EMBEDDING, packed.cast(pa.binary()))
