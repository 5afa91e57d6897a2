"""Proof that no user's rows are on two workers, where no shuffle has seen to it."""

from collections.abc import Callable

import numpy as np

from ssmil_spark.solver.arrays import Hashes, even_bounds
from ssmil_spark.solver.workers import Message

# The driver holds about this many keys at a time, whatever the number of users.
_KEYS_AT_ONCE = 500_000


def keys_in_part(ascending: Hashes, part: int, parts: int) -> Hashes:
    bounds = even_bounds(ascending, parts)
    return ascending[bounds[part] : bounds[part + 1]]


def any_user_is_split(ask: Callable[[Message], list[Message]], users: int) -> bool:
    parts = 1 + users // _KEYS_AT_ONCE
    for part in range(parts):
        replies = ask({"method": "user_keys", "part": part, "parts": parts})
        keys = np.sort(np.concatenate([reply["keys"] for reply in replies]))
        if (keys[1:] == keys[:-1]).any():
            return True
    return False
