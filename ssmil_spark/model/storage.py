"""A saved stage, as JSON and Parquet.

model.json           the format's version, the parameters, and what was learned
terms.parquet        a row per keyword or feature, for a fitted stage
metadata/part-00000  the class's name, where Spark's Pipeline reader looks for it
"""

import hashlib
import json
from dataclasses import dataclass
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from ssmil_spark.errors import InputError
from ssmil_spark.io.locations import Location
from ssmil_spark.model.migration import from_format_1

FORMAT_VERSION = 2
MARKER = "model.json"
_TABLE = "terms.parquet"


@dataclass(frozen=True)
class SavedStage:
    kind: str  # the name of its class in `ssmil_spark`
    uid: str
    params: dict[str, Any]
    learned: dict[str, Any]
    terms: pa.Table | None

    def files(self) -> dict[str, bytes]:
        files = {}
        if self.terms is not None:
            sink = pa.BufferOutputStream()
            pq.write_table(self.terms, sink)
            files[_TABLE] = sink.getvalue().to_pybytes()
        document = {
            "format_version": FORMAT_VERSION,
            "class": self.kind,
            "uid": self.uid,
            "params": self.params,
            "learned": self.learned,
        }
        document["sha256"] = _digest(document, files.get(_TABLE, b""))
        for_pipelines = {"class": f"ssmil_spark.{self.kind}", "uid": self.uid, "paramMap": {}}
        files["metadata/part-00000"] = json.dumps(for_pipelines).encode()
        return files | {MARKER: json.dumps(document, indent=1).encode()}

    @classmethod
    def load(cls, path: Location, kind: str) -> SavedStage:
        if not (path / MARKER).exists():
            missing = f"it has no {MARKER}" if path.exists() else "it does not exist"
            raise InputError(f"{path} is not a saved model: {missing}")
        text = (path / MARKER).read_bytes()
        try:
            document = json.loads(text)
            version, digest = int(document["format_version"]), document.pop("sha256", None)
        except (ValueError, KeyError, TypeError) as error:
            raise InputError(f"{path} is damaged: {MARKER} cannot be read ({error})") from None
        if version > FORMAT_VERSION:
            raise InputError(
                f"{path} has format {version}, and this version reads up to {FORMAT_VERSION}: "
                "upgrade ssmil_spark"
            )
        data = (path / _TABLE).read_bytes() if (path / _TABLE).exists() else b""
        if digest != _digest(document, data):
            raise InputError(
                f"{path} is damaged: {MARKER} or {_TABLE} is missing or was changed since saving"
            )
        if document["class"] != kind:
            raise InputError(f"{path} holds a {document['class']}, not a {kind}")
        terms = pq.ParquetFile(pa.BufferReader(data)).read() if data else None
        learned = document["learned"]
        if version == 1 and terms is not None:
            learned = from_format_1(learned)
        return cls(kind, document["uid"], document["params"], learned, terms)


def _digest(document: dict[str, Any], table: bytes) -> str:
    """Of the content, so that a checkout which changes line endings does no harm."""
    return hashlib.sha256(json.dumps(document, sort_keys=True).encode() + table).hexdigest()
