"""Matrices as columns of Spark ML vectors, built in Arrow with no Python UDF."""

import numpy as np
import pyarrow as pa
from pyspark.ml.linalg import VectorUDT
from pyspark.sql.pandas.types import to_arrow_type
from scipy import sparse

from ssmil_spark.solver.features import Matrix

_SPARSE, _DENSE = 0, 1  # VectorUDT's type codes


def vector_column(features: Matrix) -> pa.Array:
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
