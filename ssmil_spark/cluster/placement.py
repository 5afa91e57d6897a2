"""How many workers a fit gets, and which users go to each."""

import heapq
import math
from collections import Counter
from functools import lru_cache

import numpy as np
from pyspark.sql import DataFrame, Row, SparkSession
from pyspark.sql import functions as F

from ssmil_spark.cluster.rows import KEY
from ssmil_spark.errors import InputError

_BUCKETS_PER_WORKER = 32
_LEAST_BUCKETS = 256
# A pass costs rows / workers on the executors and a little per worker on the driver, so the
# best number of workers grows as the root of the rows.
_ROWS_FOR_ONE_WORKER = 5_000
# Doing without a shuffle puts work on the driver, which pays on small clusters only.
_MOST_CELLS = 50_000
_MOST_IMBALANCE = 1.15


class Placement:
    """Counts the rows in each of many buckets of users, and deals the buckets out evenly.

    The shuffle is up to half of the time that loading takes. So while `may_stay` holds, partitions
    that divide evenly go to the workers as they are. The stage must then check that no user is
    on two of them, since only a sample of the users is looked at here.
    """

    def __init__(self, rows: DataFrame, most_workers: int) -> None:
        self._rows = rows
        self._buckets = max(_LEAST_BUCKETS, _BUCKETS_PER_WORKER * most_workers)
        partitions = _fixed_partitions(rows) if most_workers > 1 else 0
        surveyed = 1 < partitions <= _MOST_CELLS // self._buckets
        cell = [F.pmod(KEY, F.lit(self._buckets)).alias("bucket")]
        facts = [F.count("*").alias("rows")]
        if surveyed:
            cell.append(F.spark_partition_id().alias("partition"))
            facts += [F.min(KEY).alias("least"), F.first(KEY).alias("first")]
            facts.append(F.last(KEY).alias("last"))
        cells = rows.groupBy(*cell).agg(*facts).collect()
        self._sizes = _rows_by("bucket", cells)
        if None in self._sizes:
            raise InputError(f"{self._sizes[None]:,} rows have no user id: drop or mend them")
        if not cells:
            raise InputError("the input has no rows")
        self.may_stay = surveyed and not _shows_split_user(cells)
        by_partition = _rows_by("partition", cells) if surveyed else Counter()
        self._row_ends = np.cumsum([0, *(by_partition[index] for index in range(partitions))])

    @property
    def worthwhile_workers(self) -> int:
        return math.ceil(math.sqrt(self._sizes.total() / _ROWS_FOR_ONE_WORKER))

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
        for size, bucket in sorted(((n, b or 0) for b, n in self._sizes.items()), reverse=True):
            load, worker = loads[0]
            choices[bucket] = values[worker]
            heapq.heapreplace(loads, (load + size, worker))
        table = ",".join(map(str, choices))
        chosen = F.expr(f"array({table})[cast(pmod({KEY}, {self._buckets}) as int)]")
        return self._rows.repartition(workers, chosen)


def _fixed_partitions(rows: DataFrame) -> int:
    """How many partitions the rows have; 0 where adaptive execution decides that at each run."""
    execution = rows._jdf.queryExecution()
    if execution.executedPlan().nodeName() == "AdaptiveSparkPlan":
        return 0
    return int(execution.toRdd().getNumPartitions())


def _rows_by(name: str, cells: list[Row]) -> Counter[int | None]:
    counts = Counter[int | None]()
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
