"""Parquet, with the notes in which Spark says that a column holds ML vectors, and names them."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from ssmil_spark.io.formats.fields import PIECE_BYTES, Fields, Piece, Records, match_name
from ssmil_spark.users.blocks import TIME
from ssmil_spark.users.vectors import is_vector

SPARK_SCHEMA = b"org.apache.spark.sql.parquet.row.metadata"
_SPARK_TYPES = {"int8": "byte", "int32": "integer", "int64": "long", "bool": "boolean"}
_VECTOR = {
    "class": "org.apache.spark.ml.linalg.VectorUDT",
    "pyClass": "pyspark.ml.linalg.VectorUDT",
}
# Under this key, an Arrow field holds its Spark metadata as JSON.
SPARK_METADATA = b"spark"


@dataclass(frozen=True)
class ParquetLayout:
    file: str
    keys: dict[str, list[str]]  # path -> the names that lead to its column
    types: dict[str, pa.DataType]  # by path, as stored
    constants: Mapping[str, str | None]
    feature_names: Sequence[str | None]

    @classmethod
    def of(cls, file: str, parquet: pq.ParquetFile, fields: Fields) -> ParquetLayout:
        schema = parquet.schema_arrow
        whole = pa.struct(schema)
        found = {path: keys for path in fields.paths if (keys := _keys_of(whole, path, file))}
        fields.check(file, found, list(_leaves(whole)))
        # Spark's older timestamps are in UTC, and do not say so.
        in_utc = {column.path for column in parquet.schema if column.physical_type == "INT96"}
        types = {
            path: TIME if ".".join(keys) in in_utc else _type_at(whole, keys)
            for path, keys in found.items()
        }
        stored = json.loads((schema.metadata or {}).get(SPARK_SCHEMA, "{}")).get("fields", [])
        features = [found[path] for path in fields.number_arrays if path in found]
        notes: dict[str, Any] = next((f["metadata"] for f in stored if [f["name"]] in features), {})
        return cls(file, found, types, fields.constants, feature_names(notes))

    @property
    def columns(self) -> list[str]:
        return list(dict.fromkeys(keys[0] for keys in self.keys.values()))

    def pieces(self, stored: pq.ParquetFile, row_groups: Sequence[int]) -> Iterator[Piece]:
        groups = [stored.metadata.row_group(group) for group in row_groups]
        size, rows = sum(g.total_byte_size for g in groups), sum(g.num_rows for g in groups)
        batch_rows = min(max(PIECE_BYTES * rows // max(size, 1), 100), 100_000)
        for batch in stored.iter_batches(batch_rows, row_groups, self.columns) if rows else ():
            yield partial(self.records, batch)

    def records(self, batch: pa.RecordBatch | pa.Table) -> Records:
        columns = {}
        for path, (name, *below) in self.keys.items():
            values = pc.struct_field(batch[name], below) if below else batch[name]
            values = values.combine_chunks() if isinstance(values, pa.ChunkedArray) else values
            kind = self.types[path]
            plain = pa.types.is_dictionary(values.type) or not pa.types.is_nested(kind)
            columns[path] = values.cast(kind) if plain and not pa.types.is_null(kind) else values
        records = Records(self.file, "parquet", columns, feature_names=self.feature_names)
        return records.completed(self.constants)


def feature_names(metadata: Mapping[str, Any]) -> list[str | None]:
    """The names that a Spark ML stage left in a column's metadata."""
    groups = metadata.get("ml_attr", {}).get("attrs", {}).values()
    known = {item["idx"]: item.get("name") for group in groups for item in group}
    return [known.get(column) for column in range(max(known, default=-1) + 1)]


def named_features(name: str, kind: pa.DataType, names: Sequence[str | None]) -> pa.Field:
    """A field from which `feature_names` gives these."""
    items = [{"idx": column, "name": name} for column, name in enumerate(names) if name]
    notes = {"ml_attr": {"attrs": {"numeric": items}, "num_attrs": len(names)}}
    return pa.field(name, kind, metadata={SPARK_METADATA: json.dumps(notes)} if items else None)


def spark_metadata(field: pa.Field) -> Any:
    return json.loads((field.metadata or {}).get(SPARK_METADATA, "{}"))


def for_spark(schema: pa.Schema) -> pa.Schema:
    """With what Spark needs to read ML vectors as such."""
    if not any(is_vector(field.type) for field in schema):
        return schema
    return schema.with_metadata({SPARK_SCHEMA: json.dumps(_spark_type(pa.struct(schema)))})


def _spark_type(kind: pa.DataType, plain: bool = False) -> Any:
    if is_vector(kind) and not plain:
        return {"type": "udt", **_VECTOR, "sqlType": _spark_type(kind, plain=True)}
    if pa.types.is_struct(kind):
        described = [
            {
                "name": f.name,
                "type": _spark_type(f.type),
                "nullable": f.nullable,
                "metadata": spark_metadata(f),
            }
            for f in kind
        ]
        return {"type": "struct", "fields": described}
    if pa.types.is_list(kind):
        item = kind.value_field
        return {
            "type": "array",
            "elementType": _spark_type(item.type),
            "containsNull": item.nullable,
        }
    return "timestamp" if pa.types.is_timestamp(kind) else _SPARK_TYPES.get(str(kind), str(kind))


def _keys_of(kind: pa.DataType, path: str, file: str) -> list[str] | None:
    """The names that lead to `path`. A column that is literally so named wins."""
    if not pa.types.is_struct(kind):
        return None
    if path in kind.names:
        return [path]
    first, _, rest = path.partition(".")
    outer = match_name(first, kind.names, file) if rest else None
    if outer and (inner := _keys_of(kind.field(outer).type, rest, file)):
        return [outer, *inner]
    name = match_name(path, kind.names, file)
    return [name] if name else None


def _type_at(kind: pa.DataType, keys: Sequence[str]) -> pa.DataType:
    for key in keys:
        kind = kind.field(key).type
    if pa.types.is_string_view(kind):
        return pa.string()
    return kind.value_type if pa.types.is_dictionary(kind) else kind


def _leaves(kind: pa.StructType) -> Iterator[str]:
    for field in kind:
        if pa.types.is_struct(field.type) and not is_vector(field.type):
            yield from (f"{field.name}.{name}" for name in _leaves(field.type))
        else:
            yield field.name
