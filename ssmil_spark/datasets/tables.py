"""A data set as a table with one row per message."""

import numpy as np
import pyarrow as pa

from ssmil_spark.core.arrays import Floats
from ssmil_spark.datasets.dataset import Dataset
from ssmil_spark.users.vectors import VECTOR, vector_column

MESSAGES = pa.schema(
    [
        ("user_id", pa.int64()),
        ("message_id", pa.int64()),
        ("features", VECTOR),
        ("label", pa.float64()),
    ]
)


def message_table(data: Dataset, first_user: int = 1, first_message: int = 1) -> pa.Table:
    ids = first_user + data.owners, first_message + np.arange(data.offsets[-1])
    return pa.table(
        [*ids, vector_column(data.features), per_message(data, data.labels)], schema=MESSAGES
    )


def per_message(data: Dataset, values: Floats) -> pa.Array:
    """Each user's value on each of their rows, with NaN as null."""
    return pa.array(np.repeat(values, data.sizes), from_pandas=True)
