"""Tables as a few large rows, one for each bucket of users: all that the JVM has to move."""

import pickle
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa

from ssmil_spark.core.arrays import Runs
from ssmil_spark.errors import SSMError
from ssmil_spark.users.blocks import KEY
from ssmil_spark.users.spill import deserialized, serialized

# A row has a bucket and its rows, or else a task's outcome. An outcome with an error has a bucket
# too: Spark may run the task again for a lost cache, and then only the rows' reader sees it.
PACKED = pa.schema([("bucket", pa.int32()), ("rows", pa.binary()), ("outcome", pa.binary())])


@dataclass
class Outcome:
    """What a task tells the driver. An error comes as a value, and so keeps its type and text."""

    summaries: list[Any] = field(default_factory=list)
    rows: Counter[int] = field(default_factory=Counter)  # by bucket
    size: int = 0  # in bytes
    error: SSMError | None = None


def packed(results: Iterable[tuple[pa.Table | None, Any]], buckets: int) -> Iterator[pa.Table]:
    outcome = Outcome()
    try:
        for table, summary in results:
            outcome.summaries.append(summary)
            if table:
                yield _packed(table, buckets, outcome)
    except SSMError as error:
        outcome.error = error
    bucket = None if outcome.error is None else 0
    yield pa.table([[bucket], [None], [pickle.dumps(outcome)]], schema=PACKED)


def unpacked(tables: Iterable[pa.Table]) -> Iterator[pa.Table]:
    for table in tables:
        for rows, outcome in zip(table["rows"], table["outcome"], strict=True):
            yield rows_of(rows.as_py(), outcome.as_py())


def rows_of(rows: bytes, outcome: bytes | None) -> pa.Table:
    if outcome is not None:
        raise pickle.loads(outcome).error
    return deserialized(pa.py_buffer(rows))


def _packed(table: pa.Table, buckets: int, outcome: Outcome) -> pa.Table:
    homes = (table[KEY].to_numpy() % buckets).astype(np.uint16)
    order = np.argsort(homes, kind="stable")
    table, runs = table.take(order), Runs.of(homes[order])
    used = homes[order[runs.starts]].tolist()
    parts = [
        serialized(table.slice(*span)).to_pybytes()
        for span in zip(runs.starts, runs.sizes, strict=True)
    ]
    outcome.rows.update(dict(zip(used, runs.sizes.tolist(), strict=True)))
    outcome.size += sum(map(len, parts))
    return pa.table([used, parts, [None] * len(used)], schema=PACKED)
