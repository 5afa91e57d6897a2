"""How many workers a fit gets, and which users go to each."""

import heapq
from collections import Counter
from dataclasses import dataclass, field
from functools import lru_cache

import numpy as np
from pyspark.sql import Column, DataFrame, Row, SparkSession
from pyspark.sql import functions as F

from ssmil_spark.core.arrays import Ints
from ssmil_spark.errors import InputError
from ssmil_spark.spark.private import fixed_partitions
from ssmil_spark.users.blocks import KEY

_BUCKETS_PER_WORKER = 32
_LEAST_BUCKETS = 256
# Doing without a shuffle puts work on the driver, which pays on small clusters only.
_MOST_CELLS = 50_000
_MOST_IMBALANCE = 1.15


@dataclass
class Placement:
    """Deals many buckets of users out evenly.

    The shuffle is up to half of the time that loading takes. So while `may_stay` holds, partitions
    that divide evenly go to the workers as they are. The stage must then check that no user is
    on two of them, since `survey` looks at only a sample of the users.
    """

    _rows: DataFrame
    _bucket: Column
    _buckets: int
    sizes: Counter[int]  # messages by bucket
    packed: bool = True  # or else a row is one message
    may_stay: bool = False
    _row_ends: Ints = field(default_factory=lambda: np.zeros(1, dtype=int))  # by partition

    @classmethod
    def survey(cls, rows: DataFrame, most_workers: int) -> Placement:
        """Of a DataFrame with KEY, by counting its rows."""
        buckets = max(_LEAST_BUCKETS, _BUCKETS_PER_WORKER * most_workers)
        partitions = fixed_partitions(rows) if most_workers > 1 else 0
        surveyed = 1 < partitions <= _MOST_CELLS // buckets
        bucket = F.pmod(KEY, F.lit(buckets))
        cell, aggregates = [bucket.alias("bucket")], [F.count("*").alias("rows")]
        if surveyed:
            cell.append(F.spark_partition_id().alias("partition"))
            aggregates += [F.min(KEY).alias("least"), F.first(KEY).alias("first")]
            aggregates.append(F.last(KEY).alias("last"))
        cells = rows.groupBy(*cell).agg(*aggregates).collect()
        if nobody := sum(cell.rows for cell in cells if cell.bucket is None):
            raise InputError(f"{nobody:,} rows have no user id: drop or mend them")
        if not cells:
            raise InputError("the input has no rows")
        by_partition = _rows_by("partition", cells) if surveyed else Counter()
        row_ends = np.cumsum([0, *(by_partition[index] for index in range(partitions))])
        may_stay = surveyed and not _shows_split_user(cells)
        return cls(rows, bucket, buckets, _rows_by("bucket", cells), False, may_stay, row_ends)

    def stays_on(self, workers: int) -> bool:
        """Whether several workers take the partitions as they are."""
        partitions = len(self._row_ends) - 1
        if not (self.may_stay and 1 < workers <= partitions):
            return False
        # Unless it knows where they are stored, Spark joins neighbouring partitions.
        loads = np.diff(self._row_ends[np.arange(workers + 1) * partitions // workers])
        return bool(loads.max() <= _MOST_IMBALANCE * loads.mean())

    def spread_over(self, workers: int) -> DataFrame:
        if workers == 1 or self.stays_on(workers):
            return self._rows.coalesce(workers)
        # Spark takes no partition number, only a value to hash.
        values = _values_by_partition(self._rows.sparkSession, workers)
        choices = [values[0]] * self._buckets
        loads = [(0, worker) for worker in range(workers)]
        for size, bucket in sorted(((n, b) for b, n in self.sizes.items()), reverse=True):
            load, worker = loads[0]
            choices[bucket] = values[worker]
            heapq.heapreplace(loads, (load + size, worker))
        table = ",".join(map(str, choices))
        return self._rows.repartition(workers, F.expr(f"array({table})")[self._bucket.cast("int")])


def _rows_by(name: str, cells: list[Row]) -> Counter[int]:
    counts = Counter[int]()
    for cell in cells:
        counts[cell[name]] += cell.rows
    return counts


def _shows_split_user(cells: list[Row]) -> bool:
    """The least keys catch scattered rows, and the first and last a user across a boundary."""
    samples = [key for cell in cells for key in {cell.least, cell.first, cell.last}]
    return len(set(samples)) < len(samples)


@lru_cache(maxsize=8)
def _values_by_partition(spark: SparkSession, partitions: int) -> list[int]:
    """For each partition, an integer that Spark's hash partitioning sends there."""
    numbers = spark.range(40 * partitions, numPartitions=1).select(F.col("id").cast("int"))
    homes = dict(
        map(tuple, numbers.select(F.pmod(F.hash("id"), F.lit(partitions)), "id").collect())
    )
    return [homes[partition] for partition in range(partitions)]
