"""Saving a stage as JSON and Parquet, alone or inside a Pipeline.

model.json           the format's version, the parameters, and what was learned
terms.parquet        a row per keyword or feature, for a fitted stage
metadata/part-00000  the class's name, where Spark's Pipeline reader looks for it
"""

import hashlib
import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any, Self

import pyarrow as pa
import pyarrow.parquet as pq
from pyspark.ml.util import MLReadable, MLReader, MLWritable, MLWriter
from pyspark.sql import SparkSession

from ssmil_spark.errors import InputError
from ssmil_spark.io import storage
from ssmil_spark.ml.params import Configurable

FORMAT_VERSION = 1
MARKER = "model.json"
_TABLE = "terms.parquet"


class Persistent(Configurable, MLReadable[Any], MLWritable):
    def write(self) -> "Writer":
        return Writer(self)

    @classmethod
    def read(cls) -> "Reader":
        return Reader(cls)

    def _stored(self) -> tuple[dict[str, Any], pa.Table | None]:
        return {}, None

    def _restore(self, facts: dict[str, Any], table: pa.Table | None) -> Self:
        return self


class Writer(MLWriter):
    def __init__(self, stage: Persistent) -> None:
        super().__init__()
        self._stage = stage

    def save(
        self,
        path: str | Path,
        inputs: Iterable[str] = (),
        extra_files: dict[str, bytes] | None = None,
    ) -> None:
        """Spark's own `save` deletes the old folder first; this replaces it only on success."""
        spark, files = self.sparkSession, self._files(self.sparkSession) | (extra_files or {})
        with storage.staged_output(
            spark, path, overwrite=self.shouldOverwrite, inputs=inputs, marker=MARKER
        ) as staged:
            for name, data in files.items():
                storage.write_bytes(spark, f"{staged}/{name}", data)

    def _files(self, spark: SparkSession) -> dict[str, bytes]:
        stage, files = self._stage, {}
        facts, table = stage._stored()
        if table is not None:
            sink = pa.BufferOutputStream()
            pq.write_table(table, sink)
            files[_TABLE] = sink.getvalue().to_pybytes()
        document = {
            "format_version": FORMAT_VERSION,
            "class": type(stage).__name__,
            "uid": stage.uid,
            "params": {p.name: stage.getOrDefault(p) for p in stage.params if stage.isSet(p)},
            "learned": facts,
        }
        document["sha256"] = _digest(document, files.get(_TABLE, b""))
        for_pipelines = {
            "class": f"ssmil_spark.{type(stage).__name__}",
            "uid": stage.uid,
            "sparkVersion": spark.version,
            "paramMap": {},
            "defaultParamMap": {},
        }
        files["metadata/part-00000"] = json.dumps(for_pipelines).encode()
        return files | {MARKER: json.dumps(document, indent=1).encode()}


class Reader(MLReader[Any]):
    def __init__(self, kind: type[Persistent]) -> None:
        super().__init__()
        self._kind = kind

    def load(self, path: str | Path) -> Any:
        spark = self.sparkSession
        if not storage.exists(spark, f"{path}/{MARKER}"):
            missing = f"it has no {MARKER}" if storage.exists(spark, path) else "it does not exist"
            raise InputError(f"{path} is not a saved model: {missing}")
        try:
            document = json.loads(storage.read_bytes(spark, f"{path}/{MARKER}"))
            version, digest = int(document["format_version"]), document.pop("sha256", None)
        except (ValueError, KeyError, TypeError) as error:
            raise InputError(f"{path} is damaged: {MARKER} cannot be read ({error})") from None
        if version > FORMAT_VERSION:
            raise InputError(
                f"{path} has format {version}, and this version reads up to {FORMAT_VERSION}: "
                "upgrade ssmil_spark"
            )
        has_table = storage.exists(spark, f"{path}/{_TABLE}")
        data = storage.read_bytes(spark, f"{path}/{_TABLE}") if has_table else b""
        if digest != _digest(document, data):
            raise InputError(
                f"{path} is damaged: {MARKER} or {_TABLE} is missing or was changed since saving"
            )
        if document["class"] != self._kind.__name__:
            raise InputError(f"{path} holds a {document['class']}, not a {self._kind.__name__}")
        stage = self._kind()._resetUid(document["uid"]).setParams(**document["params"])
        table = pq.read_table(pa.BufferReader(data)) if data else None
        return stage._restore(document["learned"], table)


def _digest(document: dict[str, Any], table: bytes) -> str:
    """Of the content, so that a checkout which changes line endings does no harm."""
    return hashlib.sha256(json.dumps(document, sort_keys=True).encode() + table).hexdigest()
