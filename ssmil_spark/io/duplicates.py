"""Posts that an export holds more than once."""

from pyspark.sql import DataFrame, Window
from pyspark.sql import functions as F


def without_duplicates(frame: DataFrame, rows: int, *, all_ids: bool) -> tuple[DataFrame, int]:
    """Drop repeats of one user, id and content; gives the frame and how many were dropped.

    People do say the same thing twice, so a text with no id is a repeat only if its time is
    equal too, and a feature row with no id never is. The frame gains a shuffle only if it must.
    """
    columns = frame.columns
    marks = [F.col("message_id")] if "message_id" in columns else []
    if not all_ids and {"text", "created_at"} <= set(columns):
        marks.append(F.unix_micros("created_at").cast("string"))
    if not marks:
        return frame, 0
    mark = F.coalesce(*marks)
    # Eight bytes a row, and no text read, settle the usual case.
    keys = frame.select(F.when(mark.isNotNull(), F.xxhash64("user_id", mark)).alias("key"))
    marked, distinct = keys.agg(F.count("key"), F.count_distinct("key")).collect()[0]
    if marked == distinct:
        return frame, 0

    content = F.col("text") if "text" in columns else F.xxhash64("features")
    best_first = [F.desc_nulls_last("label")] if "label" in columns else []
    best_first += [
        F.asc_nulls_last(name)
        for name in ("created_at", "days_since_vaccination", "user_id")
        if name in columns
    ]
    copies = Window.partitionBy("user_id", mark, content).orderBy(*best_first)
    keep = mark.isNull() | (F.row_number().over(copies) == 1)
    if "label" in columns:  # dropping a copy must not settle a conflict of labels
        keep |= F.col("label") != F.lag("label").over(copies)
    unique = frame.withColumn("_keep", keep).where("_keep").drop("_keep")
    dropped = rows - unique.count()
    return (unique if dropped else frame), dropped
