"""Choosing whom a page lists: the queue, the users to learn from, and the watch list."""

from dataclasses import dataclass

from pyspark.sql import DataFrame, Row, Window
from pyspark.sql import functions as F

from ssmil_spark.ml.model import SSMModel

_MOST_TO_TEACH = 100
# What differs between a post and its copies: "RT", links, handles, punctuation and spacing.
_NOT_WORDING = r"^\s*+rt\b|(?:https?://|www\.)\S++|@[\w.]++|[^\p{L}\p{N}]"


@dataclass(frozen=True)
class Selection:
    queue: list[str]  # user ids
    teach: list[str]
    watch: list[Row]  # user_id, post_key, copies, authors and negated
    waiting: int  # flagged users that no verdict covers
    watch_total: int  # distinct wordings


def select(posts: DataFrame, users: DataFrame, model: SSMModel | None, top: int) -> Selection:
    """`posts` and `users` are those that no verdict covers."""
    ranked = users if model else users.where("score > 0")
    # Posts often tie on the symptom list, and a hash spreads the ties over the input.
    ties = F.col("user_id") if model else F.xxhash64("user_id")
    queue = ranked.orderBy(F.desc("score"), ties).select("user_id").take(top)
    teach = _most_instructive(users, model).take(min(top, _MOST_TO_TEACH))
    wordings = _watched_wordings(posts).persist()
    try:
        return Selection(
            [row.user_id for row in queue],
            [row.user_id for row in teach],
            _rarest_first(wordings).take(top),
            users.where("flagged").count(),
            wordings.count(),
        )
    finally:
        wordings.unpersist()


def _most_instructive(users: DataFrame, model: SSMModel | None) -> DataFrame:
    """Those nearest the threshold, one to a wording. With no model, a sample that has negatives."""
    unlabelled = users.where("label is null and verdict is null")
    if model is None:
        return unlabelled.orderBy(F.xxhash64(F.lit("sample"), "user_id")).select("user_id")
    distance = F.abs(F.col("probability") - model.value("threshold")).alias("distance")
    nearest = F.min(F.struct(distance, "user_id")).alias("nearest")
    distinct = unlabelled.groupBy("evidence.wording").agg(nearest)
    return distinct.orderBy("nearest").select("nearest.user_id")


def _watched_wordings(posts: DataFrame) -> DataFrame:
    """A row for each post with a watched term. Among copies, the earliest stands for all."""
    wording = F.xxhash64(F.regexp_replace(F.lower("text"), _NOT_WORDING, ""), "watch")
    earliest = F.struct(F.isnull("created_at"), "created_at", "user_id", "post_key", "watch")
    return (
        posts.where(F.size("watch") > 0)
        .groupBy(wording)
        .agg(
            F.min(earliest).alias("post"),
            F.count("*").alias("copies"),
            F.count_distinct("user_id").alias("authors"),
        )
        .select("post.*", "copies", "authors")
    )


def _rarest_first(wordings: DataFrame) -> DataFrame:
    """The groups take turns, so that a common term cannot crowd out a rare one."""
    mentions = wordings.select("*", F.inline("watch")).drop("watch", "term").distinct()
    newest = Window.partitionBy("group", "negated").orderBy(F.desc("created_at"), "post_key")
    place = F.struct(F.col("negated"), F.row_number().over(newest).alias("turn"), "group")
    return (
        mentions.withColumn("place", place)
        .groupBy("user_id", "post_key", "copies", "authors")
        .agg(F.min("place").alias("place"))
        .orderBy("place")
        .select("user_id", "post_key", "copies", "authors", "place.negated")
    )
