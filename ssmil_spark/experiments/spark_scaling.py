"""The scaling experiment's fits on Spark: from a DataFrame, on new Python workers."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from ssmil_spark.io.locations import Location
from ssmil_spark.ml.classifier import SSMClassifier
from ssmil_spark.model.options import TRAINING
from ssmil_spark.model.summary import TrainingSummary
from ssmil_spark.spark.engine import SparkEngine
from ssmil_spark.spark.private import scala_context
from ssmil_spark.spark.resources import is_local_master

log = logging.getLogger(__name__)

_REUSE = "spark.python.worker.reuse"


class FrameFits:
    def __init__(self, engine: SparkEngine) -> None:
        self._spark = engine.spark
        reusing = self._spark.conf.get(_REUSE, "true") == "true"
        if reusing and not is_local_master(self._spark.sparkContext.master):
            log.warning("peak memory includes earlier fits unless you pass --conf %s=false", _REUSE)

    def __call__(self, folder: Location, options: dict[str, Any]) -> TrainingSummary:
        classifier = SSMClassifier(
            **{option.param: options.get(option.name) for option in TRAINING}
        )
        with self._fresh_workers():
            return classifier.fit(self._spark.read.parquet(folder.uri)).summary

    @contextmanager
    def _fresh_workers(self) -> Iterator[None]:
        """A process reports its peak memory since it started, so each fit needs new ones."""
        conf = scala_context(
            self._spark.sparkContext
        ).conf()  # in local mode, tasks read this very object
        before = conf.get(_REUSE, "true")
        conf.set(_REUSE, "false")
        try:
            yield
        finally:
            conf.set(_REUSE, before)
