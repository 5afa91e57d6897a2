"""A Spark ML evaluator that judges users, not messages."""

from collections.abc import Iterable, Iterator
from functools import partial

import numpy as np
import pyarrow as pa
from pyspark.ml.evaluation import Evaluator
from pyspark.sql import DataFrame

from ssmil_spark.cluster import rows
from ssmil_spark.cluster.failures import explained
from ssmil_spark.cluster.grouping import blocks_of_users
from ssmil_spark.cluster.resources import memory_budget
from ssmil_spark.cluster.shipping import ship_package
from ssmil_spark.cluster.spill import Store
from ssmil_spark.errors import InputError
from ssmil_spark.ml import columns, params
from ssmil_spark.ml.persistence import Persistent
from ssmil_spark.solver.bags import UNLABELLED
from ssmil_spark.solver.linear import Pooling
from ssmil_spark.solver.losses import labelled_terms
from ssmil_spark.solver.metrics import weighted_metrics

_SHORT_NAMES = {"areaUnderROC": "auc", "areaUnderPR": "aupr"}
_METRICS = (*_SHORT_NAMES, "accuracy", "precision", "recall", "f1", "logLoss")
_METRIC = params.Option("metric_name", str, ", ".join(_METRICS), _METRICS[0])


class UserEvaluator(Evaluator, Persistent, options=(params.USER_COL, params.LABEL_COL, _METRIC)):
    """Pools the output of `SSMModel.transform` as the model does, over the labelled users."""

    def isLargerBetter(self) -> bool:
        return bool(self.value("metricName") != "logLoss")

    def _evaluate(self, dataset: DataFrame) -> float:
        if (metric := self.value("metricName")) not in _METRICS:
            raise InputError(f"metricName must be one of {', '.join(_METRICS)}, not {metric!r}")
        metadata = columns.field_of(dataset, "score").metadata
        if "pooling" not in metadata:
            raise InputError("the column 'score' must come from SSMModel.transform")
        pooling = Pooling(**metadata["pooling"])
        key = columns.key_column(dataset, self.value("userCol"))
        flat = dataset.select(key, columns.label_column(dataset, self.value("labelCol")), "score")
        ship_package(dataset.sparkSession)
        task = partial(_pool, pooling, memory_budget(dataset.sparkSession.sparkContext))
        users = flat.repartition(rows.KEY).mapInArrow(lambda b: task(b), "score double, label byte")
        with explained():
            scores, labels = (column.to_numpy() for column in users.toArrow().columns)
        if len(np.unique(labels)) < 2:
            raise InputError("evaluation needs both positive and negative labelled users")

        if metric == "logLoss":
            return float(
                labelled_terms(pooling.slope * scores + pooling.offset, labels).value.mean()
            )
        flagged = pooling.probabilities(scores) >= metadata["threshold"]
        metrics = weighted_metrics(labels, scores, flagged, np.ones((1, len(labels))))
        return float(metrics[_SHORT_NAMES.get(metric, metric)][0])


def _pool(
    pooling: Pooling, budget: int, batches: Iterable[pa.RecordBatch]
) -> Iterator[pa.RecordBatch]:
    for table in blocks_of_users(batches, Store(budget)):
        users = rows.users_of(table)
        labels = rows.labels_of(table, users)
        scores = pooling.user_scores(table["score"].to_numpy(), users)
        yield pa.record_batch({"score": scores, "label": labels}).filter(labels != UNLABELLED)
