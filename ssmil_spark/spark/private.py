"""Every use of a private name of PySpark, so that a new release can break only this module."""

from inspect import signature
from typing import Any

import pyarrow as pa
from pyspark import SparkContext
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.pandas import types as conversions
from pyspark.sql.types import DataType

_ATTEMPTS_PER_TASK = 4


def start_jvm() -> None:
    """Or join spark-submit's. Until then, SparkConf cannot see the settings that it was given."""
    SparkContext._ensure_initialized()


def jvm() -> Any:
    return SparkContext._jvm


def active_context() -> SparkContext | None:
    return SparkContext._active_spark_context


def scala_context(context: SparkContext) -> Any:
    return context._jsc.sc()


def setting(context: SparkContext, name: str, default: str = "") -> str:
    return context._conf.get(name, default)


def hadoop_settings(spark: SparkSession) -> Any:
    return spark._jsparkSession.sessionState().newHadoopConf()


def live_slots(context: SparkContext) -> int:
    """How many tasks can run at once right now."""
    scala = scala_context(context)
    return int(scala.maxNumConcurrentTasks(scala.resourceProfileManager().defaultResourceProfile()))


def fixed_partitions(rows: DataFrame) -> int:
    """How many partitions the rows have; 0 where adaptive execution decides that at each run."""
    execution = rows._jdf.queryExecution()
    if execution.executedPlan().nodeName() == "AdaptiveSparkPlan":
        return 0
    return int(execution.toRdd().getNumPartitions())


def task_failure(context: SparkContext, group: str, tasks: int) -> str | None:
    """Why a task of this job group failed. Spark tells the job only after the last attempt."""
    tracker = context.statusTracker()
    job = tracker.getJobInfo(max(tracker.getJobIdsForGroup(group), default=-1))
    if not (stage := job and tracker.getStageInfo(max(job.stageIds))):
        return None
    store = scala_context(context).statusStore()
    attempts = store.taskList(stage.stageId, stage.currentAttemptId, _ATTEMPTS_PER_TASK * tasks)
    errors = (attempts.apply(index).errorMessage() for index in range(attempts.size()))
    return next((error.get() for error in errors if error.isDefined()), None)


def delete_when_spark_ends(folder: str) -> None:
    """Ctrl-C under spark-submit ends the JVM, whose tasks may write until then."""
    hooks = jvm().org.apache.spark.util.ShutdownHookManager
    hooks.registerShutdownDeleteDir(jvm().java.io.File(folder))


def silence_accumulator_server(context: SparkContext) -> None:
    """It prints a stack trace if the JVM ends first."""
    vars(context._accumulatorServer)["handle_error"] = lambda *_: None


def arrow_type(kind: DataType) -> pa.DataType:
    takes_zone = "timezone" in signature(conversions.to_arrow_type).parameters  # not yet in 4.1
    return conversions.to_arrow_type(kind, **({"timezone": "UTC"} if takes_zone else {}))  # type: ignore[arg-type]


def spark_type(kind: pa.DataType) -> DataType:
    return conversions.from_arrow_type(kind, prefer_timestamp_ntz=True)
