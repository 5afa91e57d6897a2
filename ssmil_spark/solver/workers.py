"""How the solvers reach the data: by asking workers, each of which holds some of the users."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import fields, is_dataclass
from typing import Any, Protocol, cast


class Request[Worker, Reply](ABC):
    """A dataclass that the driver sends. It and its reply hold numbers, arrays and short names."""

    @abstractmethod
    def answer(self, worker: Worker, /) -> Reply:
        """Runs on each worker."""


class Workers[Worker](Protocol):
    def ask[Reply](self, request: Request[Worker, Reply]) -> list[Reply]:
        """Every worker's reply, in a fixed order."""

    def prepare(self, request: Request[Worker, None]) -> None:
        """For a request whose effect must outlast the loss of a worker."""


class LocalWorkers[Worker]:
    """Workers in this process, which answer in turn."""

    def __init__(self, workers: Sequence[Worker]) -> None:
        self._workers = workers

    def ask[Reply](self, request: Request[Worker, Reply]) -> list[Reply]:
        return [request.answer(worker) for worker in self._workers]

    def prepare(self, request: Request[Worker, None]) -> None:
        self.ask(request)


def total[Reply](replies: Sequence[Reply]) -> Reply:
    """The sum of numbers or arrays, or of dataclasses field by field."""
    first: Any = replies[0]
    if not is_dataclass(first):
        return cast(Reply, sum(cast(Any, replies[1:]), first))
    sums = (total([getattr(reply, field.name) for reply in replies]) for field in fields(first))
    return cast(Reply, cast(Any, type(first))(*sums))
