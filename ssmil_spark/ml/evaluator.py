"""A Spark ML evaluator that judges users, not messages."""

from functools import partial
from typing import Any

import numpy as np
from pyspark.ml.evaluation import Evaluator

from ssmil_spark.core.metrics import weighted_metrics
from ssmil_spark.core.pooling import Pooling
from ssmil_spark.errors import InputError
from ssmil_spark.io.formats.parquet import spark_metadata
from ssmil_spark.ml.frames import frame_of
from ssmil_spark.ml.params import column_options
from ssmil_spark.ml.persistence import Persistent
from ssmil_spark.model.options import Option
from ssmil_spark.users.scoring import LABELLED_SCORES, labelled_scores

_SHORT_NAMES = {"areaUnderROC": "auc", "areaUnderPR": "aupr"}
_METRICS = (*_SHORT_NAMES, "accuracy", "precision", "recall", "f1", "logLoss")
_METRIC = Option("metric_name", str, ", ".join(_METRICS), _METRICS[0])


class UserEvaluator(Evaluator, Persistent, options=(*column_options("user_id", "label"), _METRIC)):
    """Pools the output of `SSMModel.transform` as the model does, over the labelled users."""

    def isLargerBetter(self) -> bool:
        return bool(self.value("metricName") != "logLoss")

    def _evaluate(self, dataset: Any) -> float:
        if (metric := self.value("metricName")) not in _METRICS:
            raise InputError(f"metricName must be one of {', '.join(_METRICS)}, not {metric!r}")
        frame = frame_of(dataset)
        if "pooling" not in (metadata := spark_metadata(frame.field("score"))):
            raise InputError("the column 'score' must come from SSMModel.transform")
        pooling = Pooling(**metadata["pooling"])
        names = self._names("user_id", "label") | {"score": "score"}
        users = frame.by_user(names, partial(labelled_scores, pooling), LABELLED_SCORES)
        scores, labels = (column.to_numpy() for column in frame_of(users).to_arrow().columns)
        if len(np.unique(labels)) < 2:
            raise InputError("evaluation needs both positive and negative labelled users")

        if metric == "logLoss":
            return float(pooling.calibration.log_losses(scores, labels).mean())
        flagged = pooling.calibration.probabilities(scores) >= metadata["threshold"]
        metrics = weighted_metrics(labels, scores, flagged, np.ones((1, len(labels))))
        return float(metrics[_SHORT_NAMES.get(metric, metric)][0])
