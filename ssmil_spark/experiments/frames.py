"""Data sets as Spark rows. ML vectors are built as Arrow arrays, with no Python UDF."""

import numpy as np
import pyarrow as pa
from pyspark.ml.linalg import VectorUDT
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.pandas.types import to_arrow_type
from pyspark.sql.types import DoubleType, LongType, StructType
from scipy import sparse

from ssmil_spark.experiments.dataset import Dataset, Matrix
from ssmil_spark.solver.arrays import Floats

_SPARSE, _DENSE = 0, 1  # VectorUDT's type codes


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
        "features": _vectors(data.features),
        "label": per_message(data, data.labels),
    }


def per_message(data: Dataset, values: Floats) -> pa.Array:
    """Each user's value on each of their rows, with NaN as null."""
    return pa.array(np.repeat(values, data.sizes), from_pandas=True)


def _vectors(features: Matrix) -> pa.Array:
    rows, width = features.shape
    fields = list(to_arrow_type(VectorUDT.sqlType()))
    _, size_type, indices_type, values_type = (field.type for field in fields)
    if sparse.issparse(features):
        kind, offsets, entries = _SPARSE, features.indptr, features.data
        size = pa.array(np.full(rows, width), size_type)
        indices = pa.ListArray.from_arrays(offsets, features.indices.astype(np.int32), indices_type)
    else:
        kind, offsets, entries = _DENSE, np.arange(rows + 1) * width, features.ravel()
        size, indices = pa.nulls(rows, size_type), pa.nulls(rows, indices_type)
    values = pa.ListArray.from_arrays(offsets, entries.astype(np.float64), values_type)
    kinds = pa.array(np.full(rows, kind, np.int8))
    return pa.StructArray.from_arrays([kinds, size, indices, values], fields=fields)
