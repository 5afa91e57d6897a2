"""JSON and JSON Lines, parsed once and only for the keys asked for.

Every value is read as text, so that long ids keep their digits. A file is cut into pieces that
hold whole records, so a damaged record costs only itself and a large array is read in parallel.
"""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from pyspark.sql import Column, SparkSession
from pyspark.sql import functions as F
from pyspark.sql.types import ArrayType, DataType, DoubleType, StringType, StructField, StructType

from ssmil_spark.errors import InputError
from ssmil_spark.io.columns import Request, Table, make_table, match_name
from ssmil_spark.io.files import File, literal

_KEY = re.compile(r'"((?:[^"\\\n]|\\u[0-9a-fA-F]{4}){1,200})"\s*:')
_BETWEEN_RECORDS = "[], \t\r\n\ufeff"
_LENIENT = {"allowUnquotedControlChars": "true", "allowBackslashEscapingAnyCharacter": "true"}
_WHOLE_FILE = "whole file"
_DECODER = json.JSONDecoder(strict=False)


def looks_like_json(file: File, head: str) -> bool:
    named = re.search(r"\.(nd)?jsonl?(\.\w+)?$", file.uri, re.IGNORECASE)
    return bool(named or re.match(r'[\s\[]*\{\s*"', head))


@dataclass(frozen=True)
class JsonLayout:
    record_end: str | None  # None where each line holds whole records
    keys: tuple[tuple[str, tuple[str, ...]], ...]  # path -> the keys that lead to its value
    number_arrays: tuple[str, ...]
    wrappers: tuple[str, ...]
    unseen: frozenset[str]

    @classmethod
    def of(cls, file: File, head: str, whole: bool, request: Request) -> "JsonLayout":
        spellings = sorted({json.loads(f'"{key}"', strict=False) for key in _KEY.findall(head)})
        if not spellings:
            raise InputError(f"{file.name} holds no JSON records: check the export")
        keys = {path: _keys_of(path, spellings, file.name) for path in request.paths}
        unseen = {path for path in keys if not set(keys[path]) <= set(spellings)}
        found = list(dict.fromkeys(_paths_in(_first_record(head)[0]))) or spellings
        # A key that the head lacks may come later in the file.
        lacking = unseen if whole else unseen - set(request.sparse)
        request.check(file.name, keys.keys() - lacking, found)
        absent = unseen if whole else unseen & set(request.number_arrays)
        return cls(
            _record_end(head),
            tuple((path, keys[path]) for path in keys if path not in absent),
            tuple(request.number_arrays),
            tuple(name for name in request.wrappers if name in spellings or not whole),
            frozenset(unseen - absent),
        )

    def read(self, spark: SparkSession, files: Sequence[File]) -> Table:
        paths = [literal(file.uri) for file in files]
        piece = _trimmed(F.col("value"))
        if self.record_end == _WHOLE_FILE:
            frame = spark.read.text(paths, wholetext=True)
            records = F.concat(F.lit("["), F.regexp_replace(piece, r"\}\s*\n\{", "},{"), F.lit("]"))
        elif self.record_end:
            frame = spark.read.text(paths, lineSep=self.record_end)
            opened = F.regexp_replace("value", r"^[\s\[\],\ufeff]+", "")
            records = F.concat(F.lit("["), opened, F.lit("}]"))
        else:
            frame = spark.read.text(paths)
            frame = frame.where(~piece.startswith("//") & ~piece.startswith("```"))
            comma_left = piece.endswith(",}") | piece.endswith(", }")
            mended = F.when(comma_left, F.regexp_replace(piece, r", ?\}$", "}")).otherwise(piece)
            records = F.concat(F.lit("["), mended, F.lit("]"))

        leaves: dict[tuple[str, ...], DataType] = {(name,): StringType() for name in self.wrappers}
        for path, keys in self.keys:
            leaves[keys] = ArrayType(DoubleType()) if path in self.number_arrays else StringType()
        schema = ArrayType(_struct(leaves))
        frame = frame.where(piece != "").select(
            F.col("_metadata.file_path").alias("file"),
            F.explode_outer(F.from_json(records, schema, _LENIENT)).alias("record"),
        )
        record = F.col("record")
        for name in self.wrappers:
            wrapped = F.from_json(record[name], schema, _LENIENT)
            inner = F.when(record[name].rlike(r"^\[?\s*\{"), wrapped).otherwise(F.array(record))
            frame = frame.select("file", F.explode_outer(inner).alias("record"))
        columns = {path: _value(record, schema.elementType, keys) for path, keys in self.keys}
        return make_table(
            frame,
            columns,
            "json",
            file=F.col("file"),
            unreadable=record.isNull().cast("int"),
            unseen=self.unseen,
        )


def _trimmed(text: Column) -> Column:
    """Without what stands between records. Most lines have none, and btrim walks the whole."""
    bare = text.startswith("{") & text.endswith("}")
    return F.when(bare, text).otherwise(F.btrim(text, F.lit(_BETWEEN_RECORDS)))


def _keys_of(path: str, spellings: Sequence[str], file: str) -> tuple[str, ...]:
    if path in spellings:
        return (path,)
    return tuple(match_name(key, spellings, file) or key for key in path.split("."))


def _struct(leaves: dict[tuple[str, ...], DataType]) -> StructType:
    """A key that is asked for both whole and by its parts is read whole, as JSON text."""
    fields = []
    for name in dict.fromkeys(keys[0] for keys in leaves):
        below = {keys[1:]: kind for keys, kind in leaves.items() if keys[0] == name}
        fields.append(StructField(name, below[()] if () in below else _struct(below)))
    return StructType(fields)


def _value(column: Column, kind: DataType, keys: Sequence[str]) -> Column:
    if not keys:  # Python writes a missing value as a bare NaN, which Spark gives in quotes
        return F.nullif(column, F.lit('"NaN"')) if isinstance(kind, StringType) else column
    if isinstance(kind, StructType):
        return _value(column[keys[0]], kind[keys[0]].dataType, keys[1:])
    return F.get_json_object(column, "$" + "".join(f"['{key}']" for key in keys))


def _first_record(head: str) -> tuple[dict[str, Any], str]:
    """The first record and its text, or nothing if it is damaged or longer than the head."""
    start = head.find("{")
    try:
        record, end = _DECODER.raw_decode(head, max(start, 0))
    except ValueError:
        return {}, ""
    return (record, head[start:end]) if isinstance(record, dict) else ({}, "")


def _record_end(head: str) -> str | None:
    text = _first_record(head)[1]
    if not text:
        return _WHOLE_FILE if re.match(r"[\s\[]*\{[ \t]*[\r\n]", head) else None
    if "\n" not in text:
        return None
    closing = re.search(r"\n[ \t]*\}$", text)
    indented = not re.search(re.escape(closing[0][:-1]) + '"', text) if closing else False
    return closing[0] if closing and indented else _WHOLE_FILE


def _paths_in(value: Any, above: str = "") -> Iterator[str]:
    if isinstance(value, list) and value and isinstance(value[0], dict):
        value = value[0]
    if not isinstance(value, dict):
        yield from [above[:-1]] if above else []
        return
    for key in sorted(value, key=lambda key: isinstance(value[key], dict | list)):
        yield from _paths_in(value[key], f"{above}{key}.")
