"""The flat columns that Spark hands to Python, and checked arrays made from them."""

from typing import NoReturn

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from scipy import sparse

from ssmil_spark.errors import InputError
from ssmil_spark.solver.arrays import Hashes, Ints, Mask, Runs, mix, offsets_of, ranges, run_starts
from ssmil_spark.solver.bags import NEGATIVE, POSITIVE, UNLABELLED
from ssmil_spark.solver.features import Matrix, compact

KEY = "_key"  # a 64-bit hash of the user's id
LABEL = "_label"  # as in solver.bags, or one of the next two
MINUS_ONE, NOT_A_LABEL = -1, 3
TEXT, TEXT_HASH = "_text", "_text_hash"
SIZE, INDICES, VALUES = "_size", "_indices", "_values"  # the first two are null for dense rows
EMBEDDING = "_embedding"

MAX_MESSAGE_BYTES = 10 << 20
MAX_COLUMNS = 10_000_000
_MAX_VALUE = 1e100  # squares and their sums must stay finite


class UserFault(InputError):
    """A problem in one user's rows. Workers know the user by key alone; the driver names them."""

    def __init__(self, problem: str, key: int) -> None:
        super().__init__(f"a user has {problem}")
        self.problem, self.key = problem, key


def column(table: pa.Table, name: str) -> pa.Array:
    chunked = table[name]
    return chunked.chunk(0) if chunked.num_chunks == 1 else chunked.combine_chunks()


def keys_of(table: pa.Table) -> Hashes:
    keys: Hashes = table[KEY].to_numpy().view(np.uint64)
    return keys


def users_of(table: pa.Table) -> Runs:
    return Runs(np.diff(run_starts(keys_of(table)), append=table.num_rows))


def checksum_of(table: pa.Table) -> int:
    """A sum of row hashes. Spark hashes arrays slowly, so that is done here."""
    content = table[LABEL].to_numpy().astype(np.uint64)
    if TEXT_HASH in table.column_names:
        content += table[TEXT_HASH].to_numpy().view(np.uint64)
    for name in {INDICES, VALUES} & set(table.column_names):
        lists = column(table, name)
        bits = lists.flatten().to_numpy(zero_copy_only=False)
        bits = bits.view(np.uint64) if name == VALUES else np.square(bits.view(np.uint32))
        sums, offsets = np.zeros(len(bits) + 1, dtype=bits.dtype), lists.offsets.to_numpy()
        np.cumsum(bits, out=sums[1:], dtype=bits.dtype)
        content += np.diff(sums[offsets - offsets[0]])
    return int(mix(keys_of(table) + content).sum())


def labels_of(table: pa.Table, users: Runs) -> NDArray[np.int8]:
    """One label per user. It is enough that some of a user's rows carry it."""
    codes = table[LABEL].to_numpy()
    _refuse(table, codes == NOT_A_LABEL, "a label that is not 0/1, -1/1, true/false or empty")
    positive = np.logical_or.reduceat(codes == POSITIVE, users.starts)
    negative = np.logical_or.reduceat(codes <= NEGATIVE, users.starts)
    _refuse(table, users.spread(positive & negative), "conflicting labels: give each user one")
    return np.select([positive, negative], [POSITIVE, NEGATIVE], UNLABELLED).astype(np.int8)


def texts_of(table: pa.Table) -> pa.Array:
    texts = column(table, TEXT).fill_null("")
    too_long = pc.binary_length(texts).to_numpy() > MAX_MESSAGE_BYTES
    _refuse(table, too_long, f"a message above the limit of {MAX_MESSAGE_BYTES >> 20} MB")
    return texts


def embeddings_of(table: pa.Table) -> tuple[Matrix, ...]:
    """The embedding's matrix, if there is one."""
    if EMBEDDING not in table.column_names:
        return ()
    packed = column(table, EMBEDDING)
    vectors = packed.cast(pa.binary(len(packed[0].as_py())))
    numbers = np.frombuffer(vectors.buffers()[1], np.float32).reshape(
        -1, vectors.type.byte_width // 4
    )
    return (numbers[vectors.offset :][: table.num_rows].astype(np.float64),)


def features_of(table: pa.Table, width: int | None = None) -> Matrix:
    """The rows' vectors, sparse, dense or mixed. All must be `width` long, or as the first."""
    lists = column(table, VALUES)
    if lists.null_count:
        _refuse(table, np.asarray(lists.is_null()), "a message with no features")
    offsets = lists.offsets.to_numpy()
    offsets = offsets - offsets[0]
    values, stored = lists.flatten().to_numpy(zero_copy_only=False), np.diff(offsets)

    sizes = column(table, SIZE) if SIZE in table.column_names else pa.nulls(len(stored), pa.int32())
    dense = np.asarray(sizes.is_null())
    lengths = np.where(dense, stored, sizes.fill_null(0).to_numpy())
    width = int(lengths[0]) if width is None else width
    if (odd := lengths != width).any():
        _refuse(table, odd, f"features of length {lengths[odd][0]}, where {width} is expected")
    if not 0 < width <= MAX_COLUMNS:
        raise InputError(f"features have length {width:,}, and it must be 1 to {MAX_COLUMNS:,}")

    lowest, highest = values.min(initial=1.0), values.max(initial=1.0)
    if not (lowest > -_MAX_VALUE and highest < _MAX_VALUE):
        entry = np.flatnonzero(~(np.abs(values) < _MAX_VALUE))[0]
        problem = f"a feature that is NaN, infinite, missing or above {_MAX_VALUE:g}"
        _raise(table, int(np.searchsorted(offsets, entry, side="right")) - 1, problem)
    if dense.all():
        return compact(values.reshape(len(stored), width))
    indices = _indices(column(table, INDICES).flatten().to_numpy(), dense, stored, width)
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


def _refuse(table: pa.Table, bad_rows: Mask, problem: str) -> None:
    if bad_rows.any():
        _raise(table, int(bad_rows.argmax()), problem)


def _raise(table: pa.Table, row: int, problem: str) -> NoReturn:
    if "user_id" in table.column_names:
        raise InputError(f"user {table['user_id'][row]} has {problem}")
    if KEY not in table.column_names:
        raise InputError(f"the input has {problem}")
    raise UserFault(problem, table[KEY][row].as_py())
