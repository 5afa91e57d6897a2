"""The Spark ML estimator."""

import logging
import time

from pyspark.ml import Estimator
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from ssmil_spark.cluster.failures import explained
from ssmil_spark.cluster.rows import EMBEDDING
from ssmil_spark.cluster.shipping import context_of
from ssmil_spark.errors import InputError
from ssmil_spark.ml import columns, params
from ssmil_spark.ml.embedding import Embedder
from ssmil_spark.ml.loading import loaded
from ssmil_spark.ml.model import SSMModel
from ssmil_spark.ml.persistence import Persistent
from ssmil_spark.ml.summary import TrainingSummary
from ssmil_spark.ml.trained import Trained
from ssmil_spark.solver.fit import fit
from ssmil_spark.solver.settings import Settings

log = logging.getLogger(__name__)

_OPTIONS = (*params.COLUMNS, params.LABEL_COL, *params.SOLVING, *params.VOCABULARY, params.ENCODER)


class SSMClassifier(Estimator[SSMModel], Persistent, options=_OPTIONS):
    """Learns which users are positive from one row per message and labels on some users.

    It reads whichever of `featuresCol` and `textCol` is set; by default `features` if there is
    such a column, and `text` otherwise. Without `l1`, the values that are not given are chosen by
    cross-validation. `explainParams()` lists them.
    """

    @property
    def settings(self) -> Settings:
        return Settings(**{option.name: self.value(option.param) for option in params.SOLVING})

    def encode(self, frame: DataFrame) -> DataFrame:
        """`frame` with its embedding. Persist it, and several fits encode each message once."""
        if (name := self.value("encoder")) is None:
            return frame
        return Embedder.named(name).embed(frame, self.value("textCol"), spread=True)

    def _fit(self, dataset: DataFrame) -> SSMModel:
        context_of(dataset.sparkSession)
        settings, name = self.settings, self.value("encoder")
        embedder = None if name is None else Embedder.named(name)
        if embedder is None or embedder.covers(dataset):
            return self._fit_encoded(dataset, settings, embedder)
        self._content(dataset)  # a missing column should not wait for the encoder
        used = {self.value(col) for col in ("userCol", "labelCol", "textCol", "featuresCol")}
        narrow = dataset.select([columns.named(dataset, n) for n in dataset.columns if n in used])
        encoded = embedder.embed(narrow, self.value("textCol"), spread=True).persist()
        try:
            log.info("encoding messages")
            with explained():
                encoded.count()
            return self._fit_encoded(encoded, settings, embedder)
        finally:
            encoded.unpersist()

    def _reads_text(self, frame: DataFrame) -> bool:
        """A column that was named wins. With neither named, features do, if there are any."""
        if self.isSet("featuresCol") or self.isSet("textCol"):
            return not self.isSet("featuresCol")
        if not {"text", "features"} & set(frame.columns):
            found = ", ".join(frame.columns)
            raise InputError(f"there is no column 'text' or 'features'; found {found}")
        return "features" not in frame.columns

    def _content(self, frame: DataFrame) -> list[Column]:
        columns.field_of(frame, self.value("userCol"))
        if self._reads_text(frame):
            content = [columns.text_column(frame, self.value("textCol"))]
        else:
            content = columns.feature_columns(frame, self.value("featuresCol"))
        return [columns.label_column(frame, self.value("labelCol")), *content]

    def _fit_encoded(
        self, frame: DataFrame, settings: Settings, embedder: Embedder | None
    ) -> SSMModel:
        started, features_col = time.perf_counter(), self.value("featuresCol")
        reads_text = self._reads_text(frame)
        content = self._content(frame) + ([F.col(EMBEDDING)] if embedder else [])
        with loaded(frame, content, self) as data:
            workers = data.workers
            result = fit(workers, settings, data.embedding_width)
            usage = workers.ask("usage")
            if reads_text:
                names = data.terms()
            else:
                names = columns.feature_names(frame.schema[features_col], data.width)
        total = time.perf_counter() - started
        driver = total - sum(workers.seconds.values())
        seconds = {**workers.seconds, "driver": driver, "total": total}
        summary = TrainingSummary(
            **result.facts,
            workers=workers.size,
            relaunches=workers.relaunches,
            seconds=seconds,
            peak_worker_bytes=max(reply["peak_bytes"] for reply in usage),
            spilled_bytes=sum(reply["spilled_bytes"] for reply in usage),
        )
        if not summary.converged:
            log.warning("%s", summary.outcome)
        fingerprint = embedder.fingerprint if embedder else None
        model = SSMModel(encoder=embedder and embedder.name, threshold=result.threshold)
        model.trained = Trained(
            result.model, names, reads_text, fingerprint, result.held_out, summary
        )
        return model.setParams(**{o.param: self.value(o.param) for o in params.COLUMNS})
