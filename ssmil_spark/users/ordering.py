"""Putting a result in order, within a memory budget."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ssmil_spark.core.arrays import offsets_of
from ssmil_spark.users.grouping import chunks_of
from ssmil_spark.users.spill import Store

# Columns and their directions. Nulls come first, as Spark's ascending order has them.
Order = Sequence[tuple[str, Literal["ascending", "descending"]]]
_ROWS_AT_ONCE = 100_000


def sorted_by(table: pa.Table, order: Order, first: int | None = None) -> pa.Table:
    return table.take(_sort_indices(table, order)[:first])


def first_of_each(table: pa.Table, keys: Sequence[str]) -> pa.Table:
    """The first row with each value of these columns, in the order that the rows have."""
    numbered = table.select(keys).append_column("_row", pa.array(np.arange(table.num_rows)))
    firsts = numbered.group_by(keys, use_threads=False).aggregate([("_row", "min")])["_row_min"]
    return table.take(np.sort(firsts.to_numpy()))


def in_order(tables: Iterable[pa.Table], order: Order, store: Store) -> Iterator[pa.Table]:
    """All rows, some at a time. Only the columns of `order` are ever sorted whole."""
    runs = [store.keep_table(sorted_by(table, order)) for table in chunks_of(tables)]
    if not runs:
        return
    ranked = _sort_indices(pa.concat_tables(runs), order).to_numpy().astype(int)
    starts, taken = offsets_of(np.array(list(map(len, runs)))), np.zeros(len(runs), dtype=int)
    for first in range(0, len(ranked), _ROWS_AT_ONCE):
        homes = np.searchsorted(starts, ranked[first : first + _ROWS_AT_ONCE], side="right") - 1
        counts = np.bincount(homes, minlength=len(runs))
        pieces = [run.slice(*span) for run, *span in zip(runs, taken, counts, strict=True)]
        taken += counts
        yield sorted_by(pa.concat_tables(pieces), order)


def _sort_indices(table: pa.Table, order: Order) -> pa.Array:
    keys, directions = {}, []
    for name, direction in order:
        if table[name].null_count:
            keys[f"has {name}"] = table[name].is_valid()
            directions.append((f"has {name}", "ascending"))
        keys[name] = table[name]
        directions.append((name, direction))
    return pc.sort_indices(pa.table(keys), directions)
