"""The task slots and the memory that Spark offers."""

import re

from pyspark import SparkContext

from ssmil_spark.engine.resources import usable_memory
from ssmil_spark.spark.private import jvm, live_slots, setting

_SPARK_LEAST_OVERHEAD = 384 << 20


def is_local_master(master: str | None) -> bool:
    return bool(re.fullmatch(r"local(\[.*\])?", master or "local"))


def possible_slots(context: SparkContext) -> int:
    """As `live_slots`, counting the executors that dynamic allocation would add."""
    live = max(live_slots(context), 1)
    dynamic = setting(context, "spark.dynamicAllocation.enabled").lower() == "true"
    if is_local_master(context.master) or not dynamic:
        return live
    executors = min(int(setting(context, "spark.dynamicAllocation.maxExecutors", "1000")), 1000)
    return max(live, executors * _slots_per_executor(context))


def memory_budget(context: SparkContext) -> int:
    """The bytes of data that one task holds in memory before it turns to the disk."""

    def size(name: str, default: str = "") -> int:
        utils = jvm().org.apache.spark.network.util.JavaUtils
        return int(utils.byteStringAsMb(setting(context, name, default))) << 20

    if setting(context, "spark.ssmil.workerMemory"):
        return size("spark.ssmil.workerMemory")
    if is_local_master(context.master):
        return usable_memory() // (2 * live_slots(context))
    # Python's arrays count against the overhead. Half is left for libraries and scratch.
    overhead = size("spark.executor.memoryOverhead", "0") or max(
        size("spark.executor.memory", "1g") // 10, _SPARK_LEAST_OVERHEAD
    )
    return overhead // (2 * _slots_per_executor(context))


def _slots_per_executor(context: SparkContext) -> int:
    cores, per_task = (
        setting(context, f"spark.{name}", "1") for name in ("executor.cores", "task.cpus")
    )
    return max(int(cores) // int(per_task), 1)
