"""Reading the verdicts that the page downloads, and which posts they cover."""

from collections.abc import Sequence

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from ssmil_spark.errors import InputError
from ssmil_spark.io.dates import parse_date
from ssmil_spark.io.labels import Labels, load_labels

# The page writes the first. The others are in a sheet of one's own, and in `predict`'s output.
_DATES = ("reviewed_until", "reviewed_at", "date", "created_at")


def load_verdicts(
    spark: SparkSession, paths: Sequence[str], *, user_col: str | None, key_file: str | None
) -> Labels:
    """A row per user, with real ids: label, message_id, note, model and the date, as text."""
    extra = ["message_id", "note", "model", *_DATES]
    return load_labels(spark, paths, user_col=user_col, extra_cols=extra, key_file=key_file)


def with_verdicts(posts: DataFrame, verdicts: Labels | None, date_order: str | None) -> DataFrame:
    """Add the user's `verdict`, and whether the post is `covered`: not later than its date."""
    if verdicts is None:
        return posts.withColumns({"verdict": F.lit(None).cast("double"), "covered": F.lit(False)})
    text = F.nullif(F.trim(F.coalesce(*_DATES)), F.lit(""))
    dated = verdicts.frame.select(
        "user_id",
        F.col("label").alias("verdict"),
        text.alias("_written"),
        parse_date(text, date_order).alias("_until"),
    ).localCheckpoint()  # keeps the long expression for dates out of every later plan
    if bad := dated.where("_written is not null and _until is null").take(1):
        raise InputError(
            f"the verdict date {bad[0]['_written']!r} cannot be read: write it as 2024-10-07, "
            "or pass --date-order"
        )
    time = F.col("created_at") if "created_at" in posts.columns else F.lit(None).cast("timestamp")
    until = F.col("_until")
    whole_day = ~F.col("_written").contains(":") & (until == F.date_trunc("day", until))
    later = F.when(whole_day, F.to_date(time) > F.to_date(until)).otherwise(time > until)
    covered = F.isnotnull("verdict") & ~F.coalesce(later, F.lit(False))
    joined = posts.join(F.broadcast(dated), "user_id", "left")
    return joined.withColumn("covered", covered).drop("_written", "_until")
