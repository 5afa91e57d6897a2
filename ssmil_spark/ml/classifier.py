"""The Spark ML estimator."""

import logging
from typing import Any

from pyspark.ml import Estimator

from ssmil_spark.errors import InputError
from ssmil_spark.ml.fitted import SSMModel
from ssmil_spark.ml.frame import Frame
from ssmil_spark.ml.frames import frame_of, is_encoded, with_embedding
from ssmil_spark.ml.params import MESSAGE_COLUMNS, column_options
from ssmil_spark.ml.persistence import Persistent
from ssmil_spark.model.expectation import model_warnings
from ssmil_spark.model.options import TRAINING
from ssmil_spark.model.training import train
from ssmil_spark.users.blocks import EMBEDDING, STANDS_FOR
from ssmil_spark.users.embedding import Embedder

log = logging.getLogger(__name__)

_OPTIONS = (*MESSAGE_COLUMNS, *column_options("label"), *TRAINING)


class SSMClassifier(Estimator[SSMModel], Persistent, options=_OPTIONS):
    """Learns which users are positive from one row per message and labels on some users.

    It takes a Spark, pandas or Arrow frame; the last two need no Spark session and no Java.
    It reads whichever of `featuresCol` and `textCol` is set; by default `features` if there is
    such a column, and `text` otherwise. Without `l1`, the values that are not given are chosen by
    cross-validation. `explainParams()` lists them.
    """

    def encode(self, dataset: Any) -> Any:
        """The frame with its embedding. Persist it, and several fits encode each message once."""
        embedder = self._embedder(frame := frame_of(dataset))
        if embedder is None or is_encoded(frame, embedder):
            return dataset
        return with_embedding(frame, self.value("textCol"), embedder)

    def _fit(self, dataset: Any) -> SSMModel:
        frame, options = frame_of(dataset), self._training_options()
        content, embedder = self._content(frame), self._embedder(frame)
        names = self._names("user_id", content, *["text"] * bool(embedder))
        if options.examples is None or self.value("labelCol") in frame.columns:
            names |= self._names("label")
        if STANDS_FOR in frame.columns:
            names[STANDS_FOR] = STANDS_FOR
        field = frame.schema(names).field(content)
        messages = frame.messages(
            names | ({EMBEDDING: EMBEDDING} if is_encoded(frame, embedder) else {})
        )
        model = SSMModel.of(train(messages, field, options, embedder))
        for warning in model_warnings(model.trained):
            log.warning("%s", warning)
        return model.setParams(**{o.param: self.value(o.param) for o in MESSAGE_COLUMNS})

    def _embedder(self, frame: Frame) -> Embedder | None:
        name = self.value("encoder")
        return None if name is None else Embedder.named(name, frame.share)

    def _content(self, frame: Frame) -> str:
        """A column that was named wins. With neither named, features do, if there are any."""
        if self.isSet("featuresCol") or self.isSet("textCol"):
            return "features" if self.isSet("featuresCol") else "text"
        if not {"text", "features"} & set(frame.columns):
            found = ", ".join(frame.columns)
            raise InputError(f"there is no column 'text' or 'features'; found {found}")
        return "features" if "features" in frame.columns else "text"
