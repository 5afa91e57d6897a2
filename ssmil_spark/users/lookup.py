"""A small table by user, such as the labels, which is handed to every block in place of a join."""

from collections.abc import Iterable

import numpy as np
import pyarrow as pa

from ssmil_spark.core.arrays import Ints, Mask
from ssmil_spark.users.blocks import KEY, only, user_keys


class UserLookup:
    def __init__(self, table: pa.Table) -> None:
        """`table` has user_id, and one row for each user."""
        keys = user_keys(table["user_id"])
        order = np.argsort(keys)
        self.table, self._keys = table.take(order).combine_chunks(), keys[order]

    @classmethod
    def of(cls, users: Iterable[str]) -> UserLookup:
        return cls(pa.table({"user_id": pa.array(users, pa.string())}))

    def __len__(self) -> int:
        return len(self._keys)

    def places(self, block: pa.Table) -> Ints:
        """For each row of the block, its user's row in `table`, or -1."""
        keys = block[KEY].to_numpy()
        if not len(self):
            return np.full(len(keys), -1)
        nearest: Ints = np.searchsorted(self._keys[:-1], keys)
        nearest[self._keys[nearest] != keys] = -1
        return nearest

    def has(self, block: pa.Table) -> Mask:
        return self.places(block) >= 0

    def rows_in(self, block: pa.Table) -> pa.Table:
        return only(block, self.has(block))

    def joined(self, block: pa.Table) -> pa.Table:
        """A row for each of the block's, of nulls where its user is not here."""
        places = self.places(block)
        return self.table.take(pa.array(places, mask=places < 0))
