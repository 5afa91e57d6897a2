"""Stretches of time by user, which are handed to every block in place of a join."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from ssmil_spark.core.arrays import Mask, ranges
from ssmil_spark.users.blocks import KEY, as_mask, completed, user_keys

_EVER = np.iinfo(np.int64)


class Stretches:
    def __init__(self, stretches: Sequence[tuple[str, int | None, int | None]]) -> None:
        """A user, and the first and last microsecond, or None for no bound."""
        users, starts, ends = zip(*stretches, strict=True) if stretches else ((), (), ())
        keys = user_keys(pa.array(users, pa.string()))
        order = np.argsort(keys)
        self._keys = keys[order]
        self._starts, self._ends = (
            pa.array(own, pa.int64()).fill_null(bound).to_numpy()[order]
            for own, bound in ((starts, _EVER.min), (ends, _EVER.max))
        )

    def have_users(self, block: pa.Table) -> Mask:
        """Per post, whether its user has any stretch."""
        return np.isin(block[KEY].to_numpy(), self._keys)

    def hold(self, block: pa.Table) -> Mask:
        """Per post, whether it lies in one of its user's. A post with no date lies in each."""
        held, rows = np.zeros(len(block), dtype=bool), np.flatnonzero(self.have_users(block))
        keys, times = block[KEY].to_numpy()[rows], completed(block, "created_at")["created_at"]
        first, last = (np.searchsorted(self._keys, keys, side) for side in ("left", "right"))
        rows, own = rows.repeat(last - first), ranges(first, last - first)
        moments = times.cast(pa.int64()).fill_null(0).to_numpy()[rows]
        inside = (self._starts[own] <= moments) & (moments <= self._ends[own])
        held[rows[inside | as_mask(times.is_null())[rows]]] = True
        return held
