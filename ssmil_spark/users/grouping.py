"""Bringing each user's rows together, within a memory budget, by a merge sort on their keys."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import pairwise

import numpy as np
import pyarrow as pa

from ssmil_spark.core.arrays import Hashes, Ints, even_bounds, repeated_values, run_starts
from ssmil_spark.users.blocks import keys_of
from ssmil_spark.users.spill import Store
from ssmil_spark.users.vectors import is_vector

BLOCK_BYTES = 16 << 20
# A pass pays for one full-width vector per block, so wide vectors get larger blocks.
_BYTES_PER_COLUMN = 128


def block_bytes(sample: pa.Table) -> int:
    """The size of a block of rows like these."""
    width = 0
    if "features" in sample.column_names and is_vector(sample["features"].type):
        first = sample["features"][0]
        width = (first.is_valid and first["size"].as_py()) or 0
    return max(BLOCK_BYTES, _BYTES_PER_COLUMN * min(width, 1 << 22))


def stacked(tables: Iterable[pa.Table]) -> pa.Table:
    """End to end, with nulls where one lacks a column."""
    return pa.concat_tables(tables, promote_options="default")


def sorted_by_user(table: pa.Table) -> pa.Table:
    keys = keys_of(table)
    if (keys[1:] >= keys[:-1]).all():
        return table.combine_chunks()
    return table.take(np.argsort(keys, kind="stable"))


def merged(runs: Sequence[pa.Table], blocks: int) -> list[Callable[[], pa.Table]]:
    """From runs that are sorted by user, a way to make each of at most so many blocks."""
    bounds = np.array([even_bounds(keys_of(run), blocks) for run in runs]).reshape(-1, blocks + 1)
    runs = list(runs)
    return [
        partial(_merge, runs, starts, ends)
        for starts, ends in pairwise(bounds.T)
        if (starts < ends).any()
    ]


def blocks_of_users(tables: Iterable[pa.Table], store: Store) -> Iterator[pa.Table]:
    """Blocks from a stream of rows.

    Where a user's rows come side by side, a shuffle keeps them so. Only the other users' rows are
    moved: sorting every row in Spark made loading a quarter slower.
    """
    chunks = deque(store.keep_table(chunk) for chunk in chunks_of(tables))
    size = max((chunk.nbytes for chunk in chunks), default=1)
    scattered = _scattered_users(chunks)
    runs = []
    while chunks:
        chunk = chunks.popleft()
        if len(scattered):
            keys = keys_of(chunk)
            starts = run_starts(keys)
            nearest = np.searchsorted(scattered[:-1], keys[starts])
            moves = np.repeat(scattered[nearest] == keys[starts], np.diff(starts, append=len(keys)))
            if len(rows := np.flatnonzero(moves)):
                runs.append(
                    store.keep_table(chunk.take(rows[np.argsort(keys[rows], kind="stable")]))
                )
                chunk = chunk.filter(~moves)
        if chunk.num_rows:
            yield chunk
    for block in merged(runs, -(-sum(run.nbytes for run in runs) // size) or 1):
        yield block()


def chunks_of(tables: Iterable[pa.Table]) -> Iterator[pa.Table]:
    """Small tables, joined into ones large enough to be worth a NumPy call.

    They are copied at once, so that the next ones reuse their memory.
    """
    pending: list[pa.Table] = []
    size = 0
    for table in filter(len, tables):
        pending.append(table)
        size += table.nbytes
        if size >= block_bytes(table):
            yield stacked(pending).combine_chunks()
            pending, size = [], 0
    if pending:
        yield stacked(pending).combine_chunks()


def _merge(runs: Sequence[pa.Table], starts: Ints, ends: Ints) -> pa.Table:
    return sorted_by_user(stacked(run[a:b] for run, a, b in zip(runs, starts, ends, strict=True)))


def _scattered_users(chunks: Iterable[pa.Table]) -> Hashes:
    """In ascending order, the keys that have more than one run of rows."""
    heads = [keys[run_starts(keys)] for keys in map(keys_of, chunks)]
    return np.unique(repeated_values(np.concatenate([np.empty(0, dtype=np.uint64), *heads])))
