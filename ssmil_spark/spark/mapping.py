"""Running this package's functions on a DataFrame's rows, as Arrow tables."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

import pyarrow as pa
from pyspark.ml.linalg import VectorUDT
from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql.types import StructField, StructType

from ssmil_spark.io.formats.parquet import spark_metadata
from ssmil_spark.spark.private import spark_type
from ssmil_spark.spark.shipping import ship_package
from ssmil_spark.users.vectors import is_vector

Task = Callable[[Iterator[pa.Table]], Iterable[pa.Table]]


def map_tables(frame: DataFrame, task: Task, schema: pa.Schema | StructType) -> DataFrame:
    """`task` gets each partition's rows in small tables, and gives tables with these columns."""
    ship_package(frame.sparkSession)

    def run(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        for table in task(pa.table(batch) for batch in batches):
            yield from table.to_batches()

    return frame.mapInArrow(run, schema if isinstance(schema, StructType) else spark_schema(schema))


def map_numbers(
    spark: SparkSession,
    count: int,
    tasks: int,
    task: Callable[[list[int]], Iterable[pa.Table]],
    schema: pa.Schema,
) -> DataFrame:
    """The numbers below `count` are shared out among so many tasks."""
    numbers = spark.range(count, numPartitions=tasks)
    return map_tables(
        numbers, lambda tables: task([n for t in tables for n in t["id"].to_pylist()]), schema
    )


def spark_schema(schema: pa.Schema) -> StructType:
    def kind(field: pa.Field) -> Any:
        return VectorUDT() if is_vector(field.type) else spark_type(field.type)

    return StructType([StructField(f.name, kind(f), True, spark_metadata(f)) for f in schema])


def named(name: str) -> Column:
    """The column of just this name, dots and all."""
    return F.col("`" + name.replace("`", "``") + "`")
