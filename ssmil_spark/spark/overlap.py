"""Proof that no user's rows are on two workers, where no shuffle has seen to it."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ssmil_spark.core.arrays import Hashes, even_bounds
from ssmil_spark.users.partition import LoadingRequest, Partition

# The driver holds about this many keys at a time, whatever the number of users.
_KEYS_AT_ONCE = 500_000


@dataclass(frozen=True)
class UserKeys(LoadingRequest[Hashes]):
    """Those in one of so many equal stretches of their range."""

    part: int
    parts: int

    def answer(self, partition: Partition) -> Hashes:
        keys = partition.sorted_keys
        return keys[slice(*even_bounds(keys, self.parts)[self.part :][:2])]


def any_user_is_split(ask: Callable[[UserKeys], list[Hashes]], users: int) -> bool:
    parts = 1 + users // _KEYS_AT_ONCE
    for part in range(parts):
        keys = np.sort(np.concatenate(ask(UserKeys(part, parts))))
        if (keys[1:] == keys[:-1]).any():
            return True
    return False
