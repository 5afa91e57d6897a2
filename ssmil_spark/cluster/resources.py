"""The task slots and the memory that Spark offers a fit."""

import os

from pyspark import SparkContext

_SPARK_LEAST_OVERHEAD = 384 << 20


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


def machine_memory() -> int:
    return os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")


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
        return machine_memory() // (2 * live_slots(context))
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
