"""How many workers a fit gets, and which users go to each."""

import heapq
import math
import os
from functools import lru_cache

from pyspark import SparkContext
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from ssmil_spark.cluster.rows import KEY
from ssmil_spark.errors import InputError

_BUCKETS_PER_WORKER = 32
_LEAST_BUCKETS = 256
# A pass costs rows / workers on the executors and a little per worker on the driver, so the
# best number of workers grows as the root of the rows.
_ROWS_FOR_ONE_WORKER = 5_000
_SPARK_LEAST_OVERHEAD = 384 << 20


class Placement:
    """Counts the rows in each of many buckets of users, and deals the buckets out evenly."""

    def __init__(self, rows: DataFrame, most_workers: int) -> None:
        self._rows = rows
        self._buckets = max(_LEAST_BUCKETS, _BUCKETS_PER_WORKER * most_workers)
        counts = rows.groupBy(F.pmod(KEY, F.lit(self._buckets))).count().collect()
        self._sizes: dict[int | None, int] = dict(map(tuple, counts))
        if None in self._sizes:
            raise InputError(f"{self._sizes[None]:,} rows have no user id: drop or mend them")
        if not self._sizes:
            raise InputError("the input has no rows")

    @property
    def worthwhile_workers(self) -> int:
        return math.ceil(math.sqrt(sum(self._sizes.values()) / _ROWS_FOR_ONE_WORKER))

    def spread_over(self, workers: int) -> DataFrame:
        if workers == 1:
            return self._rows.coalesce(1)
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


@lru_cache(maxsize=8)
def _values_by_partition(spark: SparkSession, partitions: int) -> list[int]:
    """For each partition, an integer that Spark's hash partitioning sends there."""
    numbers = spark.range(40 * partitions, numPartitions=1).select(F.col("id").cast("int"))
    homes = dict(
        map(tuple, numbers.select(F.pmod(F.hash("id"), F.lit(partitions)), "id").collect())
    )
    return [homes[partition] for partition in range(partitions)]


def live_slots(context: SparkContext) -> int:
    """How many tasks can run at once right now."""
    scala = context._jsc.sc()
    return int(scala.maxNumConcurrentTasks(scala.resourceProfileManager().defaultResourceProfile()))


def possible_slots(context: SparkContext) -> int:
    """As `live_slots`, counting the executors that dynamic allocation would add."""
    conf, live = context._conf, max(live_slots(context), 1)
    if _is_local(context) or conf.get("spark.dynamicAllocation.enabled", "").lower() != "true":
        return live
    executors = min(int(conf.get("spark.dynamicAllocation.maxExecutors", "1000")), 1000)
    return max(live, executors * _slots_per_executor(context))


def memory_budget(context: SparkContext) -> int:
    """The bytes of data that one worker holds in memory before it turns to the disk."""
    conf = context._conf
    assert context._jvm is not None
    utils = context._jvm.org.apache.spark.network.util.JavaUtils

    def size(name: str, default: str) -> int:
        return int(utils.byteStringAsMb(conf.get(name, default))) << 20

    if conf.contains("spark.ssmil.workerMemory"):
        return size("spark.ssmil.workerMemory", "")
    if _is_local(context):
        machine = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
        return machine // (2 * live_slots(context))
    # Python's arrays count against the overhead. Half is left for libraries and scratch.
    overhead = size("spark.executor.memoryOverhead", "0") or max(
        size("spark.executor.memory", "1g") // 10, _SPARK_LEAST_OVERHEAD
    )
    return overhead // (2 * _slots_per_executor(context))


def _slots_per_executor(context: SparkContext) -> int:
    conf = context._conf
    return max(
        int(conf.get("spark.executor.cores", "1")) // int(conf.get("spark.task.cpus", "1")), 1
    )


def _is_local(context: SparkContext) -> bool:
    return bool(context._jsc.sc().isLocal())
