"""The fitted Spark ML model: scores for messages, and for users with their evidence."""

from collections.abc import Sequence
from dataclasses import asdict
from functools import partial
from typing import Any, Self

import numpy as np
import pyarrow as pa
from pyspark.ml import Model
from pyspark.ml.linalg import DenseVector
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql.types import (
    ArrayType,
    DoubleType,
    LongType,
    StringType,
    StructField,
    StructType,
)

from ssmil_spark.cluster import rows
from ssmil_spark.cluster.resources import memory_budget
from ssmil_spark.cluster.scoring import Scorer
from ssmil_spark.cluster.shipping import ship_package
from ssmil_spark.errors import InputError
from ssmil_spark.ml import columns, params
from ssmil_spark.ml.embedding import Embedder
from ssmil_spark.ml.persistence import Persistent
from ssmil_spark.ml.summary import TrainingSummary
from ssmil_spark.ml.trained import Trained
from ssmil_spark.presets import read_preset
from ssmil_spark.solver.scores import HeldOutScores
from ssmil_spark.text.keywords import parse_keywords
from ssmil_spark.text.vocabulary import Vocabulary

_THRESHOLD = params.Option("threshold", float, "flag a probability of at least this", 0.5)
_KEYWORD = StructType().add("keyword", StringType()).add("contribution", DoubleType())
_LEADING = ("user_id", "probability", "prediction", "n_messages")
_LEADING_EVIDENCE = ("message_id", "text", "keywords", "created_at")


class SSMModel(Model, Persistent, options=(*params.COLUMNS, params.ENCODER, _THRESHOLD)):
    """`transform` adds score, probability, prediction and keywords to each message.

    A message's probability is that of a user who wrote nothing else.
    """

    trained: Trained

    @property
    def coefficients(self) -> DenseVector:
        """One per keyword or feature, on the weighted values."""
        return DenseVector(self.trained.linear.coefficients)

    @property
    def intercept(self) -> float:
        return self.trained.linear.intercept

    @property
    def featureNames(self) -> list[str]:
        return self.trained.names

    @property
    def summary(self) -> TrainingSummary:
        return self.trained.summary

    @property
    def heldOut(self) -> HeldOutScores | None:
        """The search's out-of-fold scores, if there was a search."""
        return self.trained.held_out

    def strongestKeywords(self, count: int = 10, raising: bool = True) -> list[tuple[str, float]]:
        weights = self.trained.linear.coefficients
        toward = weights if raising else -weights
        ranked = np.argsort(-toward, kind="stable")[:count]
        return [(self.featureNames[j], float(weights[j])) for j in ranked if toward[j] > 0]

    def predictUsers(self, dataset: DataFrame, watch: Sequence[str] | None = None) -> DataFrame:
        """One row per user, with the top message as evidence.

        Where there is text, every mention of a `watch` phrase is listed, whatever its score.
        The default is the packaged list of rare serious terms; `watch=[]` turns it off.
        """
        spark, user_col = dataset.sparkSession, self.value("userCol")
        ship_package(spark)
        shown = {"message_id": self.value("idCol"), "created_at": self.value("timeCol")}
        shown = {name: given for name, given in shown.items() if given in dataset.columns}
        has_text = self.trained.reads_text or self.value("textCol") in dataset.columns
        frame = self._embedded(dataset, spread=True)
        user = columns.named(frame, user_col)
        no_user = F.raise_error(F.lit("ssmil_spark.errors.InputError: a row has no user id"))
        flat = frame.select(
            F.when(user.isNull(), no_user).otherwise(user).alias("user_id"),
            *(columns.named(frame, given).alias(name) for name, given in shown.items()),
            columns.key_column(frame, user_col),
            *self._content(frame, has_text),
        )
        fields = [field for field in flat.schema if field.name[0] != "_" or field.name == rows.TEXT]
        fields += [*self._verdict_fields(), StructField("n_messages", LongType())]
        fields += self._evidence_fields()
        phrases = list(parse_keywords(read_preset("watchlist.txt"))) if watch is None else watch
        watched = Vocabulary.of_keywords(phrases) if phrases and has_text else None
        if watched is not None:
            lists = ["watch_terms", *(["watch_message_ids"] if "message_id" in shown else [])]
            fields += [StructField(name, ArrayType(StringType())) for name in lists]
        task = partial(self._scorer().users, watched, memory_budget(spark.sparkContext))
        # Adaptive execution merges the partitions of this shuffle down to a useful size.
        users = flat.repartition(rows.KEY).mapInArrow(
            lambda batches: task(batches), StructType(fields)
        )
        users = users.withColumnRenamed(rows.TEXT, "text")
        leading = [name for name in (*_LEADING, *_LEADING_EVIDENCE) if name in users.columns]
        return users.select(*leading, *(name for name in users.columns if name not in leading))

    def _transform(self, dataset: DataFrame) -> DataFrame:
        ship_package(dataset.sparkSession)
        added = [*self._verdict_fields(), *self._evidence_fields()]
        if taken := [field.name for field in added if field.name in dataset.columns]:
            raise InputError(f"the input already has a column {taken[0]!r}: rename or drop it")
        frame = self._embedded(dataset, spread=False)
        own = [field for field in dataset.schema if field.name != rows.EMBEDDING]
        passed = [columns.named(frame, field.name) for field in own]
        flat = frame.select(*passed, *self._content(frame, self.trained.reads_text))
        task = partial(self._scorer().messages, len(own))
        return flat.mapInArrow(lambda batches: task(batches), StructType([*own, *added]))

    def _content(self, frame: DataFrame, with_text: bool) -> list[Column]:
        content = [columns.text_column(frame, self.value("textCol"))] if with_text else []
        if not self.trained.reads_text:
            content += columns.feature_columns(frame, self.value("featuresCol"))
        return content + ([F.col(rows.EMBEDDING)] if self.trained.encoder_fingerprint else [])

    def _embedded(self, frame: DataFrame, spread: bool) -> DataFrame:
        if self.trained.encoder_fingerprint is None:
            return frame
        embedder = Embedder.named(self.value("encoder"))
        if embedder.fingerprint != self.trained.encoder_fingerprint:
            raise InputError(f"{embedder.name} is not the encoder that this model was trained with")
        return embedder.embed(frame, self.value("textCol"), spread)

    def _scorer(self) -> Scorer:
        names = pa.array(self.featureNames, pa.string())
        vocabulary = Vocabulary(names) if self.trained.reads_text else None
        return Scorer(self.trained.linear, self.value("threshold"), vocabulary, names)

    def _verdict_fields(self) -> list[StructField]:
        # The evaluator reads from here how to pool message scores.
        pooling = {k: v for k, v in asdict(self.trained.linear.pooling).items() if v is not None}
        metadata = {"pooling": pooling, "threshold": self.value("threshold")}
        others = (StructField(name, DoubleType()) for name in ("probability", "prediction"))
        return [StructField("score", DoubleType(), metadata=metadata), *others]

    def _evidence_fields(self) -> list[StructField]:
        parts = ("keyword_score", "encoder_score") if self.trained.encoder_fingerprint else ()
        keywords = StructField("keywords", ArrayType(_KEYWORD))
        return [keywords, *(StructField(name, DoubleType()) for name in parts)]

    def _stored(self) -> tuple[dict[str, Any], pa.Table]:
        return self.trained.stored()

    def _restore(self, facts: dict[str, Any], table: pa.Table | None) -> Self:
        self.trained = Trained.restored(facts, table)
        return self
