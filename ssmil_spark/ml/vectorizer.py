"""The text step of `SSMClassifier`, as a Spark ML stage of its own."""

from collections.abc import Iterable, Iterator
from functools import partial
from typing import Any, Self

import pyarrow as pa
from pyspark.ml import Estimator, Model
from pyspark.ml.linalg import VectorUDT
from pyspark.sql import DataFrame
from pyspark.sql.types import StructField, StructType

from ssmil_spark.cluster import rows
from ssmil_spark.cluster.grouping import chunks_of
from ssmil_spark.cluster.shipping import ship_package
from ssmil_spark.errors import InputError
from ssmil_spark.ml import columns, params
from ssmil_spark.ml.loading import loaded
from ssmil_spark.ml.persistence import Persistent
from ssmil_spark.ml.vectors import vector_column
from ssmil_spark.solver.arrays import Floats
from ssmil_spark.solver.design import Design
from ssmil_spark.solver.features import WEIGHTINGS, weighted
from ssmil_spark.text.vocabulary import Vocabulary
from ssmil_spark.text.words import tokenize

_WEIGHTING = params.Option("weighting", str, ", ".join(WEIGHTINGS), "counts")
_SHARED = (params.TEXT_COL, params.FEATURES_COL, _WEIGHTING)


class KeywordVectorizerModel(Model, Persistent, options=_SHARED):
    """Adds a sparse vector per message. The terms' names go into the column's metadata."""

    vocabulary: list[str]
    idf: Floats

    def _transform(self, dataset: DataFrame) -> DataFrame:
        weighting, output = self.value("weighting"), self.value("featuresCol")
        if weighting not in WEIGHTINGS:
            raise InputError(f"weighting must be one of {', '.join(WEIGHTINGS)}, not {weighting!r}")
        if output in dataset.columns:
            raise InputError(f"the input already has a column {output!r}: rename or drop it")
        ship_package(dataset.sparkSession)
        names = [{"idx": column, "name": term} for column, term in enumerate(self.vocabulary)]
        metadata = {"ml_attr": {"attrs": {"numeric": names}, "num_attrs": len(names)}}
        schema = StructType([*dataset.schema, StructField(output, VectorUDT(), True, metadata)])
        task = partial(_vectorize, Vocabulary(self.vocabulary), weighting, self.idf, output)
        flat = dataset.select("*", columns.text_column(dataset, self.value("textCol")))
        return flat.mapInArrow(lambda batches: task(batches), schema)

    def _stored(self) -> tuple[dict[str, Any], pa.Table]:
        return {}, pa.table({"name": self.vocabulary, "idf": self.idf})

    def _restore(self, facts: dict[str, Any], table: pa.Table) -> Self:
        self.vocabulary, self.idf = table["name"].to_pylist(), table["idf"].to_numpy()
        return self


class KeywordVectorizer(
    Estimator[KeywordVectorizerModel],
    Persistent,
    options=(params.USER_COL, *_SHARED, *params.VOCABULARY),
):
    """Learns a vocabulary, or takes `keywords`, and how often each term occurs."""

    def _fit(self, dataset: DataFrame) -> KeywordVectorizerModel:
        text = columns.text_column(dataset, self.value("textCol"))
        model = KeywordVectorizerModel(**{o.param: self.value(o.param) for o in _SHARED})
        with loaded(dataset, [columns.label_column(dataset, None), text], self) as data:
            model.idf = Design(data.workers).idf
            model.vocabulary = data.terms()
        return model


def _vectorize(
    vocabulary: Vocabulary,
    weighting: str,
    idf: Floats,
    output: str,
    batches: Iterable[pa.RecordBatch],
) -> Iterator[pa.RecordBatch]:
    for table in chunks_of(batches):
        features = weighted(vocabulary.count(tokenize(rows.texts_of(table))), weighting, idf)
        vectors = vector_column(features)
        yield from table.drop_columns(rows.TEXT).append_column(output, vectors).to_batches()
