"""Folds that keep each user whole."""

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from ssmil_spark.errors import InputError
from ssmil_spark.io.cells import signed_labels
from ssmil_spark.ml.spark_frame import SparkFrame, key_of
from ssmil_spark.selection.folds import stratified_folds
from ssmil_spark.spark.mapping import named
from ssmil_spark.users.blocks import KEY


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
    SparkFrame(dataset).schema({"user_id": userCol, "label": labelCol})
    keyed = dataset.drop(foldCol).withColumn(KEY, key_of(named(userCol)))
    written = keyed.select(KEY, named(labelCol).alias("label")).dropna().distinct().toArrow()
    users = written.set_column(1, "label", signed_labels(written["label"])).drop_null()
    users = users.group_by(KEY).aggregate([("label", "max")])
    labels, keys = np.maximum(users["label_max"].to_numpy(), 0), users[KEY].to_numpy()
    folds = pa.table({KEY: keys, foldCol: stratified_folds(labels, numFolds, keys, seed)})
    dealt = keyed.join(dataset.sparkSession.createDataFrame(folds), KEY, "left")
    at_random = F.pmod(F.xxhash64(KEY, F.lit(seed)), F.lit(numFolds))
    return dealt.withColumn(foldCol, F.coalesce(named(foldCol), at_random).cast("int")).drop(KEY)
