"""Rows that Spark holds, packed by bucket of users and cached."""

import math
import pickle
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from typing import Any

import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from ssmil_spark.engine.interface import ResidentWorkers, worthwhile_workers
from ssmil_spark.io.locations import LocalPath, Location
from ssmil_spark.spark import private, resources
from ssmil_spark.spark.failures import explained
from ssmil_spark.spark.mapping import map_tables, named
from ssmil_spark.spark.packing import PACKED, Outcome, packed, rows_of, unpacked
from ssmil_spark.spark.placement import Placement
from ssmil_spark.spark.stage import resident_workers
from ssmil_spark.users.grouping import blocks_of_users, chunks_of
from ssmil_spark.users.ordering import Order
from ssmil_spark.users.partition import Loading
from ssmil_spark.users.spill import Store

_BYTES_PER_TASK = 256 << 20


@dataclass(frozen=True)
class SparkBlocks:
    frame: DataFrame  # with the columns of PACKED
    buckets: int
    rows: Counter[int]  # by bucket
    size: int
    on_every_slot: bool = False

    @classmethod
    def of(cls, frame: DataFrame, buckets: int) -> tuple[SparkBlocks, list[Any]]:
        """Run the job that makes `frame`. Gives its tasks' summaries too."""
        try:
            outcomes = _outcomes(frame.persist())
        except BaseException:
            frame.unpersist()
            raise
        rows = sum((outcome.rows for outcome in outcomes), Counter[int]())
        blocks = cls(frame, buckets, rows, sum(outcome.size for outcome in outcomes))
        return blocks, [summary for outcome in outcomes for summary in outcome.summaries]

    def map[Summary](self, work: Callable[[pa.Table], Summary]) -> list[Summary]:
        outcomes = _outcomes(self._by_user(lambda block: (None, work(block))))
        return [summary for outcome in outcomes for summary in outcome.summaries]

    def transform[Summary](
        self, work: Callable[[pa.Table], tuple[pa.Table, Summary]]
    ) -> tuple[SparkBlocks, list[Summary]]:
        return self.of(self._by_user(work), self.buckets)

    def finer(self) -> SparkBlocks:
        return replace(self, on_every_slot=True)

    def workers(
        self, loading: Loading, count: int | None
    ) -> AbstractContextManager[ResidentWorkers]:
        return resident_workers(self._data, lambda _: self._placement, unpacked, loading, count)

    def tables(self) -> Iterator[pa.Table]:
        for row in self._data.toLocalIterator(prefetchPartitions=True):
            yield rows_of(row["rows"], row["outcome"])

    def to_frame(self, finish: Callable[[pa.Table], pa.Table], schema: pa.Schema) -> DataFrame:
        def task(tables: Iterator[pa.Table]) -> Iterator[pa.Table]:
            return (finish(table).select(schema.names) for table in chunks_of(unpacked(tables)))

        return map_tables(self._data, task, schema)

    def write_parquet(
        self,
        folder: Location,
        finish: Callable[[pa.Table], pa.Table],
        schema: pa.Schema,
        order: Order,
    ) -> None:
        keys = [named(name).desc() if way == "descending" else named(name) for name, way in order]
        write_frame(self.to_frame(finish, schema).orderBy(keys), folder)

    def release(self) -> None:
        self.frame.unpersist()

    @property
    def _data(self) -> DataFrame:
        return self.frame.where(F.isnotnull("bucket"))

    @property
    def _placement(self) -> Placement:
        return Placement(self._data, F.col("bucket"), self.buckets, self.rows)

    def _by_user(self, work: Callable[[pa.Table], tuple[pa.Table | None, Any]]) -> DataFrame:
        context, buckets = self.frame.sparkSession.sparkContext, self.buckets
        budget, tasks = resources.memory_budget(context), resources.possible_slots(context)
        if not self.on_every_slot:
            tasks = min(tasks, worthwhile_workers(self.rows.total()))
        tasks = min(tasks * math.ceil((self.size + 1) / _BYTES_PER_TASK / tasks), buckets)

        def task(tables: Iterator[pa.Table]) -> Iterator[pa.Table]:
            return packed(map(work, blocks_of_users(unpacked(tables), Store(budget))), buckets)

        return map_tables(self._placement.spread_over(tasks), task, PACKED)


def write_frame(frame: DataFrame, folder: Location) -> None:
    if isinstance(folder, LocalPath):
        private.delete_when_spark_ends(str(folder))
    with explained():
        frame.write.parquet(folder.uri)


def _outcomes(frame: DataFrame) -> list[Outcome]:
    with explained():
        rows = frame.select("outcome").where(F.isnotnull("outcome")).collect()
    outcomes: list[Outcome] = [pickle.loads(row["outcome"]) for row in rows]
    for outcome in outcomes:
        if outcome.error is not None:
            raise outcome.error
    return outcomes
