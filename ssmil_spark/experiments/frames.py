"""Data sets as Spark rows. ML vectors are built as Arrow arrays, with no Python UDF."""

import numpy as np
import pyarrow as pa
from pyspark.ml.linalg import VectorUDT
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.types import DoubleType, LongType, StructType

from ssmil_spark.experiments.dataset import Dataset
from ssmil_spark.ml.vectors import vector_column
from ssmil_spark.solver.arrays import Floats


def message_schema() -> StructType:
    return (
        StructType()
        .add("user_id", LongType())
        .add("message_id", LongType())
        .add("features", VectorUDT())
        .add("label", DoubleType())
    )


def to_frame(spark: SparkSession, data: Dataset) -> DataFrame:
    """One row per message. Users and messages are numbered from 1."""
    structs = spark.createDataFrame(pa.table(message_columns(data)))
    # createDataFrame refuses a vector type for Arrow input, and mapInArrow takes it.
    return structs.mapInArrow(lambda batches: batches, message_schema())


def message_columns(
    data: Dataset, first_user: int = 1, first_message: int = 1
) -> dict[str, pa.Array]:
    return {
        "user_id": pa.array(first_user + data.owners),
        "message_id": pa.array(first_message + np.arange(data.offsets[-1])),
        "features": vector_column(data.features),
        "label": per_message(data, data.labels),
    }


def per_message(data: Dataset, values: Floats) -> pa.Array:
    """Each user's value on each of their rows, with NaN as null."""
    return pa.array(np.repeat(values, data.sizes), from_pandas=True)
