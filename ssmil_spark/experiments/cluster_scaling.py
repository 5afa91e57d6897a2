"""The scaling experiment on Spark: whole fits, from Parquet to a model."""

import logging
import resource
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, replace
from functools import partial
from typing import Any

from pyspark.sql import DataFrame, SparkSession

from ssmil_spark.experiments.generated import keyword_bags
from ssmil_spark.experiments.scaling import Row, sweep
from ssmil_spark.io.storage import locate
from ssmil_spark.ml.classifier import SSMClassifier

log = logging.getLogger(__name__)

_REUSE = "spark.python.worker.reuse"
_WARM_UP_USERS = 200
_RSS_UNITS_PER_MB = 2**20 if sys.platform == "darwin" else 2**10


@dataclass(frozen=True)
class Point:
    """A size of data, and the number of workers that fit it."""

    users: int
    keywords: int
    messages_per_user: int
    workers: int


def measure_scaling(
    spark: SparkSession,
    base: Point,
    values: Mapping[str, Sequence[int]],
    classifiers: Mapping[str, SSMClassifier],
    scratch: str,
    l1_per_user: float,
    repeats: int = 1,
    **shape: Any,
) -> list[Row]:
    """Vary one field of `base` at a time. `shape` goes to `keyword_bags`, and its data to the
    folder `scratch`, which is removed."""

    @contextmanager
    def data_at(dimension: str, value: int) -> Iterator[tuple[Point, DataFrame]]:
        point = replace(base, **{dimension: value})
        sizes = {name: size for name, size in asdict(point).items() if name != "workers"}
        system, folder = locate(spark, scratch)
        try:
            keyword_bags(spark, **sizes, **shape).drop("message_id").write.parquet(scratch)
            yield point, spark.read.parquet(scratch)
        finally:
            system.delete(folder, True)

    l1_per_user *= shape.get("labelled_share", 1.0)
    fits = {
        name: partial(_fit, classifier, l1_per_user) for name, classifier in classifiers.items()
    }
    points = [(dimension, value) for dimension in values for value in values[dimension]]
    if not spark.sparkContext._jsc.sc().isLocal() and spark.conf.get(_REUSE, "true") == "true":
        log.warning("peak memory includes earlier fits unless you pass --conf %s=false", _REUSE)
    # Otherwise the first point would pay for the JVM's class loading and compiling.
    sweep([("users", min(base.users, _WARM_UP_USERS))], data_at, dict([*fits.items()][:1]), 1)
    return sweep(points, data_at, fits, repeats)


def _fit(classifier: SSMClassifier, l1_per_user: float, data: tuple[Point, DataFrame]) -> Row:
    point, frame = data
    given = {"numWorkers": point.workers, "l1": l1_per_user * point.users}
    with _fresh_workers(frame.sparkSession):
        summary = classifier.copy().setParams(**given).fit(frame).summary
    phases = ("load", "executors", "channel", "driver")
    return {
        **asdict(point),
        "workers": summary.workers,
        "messages": summary.messages,
        "passes": summary.passes,
        "converged": summary.converged,
        "objective": summary.objective,
        **{f"{phase}_seconds": summary.seconds[phase] for phase in phases},
        "executor_ms_per_pass": 1000 * summary.seconds["executors"] / summary.passes,
        "peak_worker_mb": summary.peak_worker_bytes / 2**20,
        "peak_driver_mb": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / _RSS_UNITS_PER_MB,
        "spilled_mb": summary.spilled_bytes / 2**20,
    }


@contextmanager
def _fresh_workers(spark: SparkSession) -> Iterator[None]:
    """A process reports its peak memory since it started, so each fit needs new ones."""
    conf = spark.sparkContext._jsc.sc().conf()  # in local mode, tasks read this very object
    before = conf.get(_REUSE, "true")
    conf.set(_REUSE, "false")
    try:
        yield
    finally:
        conf.set(_REUSE, before)
