"""Bringing a file's content to the tasks, where the same code parses it as on one machine.

Tasks open local paths themselves. Other file systems are reached through Spark's own sources, so
that its connectors and credentials work.
"""

import io
import math
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import groupby
from urllib.parse import unquote

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from ssmil_spark.core.arrays import Runs
from ssmil_spark.errors import InputError
from ssmil_spark.io.files import File
from ssmil_spark.io.formats.delimited import DelimitedLayout
from ssmil_spark.io.formats.fields import Fields, Records
from ssmil_spark.io.formats.json_records import JsonLayout
from ssmil_spark.io.formats.parquet import SPARK_SCHEMA, ParquetLayout
from ssmil_spark.io.locations import LocalPath
from ssmil_spark.io.splits import (
    JoinedBytes,
    Split,
    damaged,
    parquet_schema,
    splits_of,
    text_layout,
)
from ssmil_spark.spark import private
from ssmil_spark.spark.mapping import map_numbers, map_tables, named
from ssmil_spark.spark.packing import PACKED
from ssmil_spark.users.grouping import chunks_of

# From a task's records to its rows of PACKED.
Pack = Callable[[Iterable[Records]], Iterable[pa.Table]]

_BYTES_PER_TASK = 128 << 20
_INFER_PARTITION_TYPES = "spark.sql.sources.partitionColumnTypeInference.enabled"


def scans(
    spark: SparkSession, files: Sequence[File], fields: Fields, pack: Pack, slots: int
) -> Iterator[DataFrame]:
    direct = [f for f in files if isinstance(f.location, LocalPath) or f.format == "xlsx"]
    if splits := [split for file in direct for split in splits_of(file, fields)]:
        yield _direct_scan(spark, splits, pack, slots)
    remote = [f for f in files if not isinstance(f.location, LocalPath) and f.format != "xlsx"]
    parquet = defaultdict(list)
    for file in remote:
        if file.location.name.startswith(("_", ".")):
            raise InputError(
                f"Spark skips names that start with _ or a dot: rename {file.location}"
            )
        if file.format == "parquet":
            parquet[str(file.folder or file.given)].append(file)
    for table, parts in parquet.items():
        yield _parquet_scan(spark, table, parts, fields, pack)
    layouts = {file.table: text_layout(file, fields) for file in remote if file.format == "text"}
    for in_parts in (True, False):
        if own := {name: one for name, one in layouts.items() if one.splits_at_lines == in_parts}:
            yield _text_scan(spark, own, in_parts, pack, slots)


def _direct_scan(spark: SparkSession, splits: Sequence[Split], pack: Pack, slots: int) -> DataFrame:
    size = sum(split.size for split in splits)
    tasks = min(len(splits), max(slots, math.ceil(size / _BYTES_PER_TASK)))
    splits = sorted(splits, key=lambda split: -split.size)

    def task(numbers: list[int]) -> Iterable[pa.Table]:
        own = (split for number in numbers for split in splits[number::tasks])
        return pack(piece() for split in own for piece, _ in split.pieces())

    return map_numbers(spark, tasks, tasks, task, PACKED)


def _text_scan(
    spark: SparkSession,
    layouts: dict[str, DelimitedLayout | JsonLayout],
    in_parts: bool,
    pack: Pack,
    slots: int,
) -> DataFrame:
    lines = spark.read.text(list(map(_literal, layouts)), lineSep="\n").select(
        F.col("_metadata.file_path").alias("file"),
        F.col("value").cast("binary").alias("line"),
        F.col("_metadata.file_block_start").alias("start"),
        F.monotonically_increasing_id().alias("place"),
    )
    if not in_parts:  # Spark cuts large files at any line, and these are parsed from their start
        lines = lines.repartition(min(len(layouts), 4 * slots), "file")
        lines = lines.sortWithinPartitions("file", "start", "place")

    def records(tables: Iterator[pa.Table]) -> Iterator[Records]:
        for file, chunks in groupby(_joined_lines(tables), lambda chunk: chunk[0]):
            stream = io.BufferedReader(JoinedBytes(data for _, data in chunks))
            yield from (piece() for piece in layouts[unquote(file)].pieces(stream))

    return map_tables(lines.select("file", "line"), lambda tables: pack(records(tables)), PACKED)


def _joined_lines(tables: Iterable[pa.Table]) -> Iterator[tuple[str, bytes]]:
    for table in filter(len, tables):
        files = table["file"].combine_chunks().dictionary_encode()
        starts = Runs.of(files.indices.to_numpy()).starts
        lines = pa.ListArray.from_arrays(
            np.append(starts, len(table)), table["line"].combine_chunks()
        )
        for start, data in zip(starts, pc.binary_join(lines, b"\n").to_pylist(), strict=True):
            yield files[start].as_py(), data + b"\n"


def _parquet_scan(
    spark: SparkSession, table: str, files: Sequence[File], fields: Fields, pack: Pack
) -> DataFrame:
    reader = spark.read.option("mergeSchema", len(files) > 1)
    if files[0].folder and "=" not in str(files[0].location.parent).removeprefix(table):
        reader = reader.option("recursiveFileLookup", True)
    # Spark otherwise refuses the nanoseconds that pandas writes. It stays set, for the scan.
    spark.conf.set("spark.sql.legacy.parquet.nanosAsLong", "true")
    with _partition_values_as_text(spark), _schema_explained(table):
        frame = reader.parquet(*dict.fromkeys(_literal(file.table) for file in files))
    columns = [(field.name, private.arrow_type(field.dataType)) for field in frame.schema]
    layout = ParquetLayout.of(
        table, pa.schema(columns, {SPARK_SCHEMA: frame.schema.json()}), [], fields
    )
    nanoseconds = {
        field.name: field.type
        for field in parquet_schema(files[0])
        if pa.types.is_timestamp(field.type) and field.type.unit == "ns"
    }

    def records(rows: pa.Table) -> Records:
        restored = {
            name: column.cast(nanoseconds.get(name, column.type))
            for name, column in zip(layout.columns, rows.columns, strict=True)
        }
        return layout.records(pa.table(restored))

    # Spark cannot hand Python a column with a dot in its name.
    needed = frame.select(*(named(name).alias(f"_{n}") for n, name in enumerate(layout.columns)))
    return map_tables(needed, lambda tables: pack(map(records, chunks_of(tables))), PACKED)


@contextmanager
def _partition_values_as_text(spark: SparkSession) -> Iterator[None]:
    """Or the folder user_id=007 would be user 7."""
    before = spark.conf.get(_INFER_PARTITION_TYPES)
    spark.conf.set(_INFER_PARTITION_TYPES, "false")
    try:
        yield
    finally:
        spark.conf.set(_INFER_PARTITION_TYPES, before or "true")


@contextmanager
def _schema_explained(table: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # Spark raises several kinds, some of them from Java
        text = str(error)
        if "CANNOT_MERGE" in text or "Conflicting" in text:
            fix = "its files differ in layout, so give each as an input of its own"
        elif "PARQUET_TYPE_ILLEGAL" in text:
            fix = "it has a column of a type that Spark lacks, so save it without that one"
        elif re.search("CANNOT_READ_FILE_FOOTER|not a Parquet file", text):
            raise damaged(table) from error
        else:
            raise
        raise InputError(f"cannot read {table}: {fix}") from error


def _literal(uri: str) -> str:
    """Spark reads every path as a glob."""
    return re.sub(r"([\[\]{}*?\\])", r"\\\1", uri)
