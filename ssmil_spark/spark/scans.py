"""Bringing a file's content to the tasks, where the same code parses it as on one machine.

Tasks open local paths themselves. Other file systems are reached through Spark's own sources, so
that its connectors and credentials work.
"""

import io
import math
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain, groupby
from typing import Any
from urllib.parse import unquote

import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql import functions as F

from ssmil_spark.core.arrays import Runs
from ssmil_spark.engine.threads import in_parallel
from ssmil_spark.errors import InputError
from ssmil_spark.io import streams
from ssmil_spark.io.files import File
from ssmil_spark.io.formats.fields import Fields, Records
from ssmil_spark.io.formats.parquet import ParquetLayout
from ssmil_spark.io.locations import LocalPath
from ssmil_spark.io.splits import Split, TextFormat, parquet_layout, splits_of
from ssmil_spark.spark.mapping import map_numbers, map_tables, named, spark_schema
from ssmil_spark.spark.packing import PACKED
from ssmil_spark.users.grouping import chunks_of

# From a task's records to its rows of PACKED.
Pack = Callable[[Iterable[Records]], Iterable[pa.Table]]

_BYTES_PER_TASK = 128 << 20
_HEADS_AT_ONCE = 8
_HADOOP_CODECS = {".gz": "gzip", ".deflate": "gzip", ".bz2": "bz2"}
_SMALL_FILE_BYTES, _LARGEST_WHOLE_FILE = 16 << 20, 1 << 30
_FILE = "_file"


def scans(
    spark: SparkSession, files: Sequence[File], fields: Fields, pack: Pack, slots: int
) -> Iterator[DataFrame]:
    direct = [f for f in files if isinstance(f.location, LocalPath) or f.format == "xlsx"]
    if splits := [split for file in direct for split in splits_of(file, fields)]:
        yield _direct_scan(spark, splits, pack, slots)
    remote = [f for f in files if not isinstance(f.location, LocalPath) and f.format != "xlsx"]
    for file in remote:
        if file.location.name.startswith(("_", ".")):
            raise InputError(
                f"Spark skips names that start with _ or a dot: rename {file.location}"
            )

    def route(file: File) -> tuple[pa.Schema | str, ParquetLayout | TextFormat]:
        if file.format == "parquet":
            layout, _ = parquet_layout(file, fields)
            return _needed_columns(layout), layout
        form = TextFormat.of(file, fields)
        return _text_route(file, form), form

    alike: dict[pa.Schema | str, dict[str, Any]] = defaultdict(dict)
    for file, (way, layout) in zip(remote, in_parallel(route, remote, _HEADS_AT_ONCE), strict=True):
        alike[way][str(file.location)] = layout
    for way, layouts in alike.items():
        if isinstance(way, pa.Schema):
            yield _parquet_scan(spark, way, layouts, pack)
        elif way == "bytes":
            yield _byte_scan(spark, layouts, pack)
        else:
            yield _line_scan(spark, layouts, way == "some lines", pack, slots)


def _direct_scan(spark: SparkSession, splits: Sequence[Split], pack: Pack, slots: int) -> DataFrame:
    size = sum(split.size for split in splits)
    tasks = min(len(splits), max(slots, math.ceil(size / _BYTES_PER_TASK)))
    splits = sorted(splits, key=lambda split: -split.size)

    def task(numbers: list[int]) -> Iterable[pa.Table]:
        own = (split for number in numbers for split in splits[number::tasks])
        return pack(piece() for split in own for piece, _ in split.pieces())

    return map_numbers(spark, tasks, tasks, task, PACKED)


def _text_route(file: File, form: TextFormat) -> str:
    """Spark brings a file's lines if it can unpack and cut it, and else its bytes in one row."""
    ending = f".{file.location.name.rpartition('.')[2]}"
    has_lines = form.codec == _HADOOP_CODECS.get(ending) and ending not in (".zst", ".zstd")
    has_lines &= "\n".encode(form.encoding) == b"\n"
    # A small file may unpack to a line that would fill Java's heap before any limit is checked.
    if has_lines and not (form.codec and file.size <= _SMALL_FILE_BYTES):
        return "some lines" if form.splits_at_lines else "all lines"
    if file.size > _LARGEST_WHOLE_FILE:
        raise InputError(
            f"{file.location} is above the limit of {_LARGEST_WHOLE_FILE >> 30} GB for a remote "
            "file that Spark cannot cut into lines: save it as UTF-8, unpacked or as .gz"
        )
    return "bytes"


def _byte_scan(spark: SparkSession, forms: dict[str, TextFormat], pack: Pack) -> DataFrame:
    files = spark.read.format("binaryFile").load(list(map(_literal, forms)))

    def records(tables: Iterator[pa.Table]) -> Iterator[Records]:
        for table in tables:
            for file, content in zip(*table.columns, strict=True):
                pieces = forms[unquote(file.as_py())].pieces(io.BytesIO(content.as_buffer()))
                yield from (piece() for piece in pieces)

    return map_tables(files.select(_file(), "content"), lambda t: pack(records(t)), PACKED)


def _line_scan(
    spark: SparkSession, forms: dict[str, TextFormat], in_parts: bool, pack: Pack, slots: int
) -> DataFrame:
    lines = spark.read.text(list(map(_literal, forms)), lineSep="\n").select(
        _file(),
        F.col("value").cast("binary").alias("line"),
        F.col("_metadata.file_block_start").alias("start"),
        F.monotonically_increasing_id().alias("place"),
    )
    if not in_parts:  # Spark cuts large files at any line, and these are parsed from their start
        lines = lines.repartition(min(len(forms), 4 * slots), _FILE)
        lines = lines.sortWithinPartitions(_FILE, "start", "place")

    def records(tables: Iterator[pa.Table]) -> Iterator[Records]:
        for file, own in _by_file(tables):
            stream = streams.joined(map(_joined_lines, own))
            yield from (piece() for piece in replace(forms[file], codec=None).pieces(stream))

    return map_tables(lines.select(_FILE, "line"), lambda tables: pack(records(tables)), PACKED)


def _joined_lines(table: pa.Table) -> bytes:
    lines = pa.ListArray.from_arrays([0, len(table)], table["line"].combine_chunks())
    return bytes(pc.binary_join(lines, b"\n")[0].as_py() + b"\n")


def _parquet_scan(
    spark: SparkSession, schema: pa.Schema, layouts: dict[str, ParquetLayout], pack: Pack
) -> DataFrame:
    """Given a schema, Spark looks at no other column, whatever its type in each file."""
    frame = spark.read.schema(spark_schema(schema)).parquet(*map(_literal, layouts))
    # Spark cannot hand Python a column with a dot in its name.
    columns = (named(name).alias(f"_{at}") for at, name in enumerate(schema.names))

    def records(tables: Iterator[pa.Table]) -> Iterator[Records]:
        for file, own in _by_file(tables):
            for rows in chunks_of(own):
                yield layouts[file].records(rows.rename_columns(schema.names))

    return map_tables(frame.select(_file(), *columns), lambda t: pack(records(t)), PACKED)


def _needed_columns(layout: ParquetLayout) -> pa.Schema:
    def fields(leaves: list[tuple[list[str], pa.DataType]]) -> Iterator[pa.Field]:
        for name, group in groupby(sorted(leaves, key=lambda leaf: leaf[0]), lambda x: x[0][0]):
            below = [(keys[1:], kind) for keys, kind in group]
            keys, kind = below[0]
            yield pa.field(name, pa.struct(fields(below)) if keys else _for_spark(kind))

    return pa.schema(fields([(keys, layout.types[path]) for path, keys in layout.keys.items()]))


def _for_spark(kind: pa.DataType) -> pa.DataType:
    """The type as which Spark can read a stored one. The layout casts it back."""
    if pa.types.is_timestamp(kind) and kind.unit == "ns":
        return pa.int64()
    if pa.types.is_time(kind) or pa.types.is_duration(kind):
        raise InputError(f"a column that is needed holds {kind}, which is no date: name another")
    if pa.types.is_unsigned_integer(kind):
        return pa.decimal128(20, 0) if kind == pa.uint64() else pa.int64()
    return pa.int32() if pa.types.is_null(kind) else kind


def _file() -> Column:
    return F.col("_metadata.file_path").alias(_FILE)


def _by_file(tables: Iterable[pa.Table]) -> Iterator[tuple[str, Iterator[pa.Table]]]:
    def runs(table: pa.Table) -> Iterator[tuple[str, pa.Table]]:
        files = table[_FILE].combine_chunks().dictionary_encode()
        found = Runs.of(files.indices.to_numpy())
        for start, size in zip(found.starts, found.sizes, strict=True):
            yield unquote(files[start].as_py()), table.drop_columns(_FILE).slice(start, size)

    pairs = chain.from_iterable(map(runs, filter(len, tables)))
    for file, own in groupby(pairs, lambda pair: pair[0]):
        yield file, (table for _, table in own)


def _literal(uri: str) -> str:
    """Spark reads every path as a glob."""
    return re.sub(r"([\[\]{}*?\\])", r"\\\1", uri)
