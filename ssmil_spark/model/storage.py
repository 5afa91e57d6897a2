"""A saved stage, as JSON and Parquet.

model.json           the format's version, the parameters, and what was learned
terms.parquet        a row per keyword or feature, for a fitted stage
spelling.parquet     a row per run of letters, if words are weighed by their spelling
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
_TABLES = "terms.parquet", "spelling.parquet"


@dataclass(frozen=True)
class SavedStage:
    kind: str  # the name of its class in `ssmil_spark`
    uid: str
    params: dict[str, Any]
    learned: dict[str, Any]
    terms: pa.Table | None
    spelling: pa.Table | None = None

    def files(self) -> dict[str, bytes]:
        files = {}
        for name, table in zip(_TABLES, (self.terms, self.spelling), strict=True):
            if table is not None:
                pq.write_table(table, sink := pa.BufferOutputStream())
                files[name] = sink.getvalue().to_pybytes()
        document = {
            "format_version": FORMAT_VERSION,
            "class": self.kind,
            "uid": self.uid,
            "params": self.params,
            "learned": self.learned,
        }
        document["sha256"] = _digest(document, b"".join(files.values()))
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
        data = [(path / name).read_bytes() if (path / name).exists() else b"" for name in _TABLES]
        if digest != _digest(document, b"".join(data)):
            raise InputError(
                f"{path} is damaged: {MARKER} or a table is missing or was changed since saving"
            )
        if document["class"] != kind:
            raise InputError(f"{path} holds a {document['class']}, not a {kind}")
        terms, spelling = (
            pq.ParquetFile(pa.BufferReader(own)).read() if own else None for own in data
        )
        learned = document["learned"]
        if version == 1 and terms is not None:
            learned = from_format_1(learned, document["params"])
        return cls(kind, document["uid"], document["params"], learned, terms, spelling)


def _digest(document: dict[str, Any], tables: bytes) -> str:
    """Of the content, so that a checkout which changes line endings does no harm."""
    return hashlib.sha256(json.dumps(document, sort_keys=True).encode() + tables).hexdigest()
