"""Folds that keep each user whole."""

from pyspark.sql import DataFrame, Window
from pyspark.sql import functions as F

from ssmil_spark.cluster.rows import KEY
from ssmil_spark.errors import InputError
from ssmil_spark.io.cells import label_value
from ssmil_spark.ml.columns import key_column, named


def with_user_folds(
    dataset: DataFrame,
    numFolds: int = 5,
    seed: int = 0,
    userCol: str = "user_id",
    labelCol: str = "label",
    foldCol: str = "fold",
) -> DataFrame:
    """Add a column for `CrossValidator(foldCol=...)`, which otherwise tears users apart.

    Labelled users are dealt out class by class, and unlabelled ones at random.
    """
    if numFolds < 2:
        raise InputError(f"there must be at least 2 folds, not {numFolds}")
    label = label_value(named(dataset, labelCol), dataset.schema[labelCol].dataType)
    keyed = dataset.drop(foldCol).withColumn(KEY, key_column(dataset, userCol))
    users = keyed.where(label.isNotNull()).groupBy(KEY).agg(F.max(label).alias("label"))
    draw = F.xxhash64(KEY, F.lit(seed))
    rank = F.row_number().over(Window.partitionBy("label").orderBy(draw))
    dealt = keyed.join(users.select(KEY, rank.alias(foldCol)), KEY, "left")
    fold = F.pmod(F.coalesce(F.col(foldCol) - 1, draw), F.lit(numFolds)).cast("int")
    return dealt.withColumn(foldCol, fold).drop(KEY)
