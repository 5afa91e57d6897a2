"""Bringing each user's rows together, within a memory budget.

Most exports list a user's rows side by side, and a shuffle keeps them so. Only the other users'
rows are moved, by a merge sort. Sorting every row in Spark made loading a quarter slower.
"""

from collections import deque
from collections.abc import Iterable, Iterator

import numpy as np
import pyarrow as pa

from ssmil_spark.cluster.rows import SIZE, keys_of
from ssmil_spark.cluster.spill import Store
from ssmil_spark.solver.arrays import Hashes, Ints, even_bounds, run_starts

BLOCK_BYTES = 16 << 20
# A pass pays for one full-width vector per block, so wide vectors get larger blocks.
_BYTES_PER_COLUMN = 128


def blocks_of_users(batches: Iterable[pa.RecordBatch], store: Store) -> Iterator[pa.Table]:
    """Tables in which a user's rows are neighbours. No user is in two of them."""
    chunks = deque(store.keep_table(chunk) for chunk in chunks_of(batches))
    block_bytes = max((chunk.nbytes for chunk in chunks), default=0)
    scattered = _scattered_users(chunks)
    runs = []
    while chunks:
        chunk = chunks.popleft()
        if len(scattered):
            keys = keys_of(chunk)
            starts = run_starts(keys)
            nearest = np.searchsorted(scattered[:-1], keys[starts])
            moves = np.repeat(scattered[nearest] == keys[starts], np.diff(starts, append=len(keys)))
            if moves.any():
                runs.append(store.keep_table(_sorted(chunk, np.flatnonzero(moves))))
                chunk = chunk.filter(pa.array(~moves))
        if chunk.num_rows:
            yield chunk
    yield from _merged(runs, block_bytes)


def chunks_of(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.Table]:
    """Spark's small batches, joined into tables large enough to be worth a NumPy call.

    They are copied at once, so that the next batches reuse their memory.
    """
    pending: list[pa.RecordBatch] = []
    size = 0
    for batch in batches:
        if batch.num_rows:
            pending.append(batch)
            size += batch.nbytes
            width = batch[SIZE][0].as_py() if SIZE in batch.schema.names else 0
            if size >= max(BLOCK_BYTES, _BYTES_PER_COLUMN * min(width or 0, 1 << 22)):
                yield pa.Table.from_batches(pending).combine_chunks()
                pending, size = [], 0
    if pending:
        yield pa.Table.from_batches(pending).combine_chunks()


def _scattered_users(chunks: Iterable[pa.Table]) -> Hashes:
    """In ascending order, the keys that have more than one run of rows."""
    heads = [keys[run_starts(keys)] for keys in map(keys_of, chunks)]
    ordered = np.sort(np.concatenate([np.empty(0, dtype=np.uint64), *heads]))
    repeats = ordered[1:][ordered[1:] == ordered[:-1]]
    return np.unique(repeats)


def _sorted(table: pa.Table, rows: Ints) -> pa.Table:
    return table.take(rows[np.argsort(keys_of(table)[rows], kind="stable")])


def _merged(runs: list[pa.Table], block_bytes: int) -> Iterator[pa.Table]:
    if not runs:
        return
    blocks = 1 + sum(run.nbytes for run in runs) // block_bytes
    bounds = [even_bounds(keys_of(run), blocks) for run in runs]
    for block in range(blocks):
        pieces = [
            run[ends[block] : ends[block + 1]] for run, ends in zip(runs, bounds, strict=True)
        ]
        table = pa.concat_tables(pieces)
        if table.num_rows:
            yield _sorted(table, np.arange(table.num_rows)) if len(runs) > 1 else table
