"""A block: an Arrow table of messages, each user's rows together, and checked arrays from it.

Beside KEY, it has those that apply of user_id, text, features, label, message_id, created_at, DAYS
and EMBEDDING.
"""

from collections import Counter
from collections.abc import Callable
from typing import NoReturn

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from ssmil_spark.core.arrays import Floats, Hashes, Mask, Runs
from ssmil_spark.core.bags import MOST_COUNTED, NEGATIVE, POSITIVE, UNLABELLED
from ssmil_spark.core.hashing import xxhash64
from ssmil_spark.errors import InputError

KEY = "_key"  # a 64-bit hash of the user's id
EMBEDDING = "_embedding"  # float32 bytes, which Spark moves faster than arrays
STANDS_FOR = "stands_for"  # how many users a labelled one stands for, where an audit tells
DAYS = "days_since_vaccination"
TIME = pa.timestamp("us", "UTC")
TYPES = {
    "user_id": pa.string(),
    "text": pa.string(),
    "features": pa.list_(pa.float64()),  # or an ML vector
    "label": pa.float64(),  # 1, 0, null, or one of the next two
    "message_id": pa.string(),
    "created_at": TIME,
    DAYS: pa.int32(),
    EMBEDDING: pa.binary(),
    STANDS_FOR: pa.float64(),
}
MINUS_ONE, NOT_A_LABEL = -1.0, 3.0
MAX_MESSAGE_BYTES = 10 << 20

# Changes a block, and counts what it did.
Step = Callable[[pa.Table, Counter[str]], pa.Table]


class UserFault(InputError):
    """A problem in one user's rows. A fit's workers know the user by key; the driver names them."""

    def __init__(self, problem: str, key: int) -> None:
        super().__init__(problem, key)
        self.problem, self.key = problem, key

    def __str__(self) -> str:
        return f"a user has {self.problem}"

    def naming(self, user: object) -> InputError:
        return InputError(f"user {user} has {self.problem}")


def column(table: pa.Table, name: str) -> pa.Array:
    chunked = table[name]
    return chunked.chunk(0) if chunked.num_chunks == 1 else chunked.combine_chunks()


def with_column(table: pa.Table, name: str, values: pa.Array) -> pa.Table:
    if name in table.column_names:
        return table.set_column(table.column_names.index(name), name, values)
    return table.append_column(name, values)


def completed(table: pa.Table, *names: str) -> pa.Table:
    """With nulls for each of these columns that it lacks."""
    for name in names:
        if name not in table.column_names:
            table = table.append_column(name, pa.nulls(table.num_rows, TYPES[name]))
    return table


def only(table: pa.Table, rows: Mask) -> pa.Table:
    return table if rows.all() else table.filter(rows)


def as_mask(condition: pa.Array) -> Mask:
    """Null counts as false."""
    return np.asarray(condition.fill_null(False))


def user_keys(ids: pa.Array) -> NDArray[np.int64]:
    return xxhash64(ids if pa.types.is_integer(ids.type) else ids.cast(pa.string()))


def keys_of(table: pa.Table) -> Hashes:
    keys: Hashes = table[KEY].to_numpy().view(np.uint64)
    return keys


def users_of(table: pa.Table) -> Runs:
    return Runs.of(keys_of(table))


def label_values(table: pa.Table) -> Floats:
    """Each row's label, NaN where it has none."""
    return np.asarray(completed(table, "label")["label"].to_numpy())


def as_labels(values: Floats) -> pa.Array:
    return pa.array(values, mask=np.isnan(values))


def labels_of(table: pa.Table, users: Runs) -> NDArray[np.int8]:
    """One label per user. It is enough that some of a user's rows carry it."""
    values = label_values(table)
    refuse(table, values == NOT_A_LABEL, "a label that is not 0/1, -1/1, true/false or empty")
    positive, negative = users.any(values == POSITIVE), users.any(values <= NEGATIVE)
    refuse(table, users.spread(positive & negative), "conflicting labels: give each user one")
    return np.select([positive, negative], [POSITIVE, NEGATIVE], UNLABELLED).astype(np.int8)


def weights_of(table: pa.Table, users: Runs) -> Floats | None:
    """STANDS_FOR per user, and 1 for a user who has none."""
    if STANDS_FOR not in table.column_names:
        return None
    weights = table[STANDS_FOR].cast(pa.float64()).to_numpy()
    refuse(table, (weights < 0) | np.isinf(weights), f"a {STANDS_FOR} that is negative or infinite")
    return np.asarray(np.nan_to_num(np.fmax.reduceat(weights, users.starts), nan=1.0))


def texts_of(table: pa.Table) -> pa.Array:
    texts = column(table, "text").fill_null("")
    too_long = pc.binary_length(texts).to_numpy() > MAX_MESSAGE_BYTES
    refuse(table, too_long, f"a message above the limit of {MAX_MESSAGE_BYTES >> 20} MB")
    return texts


def counted_posts(texts: pa.Array, users: Runs, capped: Mask) -> Mask:
    """All posts, but of each `capped` user only MOST_COUNTED distinct ones, drawn by their text."""
    counted = ~users.spread(capped)
    if len(rows := np.flatnonzero(~counted)):
        hashes = xxhash64(texts.take(rows)).view(np.uint64)
        distinct, by_user = Runs(users.sizes[capped]).distinct(hashes)
        counted[rows[distinct[by_user.places < MOST_COUNTED]]] = True
    return counted


def embeddings_of(table: pa.Table) -> Floats:
    packed = column(table, EMBEDDING)
    vectors = packed.cast(pa.binary(len(packed[0].as_py())))
    numbers = np.frombuffer(vectors.buffers()[1], np.float32).reshape(
        -1, vectors.type.byte_width // 4
    )
    return numbers[vectors.offset :][: table.num_rows].astype(np.float64)


def refuse(table: pa.Table, bad_rows: Mask, problem: str) -> None:
    if bad_rows.any():
        refuse_row(table, int(bad_rows.argmax()), problem)


def refuse_row(table: pa.Table, row: int, problem: str) -> NoReturn:
    if KEY not in table.column_names:
        raise InputError(f"the input has {problem}")
    fault = UserFault(problem, table[KEY][row].as_py())
    raise fault.naming(table["user_id"][row]) if "user_id" in table.column_names else fault
