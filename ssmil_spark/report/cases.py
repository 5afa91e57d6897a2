"""The case list: each confirmed user, under their real id, with the post that was judged."""

from pyspark.sql import DataFrame, Window
from pyspark.sql import functions as F

from ssmil_spark.io.posts import DAYS
from ssmil_spark.report.scoring import complete, evidence_order, symptom_score
from ssmil_spark.report.terms import TermLists, affirmed_groups, union_of

NOT_IN_INPUT = "user not in the input"


def case_list(messages: DataFrame, verdicts: DataFrame, terms: TermLists) -> DataFrame:
    """A row for every verdict of yes. `evidence` says how its post was chosen."""
    confirmed = verdicts.where("label = 1").select(
        "user_id", F.col("message_id").alias("judged"), "note", "model"
    )
    theirs = messages.drop("features").join(F.broadcast(confirmed), "user_id")
    posts = terms.found_in(complete(theirs)).withColumn("score", symptom_score())
    judged = F.col("post_id").eqNullSafe(F.col("judged"))
    order = Window.partitionBy("user_id").orderBy(judged.desc(), *evidence_order())
    posts = posts.withColumn("rank", F.row_number().over(order))

    how = F.when(judged, "reviewed").otherwise("most symptoms").alias("evidence")
    post = F.struct("message_id", "created_at", DAYS, "text", how)
    further = (F.col("rank") > 1) & (F.size("symptoms") + F.size("watch") > 0)
    dated = F.concat_ws(": ", F.to_date("created_at").cast("string"), "text")
    others = F.collect_list(F.when(further, F.struct("created_at", dated.alias("text"))))
    users = posts.groupBy("user_id").agg(
        F.min_by(post, "rank").alias("post"),
        union_of(affirmed_groups("symptoms")).alias("symptoms"),
        union_of(F.col("watch.term")).alias("watch_terms"),
        F.array_sort(others)["text"].alias("other_posts"),
    )
    optional = [
        f"post.{name}" for name in ("message_id", "created_at", DAYS) if name in messages.columns
    ]
    return confirmed.join(users, "user_id", "left").select(
        "user_id",
        *optional,
        "post.text",
        "symptoms",
        "watch_terms",
        "note",
        "model",
        F.coalesce("post.evidence", F.lit(NOT_IN_INPUT)).alias("evidence"),
        "other_posts",
    )
