"""The features column, of arrays or of Spark ML vectors, as a matrix and back."""

import numpy as np
import pyarrow as pa
from scipy import sparse

from ssmil_spark.core.arrays import Ints, Mask, offsets_of, ranges
from ssmil_spark.core.features import Matrix, compact
from ssmil_spark.errors import InputError
from ssmil_spark.users.blocks import column, refuse, refuse_row

MAX_COLUMNS = 10_000_000
_MAX_VALUE = 1e100  # squares and their sums must stay finite
_SPARSE, _DENSE = 0, 1
_INDICES = pa.list_(pa.field("element", pa.int32(), nullable=False))
_VALUES = pa.list_(pa.field("element", pa.float64(), nullable=False))
# How Spark stores an ML vector. A dense one has no size and no indices.
VECTOR = pa.struct(
    [
        pa.field("type", pa.int8(), False),
        ("size", pa.int32()),
        ("indices", _INDICES),
        ("values", _VALUES),
    ]
)


def is_vector(kind: pa.DataType) -> bool:
    return bool(pa.types.is_struct(kind) and kind.names == VECTOR.names)


def is_number_array(kind: pa.DataType) -> bool:
    item = getattr(kind, "value_type", None)
    if item is None or pa.types.is_dictionary(kind):
        return False
    tests = pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal, pa.types.is_boolean
    return any(test(item) for test in tests)


def vector_column(features: Matrix) -> pa.Array:
    rows, width = features.shape
    if sparse.issparse(features):
        kind, offsets, entries = _SPARSE, features.indptr, features.data
        size = pa.array(np.full(rows, width), pa.int32())
        indices = pa.ListArray.from_arrays(offsets, features.indices.astype(np.int32), _INDICES)
    else:
        kind, offsets, entries = _DENSE, np.arange(rows + 1) * width, features.ravel()
        size, indices = pa.nulls(rows, pa.int32()), pa.nulls(rows, _INDICES)
    values = pa.ListArray.from_arrays(offsets, entries.astype(np.float64), _VALUES)
    kinds = pa.array(np.full(rows, kind, np.int8))
    return pa.StructArray.from_arrays([kinds, size, indices, values], fields=list(VECTOR))


def vector_parts(features: pa.Array) -> tuple[pa.Array, pa.Array, pa.Array]:
    """Each row's size, indices and values."""
    if is_vector(features.type):
        _, sizes, indices, values = features.flatten()
        return sizes, indices, values
    return pa.nulls(len(features), pa.int32()), pa.nulls(len(features), _INDICES), features


def features_of(table: pa.Table, width: int | None = None) -> Matrix:
    """The rows' vectors, sparse, dense or mixed. All must be `width` long, or as the first."""
    sizes, given_indices, lists = vector_parts(column(table, "features"))
    if lists.null_count:
        refuse(table, np.asarray(lists.is_null()), "a message with no features")
    offsets = lists.offsets.to_numpy()
    offsets = offsets - offsets[0]
    values, stored = lists.flatten().to_numpy(zero_copy_only=False), np.diff(offsets)

    dense = np.asarray(sizes.is_null())
    lengths = np.where(dense, stored, sizes.fill_null(0).to_numpy())
    width = int(lengths[0]) if width is None else width
    if (odd := lengths != width).any():
        refuse(table, odd, f"features of length {lengths[odd][0]}, where {width} is expected")
    if not 0 < width <= MAX_COLUMNS:
        raise InputError(f"features have length {width:,}, and it must be 1 to {MAX_COLUMNS:,}")

    lowest, highest = values.min(initial=1.0), values.max(initial=1.0)
    if not (lowest > -_MAX_VALUE and highest < _MAX_VALUE):
        entry = np.flatnonzero(~(np.abs(values) < _MAX_VALUE))[0]
        problem = f"a feature that is NaN, infinite, missing or above {_MAX_VALUE:g}"
        refuse_row(table, int(np.searchsorted(offsets, entry, side="right")) - 1, problem)
    if dense.all():
        return compact(values.reshape(len(stored), width))
    indices = _indices(given_indices.flatten().to_numpy(), dense, stored, width)
    matrix = sparse.csr_array((values, indices, offsets), shape=(len(stored), width))
    if lowest <= 0 and not values.all():
        matrix = matrix.copy()
        matrix.eliminate_zeros()
    return compact(matrix)


def _indices(given: Ints, dense: Mask, stored: Ints, width: int) -> Ints:
    """The column of every stored value, where dense rows give none."""
    if (
        len(given) != stored[~dense].sum()
        or not 0 <= given.min(initial=0) <= given.max(initial=0) < width
    ):
        raise InputError("a sparse vector's indices do not fit its size or its values")
    if not dense.any():
        return given
    indices = np.empty(offsets_of(stored)[-1], dtype=np.int32)
    in_dense_row = np.repeat(dense, stored)
    indices[in_dense_row] = ranges(np.zeros(dense.sum(), dtype=int), stored[dense])
    indices[~in_dense_row] = given
    return indices
