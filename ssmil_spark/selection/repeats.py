"""Counting a repeated post once in training, as `Pooling` does in prediction."""

from collections import deque
from dataclasses import dataclass, replace

import numpy as np

from ssmil_spark.core.arrays import Hashes, mix
from ssmil_spark.core.bags import Bags
from ssmil_spark.core.features import EMBEDDING, KEYWORDS
from ssmil_spark.solver.shard import Shard
from ssmil_spark.solver.workers import Request

# Whole numbers of 40 bits, times counts, add up exactly in any order.
_DROPPED_BITS = np.uint64(24)


@dataclass(frozen=True)
class DropRepeats(Request[Shard, None]):
    """Keep one of each user's equal rows of counts, and put them in an order of no meaning."""

    keys: Hashes  # of the keywords

    def answer(self, shard: Shard) -> None:
        waiting = deque(shard.everyone)  # so that each block is freed once it is copied
        shard.hold((self._distinct(waiting.popleft()) for _ in range(len(waiting))), shard.widths)

    def _distinct(self, bags: Bags) -> Bags:
        groups = bags.features.groups
        sums = groups[KEYWORDS] @ (mix(self.keys) >> _DROPPED_BITS).astype(float)
        marks = sums.view(np.uint64)
        if EMBEDDING in groups:
            marks += groups[EMBEDDING][:, 0].copy().view(np.uint64)
        rows, users = bags.users.distinct(marks)
        if len(rows) == len(marks) and bags.counted.all():
            return bags
        return replace(bags, features=bags.features.map(lambda part: part[rows]), users=users)
