"""A Spark DataFrame. Only the columns that are needed go to Python, and results stay lazy."""

import json
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import pyarrow as pa
from pyspark.ml.linalg import VectorUDT
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql.types import StructType

from ssmil_spark.engine.interface import ResidentWorkers
from ssmil_spark.io.formats.parquet import SPARK_METADATA
from ssmil_spark.ml.frame import Frame, Names, Work, standardized
from ssmil_spark.spark import private
from ssmil_spark.spark.failures import explained
from ssmil_spark.spark.mapping import map_tables, named, spark_schema
from ssmil_spark.spark.placement import Placement
from ssmil_spark.spark.resources import memory_budget
from ssmil_spark.spark.shipping import context_of, ship_file
from ssmil_spark.spark.stage import resident_workers
from ssmil_spark.users.blocks import KEY, Step, UserFault
from ssmil_spark.users.grouping import blocks_of_users, chunks_of
from ssmil_spark.users.partition import Loading
from ssmil_spark.users.spill import Store


class SparkFrame(Frame):
    def __init__(self, data: DataFrame) -> None:
        self._data, self._context = data, context_of(data.sparkSession)

    @property
    def columns(self) -> list[str]:
        return self._data.columns

    def _field(self, name: str) -> pa.Field:
        field = self._data.schema[name]
        metadata = {SPARK_METADATA: json.dumps(field.metadata)} if field.metadata else None
        return pa.field(name, private.arrow_type(field.dataType), metadata=metadata)

    def share(self, path: Path, name: str) -> Callable[[], Path]:
        return ship_file(self._data.sparkSession, path, name)

    def messages(self, names: Names) -> _Messages:
        _, *content = self._columns({"user_id": names["user_id"]} | names)
        return _Messages(self._data, named(names["user_id"]), content)

    def with_columns(
        self, names: Names, work: Work, added: pa.Schema, slow: bool = False
    ) -> DataFrame:
        self.refuse_taken(added)
        own, frame = len(self.columns), self._data
        if slow:
            frame = frame.repartition(self._context.defaultParallelism)
        # A column that the frame has under the same name must not be taken for one of `names`.
        given = [column.alias(f"_given{n}") for n, column in enumerate(self._columns(names))]

        def task(tables: Iterator[pa.Table]) -> Iterator[pa.Table]:
            for table in chunks_of(tables):
                new = work(standardized(pa.table(table.columns[own:], list(names))))
                columns = [*table.columns[:own], *new.select(added.names).columns]
                yield pa.table(columns, [*table.column_names[:own], *added.names])

        schema = StructType([*self._data.schema, *spark_schema(added)])
        return map_tables(frame.select("*", *given), task, schema)

    def by_user(self, names: Names, work: Work, schema: pa.Schema, slow: bool = False) -> DataFrame:
        budget, key = memory_budget(self._context), F.xxhash64(named(names["user_id"])).alias(KEY)
        flat = self._data.select(*self._columns(names), key)

        def task(tables: Iterator[pa.Table]) -> Iterator[pa.Table]:
            for block in blocks_of_users(tables, Store(budget)):
                yield work(standardized(block)).select(schema.names)

        # Given no number, adaptive execution merges this shuffle's partitions to a useful size.
        grouped = (
            flat.repartition(self._context.defaultParallelism, KEY)
            if slow
            else flat.repartition(KEY)
        )
        return map_tables(grouped, task, schema)

    def drop(self, column: str) -> DataFrame:
        return self._data.drop(column)

    def to_arrow(self) -> pa.Table:
        with explained():
            return self._data.toArrow()

    def _columns(self, names: Names) -> list[Column]:
        self.schema(names)

        def plain(name: str) -> Column:
            is_vector = isinstance(self._data.schema[name].dataType, VectorUDT)
            return F.unwrap_udt(named(name)) if is_vector else named(name)

        return [plain(given).alias(name) for name, given in names.items()]


def key_of(user: Column) -> Column:
    """Null for a row with no user."""
    return F.when(user.isNotNull(), F.xxhash64(user)).alias(KEY)


@dataclass(frozen=True)
class _Messages:
    """A fit's workers get no user id, only its key."""

    data: DataFrame
    user: Column
    content: list[Column]

    @contextmanager
    def workers(self, loading: Loading, count: int | None) -> Iterator[ResidentWorkers]:
        rows = self.data.select(key_of(self.user), *self.content)
        loading = replace(loading, step=partial(_standardized_for, loading.step))
        try:
            with resident_workers(
                rows, partial(Placement.survey, rows), iter, loading, count
            ) as workers:
                yield workers
        except UserFault as fault:
            found = self.data.where(key_of(self.user) == fault.key).select(self.user).first()
            raise (fault.naming(found[0]) if found else fault) from None


def _standardized_for(step: Step, block: pa.Table, counts: Counter[str]) -> pa.Table:
    return step(standardized(block), counts)
