"""The text step of `SSMClassifier`, as a Spark ML stage of its own."""

from dataclasses import replace
from typing import Any, Self

import pyarrow as pa
from pyspark.ml import Estimator, Model

from ssmil_spark.core.arrays import Floats
from ssmil_spark.core.features import WEIGHTINGS, weighted
from ssmil_spark.errors import InputError
from ssmil_spark.io.formats.parquet import named_features
from ssmil_spark.ml.frames import frame_of
from ssmil_spark.ml.params import column_options
from ssmil_spark.ml.persistence import Persistent
from ssmil_spark.model.loading import loaded
from ssmil_spark.model.options import VOCABULARY, Option
from ssmil_spark.model.storage import SavedStage
from ssmil_spark.selection.census import Census
from ssmil_spark.text.grammar import grammar_of
from ssmil_spark.text.negation import Negation
from ssmil_spark.text.vocabulary import Vocabulary
from ssmil_spark.text.words import tokenize
from ssmil_spark.users.blocks import texts_of
from ssmil_spark.users.vectors import VECTOR, vector_column

_WEIGHTING = Option("weighting", str, ", ".join(WEIGHTINGS), "counts")
_SHARED = (*column_options("text", "features"), _WEIGHTING)


class KeywordVectorizerModel(Model, Persistent, options=_SHARED):
    """Adds a sparse vector per message. The terms' names go into the column's metadata."""

    vocabulary: list[str]
    idf: Floats
    _negation: Negation

    def _transform(self, dataset: Any) -> Any:
        weighting, output = self.value("weighting"), self.value("featuresCol")
        if weighting not in WEIGHTINGS:
            raise InputError(f"weighting must be one of {', '.join(WEIGHTINGS)}, not {weighting!r}")
        vocabulary, idf = Vocabulary(self.vocabulary, self._negation), self.idf

        def vectorize(table: pa.Table) -> pa.Table:
            counts = vocabulary.count(tokenize(texts_of(table)))
            return pa.table({output: vector_column(weighted(counts, weighting, idf))})

        added = pa.schema([named_features(output, VECTOR, self.vocabulary)])
        return frame_of(dataset).with_columns(self._names("text"), vectorize, added)

    def _saved(self) -> SavedStage:
        terms = pa.table({"name": self.vocabulary, "idf": self.idf})
        return replace(super()._saved(), learned={"negation": self._negation.sections}, terms=terms)

    def _restore(self, saved: SavedStage) -> Self:
        assert saved.terms is not None
        self.vocabulary, self.idf = saved.terms["name"].to_pylist(), saved.terms["idf"].to_numpy()
        self._negation = Negation(saved.learned["negation"])
        return self


class KeywordVectorizer(
    Estimator[KeywordVectorizerModel],
    Persistent,
    options=(*column_options("user_id"), *_SHARED, *VOCABULARY),
):
    """Learns a vocabulary, or takes `keywords`, and how often each term occurs."""

    def _fit(self, dataset: Any) -> KeywordVectorizerModel:
        frame, names = frame_of(dataset), self._names("user_id", "text")
        text, options = frame.schema(names).field("text"), self._training_options()
        model = KeywordVectorizerModel(**{o.param: self.value(o.param) for o in _SHARED})
        with loaded(frame.messages(names), text, options) as (workers, columns):
            model.idf, model.vocabulary = Census(workers).idf, columns.names()
        model._negation = grammar_of(options.grammar).negation
        return model
