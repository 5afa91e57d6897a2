"""A checksum of messages that depends on neither their order nor their blocks."""

from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from ssmil_spark.core.arrays import Ints, mix
from ssmil_spark.core.hashing import bytes_of
from ssmil_spark.users.blocks import column, keys_of, label_values
from ssmil_spark.users.vectors import vector_parts


def checksum_of(table: pa.Table) -> int:
    content = np.nan_to_num(label_values(table) + 2).astype(np.uint64)
    if "text" in table.column_names:
        content += _row_sums(*bytes_of(column(table, "text")), np.uint32)
    if "features" in table.column_names:
        _, indices, values = vector_parts(column(table, "features"))
        places, numbers = (x.flatten().to_numpy(zero_copy_only=False) for x in (indices, values))
        content += _row_sums(np.square(places.view(np.uint32)), _bounds(indices), np.uint32)
        content += _row_sums(numbers.view(np.uint64), _bounds(values), np.uint64)
    return int(mix(keys_of(table) + content).sum())


def _bounds(lists: pa.Array) -> Ints:
    offsets = lists.offsets.to_numpy()
    return np.asarray(offsets - offsets[0])


def _row_sums(values: NDArray[Any], bounds: Ints, kind: type[np.unsignedinteger[Any]]) -> Any:
    sums, filled = np.zeros(len(bounds) - 1, kind), np.flatnonzero(np.diff(bounds))
    sums[filled] = np.add.reduceat(values[: bounds[-1]], bounds[filled], dtype=kind)
    return sums
