"""The two tables behind a page: every post, scored once, and every user."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial

import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql.types import DoubleType, StructField, StructType

from ssmil_spark.errors import InputError
from ssmil_spark.io.posts import DAYS
from ssmil_spark.ml.model import SSMModel
from ssmil_spark.report.terms import TermLists, affirmed_groups, union_of
from ssmil_spark.solver.arrays import Runs
from ssmil_spark.solver.linear import Pooling

_OPTIONAL = {
    "text": "string",
    "label": "double",
    "message_id": "string",
    "created_at": "timestamp",
    DAYS: "int",
}
# Without a model, a symptom group counts 1, and a negated one this much.
_NEGATED_SYMPTOM = 0.01


def complete(posts: DataFrame) -> DataFrame:
    """`posts` with every optional column, and `post_id`, by which a verdict names its post."""
    lacking = {name: kind for name, kind in _OPTIONAL.items() if name not in posts.columns}
    posts = posts.withColumns({name: F.lit(None).cast(kind) for name, kind in lacking.items()})
    posts = posts.withColumn("text", F.coalesce("text", F.lit("")))
    made_up = F.concat(F.lit("post#"), F.hex(F.xxhash64("created_at", "text")))
    return posts.withColumn("post_id", F.coalesce("message_id", made_up))


def evidence_order() -> list[Column]:
    """A user's posts, best first, with ties broken as `predict` breaks them."""
    return [F.desc("score"), *map(F.asc_nulls_last, ("created_at", "message_id", "text"))]


def symptom_score() -> Column:
    affirmed = F.size(affirmed_groups("symptoms"))
    negated = F.size(F.array_distinct(F.col("symptoms.group"))) - affirmed
    return affirmed + _NEGATED_SYMPTOM * negated


@dataclass(frozen=True)
class Ranking:
    """By a model or, where there is none yet, by the number of symptom groups in a post."""

    model: SSMModel | None
    terms: TermLists

    def posts(self, messages: DataFrame) -> DataFrame:
        """Adds score, prediction, keywords, symptoms and watch to the columns of `complete`."""
        if self.model is not None:
            scored = self.model.transform(messages).drop("features", "probability")
            return self.terms.found_in(complete(scored))
        if "text" not in messages.columns:
            raise InputError("the input has no text to look for symptoms in: give --model")
        posts = self.terms.found_in(complete(messages.drop("features")))
        keywords = F.array().cast("array<struct<keyword:string,contribution:double>>")
        posts = posts.withColumns({"score": symptom_score(), "keywords": keywords})
        return posts.withColumn("prediction", (F.col("score") >= 1).cast("double"))

    def users(self, posts: DataFrame) -> DataFrame:
        """A row per user. `symptoms` are those of the evidence and of other flagged posts."""
        symptoms = affirmed_groups("symptoms")
        candidate = F.struct(
            -F.col("score"),
            F.isnull("created_at"),
            "created_at",
            F.isnull("message_id"),
            "message_id",
            DAYS,
            symptoms.alias("symptoms"),
            F.xxhash64(F.lower("text"), "keywords").alias("wording"),
        )
        users = posts.groupBy("user_id").agg(
            F.collect_list("score").alias("scores"),
            F.min(candidate).alias("evidence"),
            union_of(F.when(F.col("prediction") == 1, symptoms)).alias("symptoms"),
            union_of(affirmed_groups("watch")).alias("watch"),
            F.collect_set(F.trunc(F.to_date("created_at"), "week")).alias("weeks"),
            F.count("*").alias("n_messages"),
            F.count_if(F.isnull("created_at")).alias("undated"),
            F.count_if(F.col("covered")).alias("covered"),
            F.max("created_at").alias("last_post"),
            F.max("label").alias("label"),
            F.max("verdict").alias("verdict"),
        )
        users = users.withColumn("symptoms", F.array_union("evidence.symptoms", "symptoms"))
        if self.model is None:
            top, unknown = F.array_max("scores"), F.lit(None).cast("double")
            pooled = {"score": top, "probability": unknown, "flagged": top >= 1}
            return users.withColumns(pooled).drop("scores")
        added = [StructField(name, DoubleType()) for name in ("score", "probability")]
        task = partial(_pool, self.model.trained.linear.pooling)
        users = users.mapInArrow(
            lambda batches: task(batches), StructType([*users.drop("scores").schema, *added])
        )
        return users.withColumn("flagged", F.col("probability") >= self.model.value("threshold"))


def _pool(pooling: Pooling, batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    for batch in batches:
        if batch.num_rows:
            users = Runs(pc.list_value_length(batch["scores"]).to_numpy().astype(int))
            scores = pooling.user_scores(batch["scores"].flatten().to_numpy(), users)
            pooled = batch.drop_columns("scores").append_column("score", pa.array(scores))
            yield pooled.append_column("probability", pa.array(pooling.probabilities(scores)))
