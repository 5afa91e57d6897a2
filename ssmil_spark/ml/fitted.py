"""The fitted Spark ML model: scores for messages, and for users with their evidence."""

import json
from collections.abc import Sequence
from dataclasses import asdict, replace
from functools import partial
from typing import Any, Self

from pyspark.ml import Model
from pyspark.ml.linalg import DenseVector

from ssmil_spark.io.formats.parquet import SPARK_METADATA
from ssmil_spark.ml.frame import Frame, Names
from ssmil_spark.ml.frames import frame_of, is_encoded
from ssmil_spark.ml.params import MESSAGE_COLUMNS
from ssmil_spark.ml.persistence import Persistent
from ssmil_spark.model.options import ENCODER, Option
from ssmil_spark.model.storage import SavedStage
from ssmil_spark.model.summary import TrainingSummary
from ssmil_spark.model.trained import TrainedModel
from ssmil_spark.presets import read_preset
from ssmil_spark.selection.held_out import HeldOutScores
from ssmil_spark.text.grammar import grammar_of
from ssmil_spark.text.lists import entries, parse_list
from ssmil_spark.text.mentions import TermList
from ssmil_spark.users.blocks import EMBEDDING
from ssmil_spark.users.scoring import NO_LISTS, Lists, Scorer

_THRESHOLD = Option("threshold", float, "flag a probability of at least this", 0.5)


class SSMModel(Model, Persistent, options=(*MESSAGE_COLUMNS, ENCODER, _THRESHOLD)):
    """`transform` adds score, probability, prediction and keywords to each message.

    A message's probability is that of a user who wrote nothing else. Results come in the kind of
    frame that was given: Spark, pandas or Arrow.
    """

    _trained: TrainedModel

    @classmethod
    def of(cls, trained: TrainedModel) -> SSMModel:
        model = cls(encoder=trained.encoder, threshold=trained.threshold)
        model._trained = trained
        return model

    @property
    def trained(self) -> TrainedModel:
        settable = {name: self.value(name) for name in ("threshold", "encoder")}
        return replace(self._trained, uid=self.uid, **settable)

    @property
    def coefficients(self) -> DenseVector:
        """One per keyword or feature, on the weighted values."""
        return DenseVector(self._trained.linear.coefficients)

    @property
    def intercept(self) -> float:
        return self._trained.linear.intercept

    @property
    def featureNames(self) -> list[str]:
        return self._trained.names

    @property
    def summary(self) -> TrainingSummary:
        return self._trained.summary

    @property
    def heldOut(self) -> HeldOutScores | None:
        """The search's out-of-fold scores, if there was a search."""
        return self._trained.held_out

    def strongestKeywords(self, count: int = 10, raising: bool = True) -> list[tuple[str, float]]:
        return self._trained.strongest_keywords(count, raising)

    def predictUsers(self, dataset: Any, watch: Sequence[str] | None = None) -> Any:
        """One row per user, with the top message as evidence.

        Where there is text, every mention of a `watch` phrase is listed, whatever its score.
        The default is the packaged list of rare serious terms; `watch=[]` turns it off.
        """
        scorer, names = self._scorer(frame := frame_of(dataset))
        shown = self._names("text", "message_id", "created_at")
        names |= self._names("user_id") | {k: v for k, v in shown.items() if v in frame.columns}
        lists = (
            Lists(self._trained.symptom_list, self._watch_list(watch))
            if "text" in names
            else NO_LISTS
        )
        schema = scorer.user_schema(frame.schema(names), lists)
        slow = scorer.embedder is not None and EMBEDDING not in names
        return frame.by_user(names, partial(scorer.users, lists=lists), schema, slow)

    def _transform(self, dataset: Any) -> Any:
        scorer, names = self._scorer(frame := frame_of(dataset))
        # The evaluator reads from here how to pool message scores.
        pooling = {k: v for k, v in asdict(scorer.model.pooling).items() if v is not None}
        notes = {SPARK_METADATA: json.dumps({"pooling": pooling, "threshold": scorer.threshold})}
        added = scorer.message_schema
        scored = frame.with_columns(
            names, scorer.messages, added.set(0, added[0].with_metadata(notes))
        )
        return frame_of(scored).drop(EMBEDDING) if EMBEDDING in frame.columns else scored

    def _watch_list(self, lines: Sequence[str] | None) -> TermList | None:
        listed = (
            parse_list(read_preset("watchlist.txt"))
            if lines is None
            else entries((line, "") for line in lines)
        )
        return TermList(listed, grammar_of(self.trained.grammar), whose=True) if listed else None

    def _scorer(self, frame: Frame) -> tuple[Scorer, Names]:
        scorer, names = self.trained.scorer(frame.share), self._names(*self._trained.columns)
        return scorer, names | (
            {EMBEDDING: EMBEDDING} if is_encoded(frame, scorer.embedder) else {}
        )

    def _saved(self) -> SavedStage:
        return self.trained.saved()

    def _restore(self, saved: SavedStage) -> Self:
        self._trained = TrainedModel.restored(saved)
        return self
