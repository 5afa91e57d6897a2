"""How the solvers reach the data: by asking workers, each of which holds some of the users."""

from collections.abc import Sequence
from typing import Any, Protocol

import numpy as np

from ssmil_spark.solver.arrays import Floats

# Named numbers, short strings and one-dimensional arrays.
Message = dict[str, Any]


class Workers(Protocol):
    def ask(self, method: str, **arguments: Any) -> list[Message]:
        """Call a method of every worker's `Shard`. Replies come in a fixed order."""

    def prepare(self, method: str, **arguments: Any) -> list[Message]:
        """Like `ask`, for a call whose effect must outlast the loss of a worker."""


class LocalWorkers:
    """Shards in this process."""

    def __init__(self, shards: Sequence[object]) -> None:
        self._shards = shards

    def ask(self, method: str, **arguments: Any) -> list[Message]:
        return [getattr(shard, method)(**arguments) for shard in self._shards]

    prepare = ask


def sparse_form(theta: Floats) -> Message:
    """θ as the `values` and `columns` of a request."""
    used = np.flatnonzero(theta)
    return {"values": theta[used], "columns": used}


def total(replies: Sequence[Message]) -> Message:
    """The sum of the replies, name by name."""
    first, *others = replies
    return {name: sum((reply[name] for reply in others), first[name]) for name in first}
