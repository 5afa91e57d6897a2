"""The embedded engine's threads. Arrow, NumPy and SciPy do their work outside Python's lock."""

import time
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from contextlib import contextmanager

import pyarrow as pa

from ssmil_spark.progress import advance
from ssmil_spark.solver.workers import Request
from ssmil_spark.users.learned_terms import name_terms
from ssmil_spark.users.partition import (
    Load,
    Loading,
    LoadingRequest,
    Partition,
)
from ssmil_spark.users.spill import Store

# Shorter work is mostly Python's own, and threads would only wait for each other.
_WORTH_A_THREAD_SECONDS = 0.001


def in_parallel[Item, Result](
    work: Callable[[Item], Result], items: Iterable[Item], threads: int
) -> Iterator[Result]:
    """The results in order. Items are taken only a little ahead of their work."""
    with _pool(threads) as pool:
        running: deque[Future[Result]] = deque()
        for item in items:
            running.append(pool.submit(work, item))
            if len(running) > 2 * threads:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()


class _Thread(Partition):
    shares_store = True
    ended = False  # another worker failed, or the user pressed Ctrl-C

    def encoding(self, done: int, messages: int) -> None:
        if self.ended:
            raise CancelledError
        super().encoding(done, messages)


class ThreadWorkers:
    relaunches = 0

    def __init__(self, pool: ThreadPoolExecutor, partitions: Sequence[Partition]) -> None:
        self._pool, self._partitions, self.size = pool, partitions, len(partitions)
        self.seconds = defaultdict[str, float](float, load=0.0, executors=0.0, channel=0.0)
        self._last_cost: dict[type, float] = {}
        self.loaded = self.ask(Load())

    def ask[Reply](self, request: Request[Partition, Reply]) -> list[Reply]:
        started, (first, *others) = time.perf_counter(), self._partitions
        if self._last_cost.get(type(request), 1.0) < _WORTH_A_THREAD_SECONDS:
            waiting = None
        else:
            waiting = [self._pool.submit(request.answer, partition) for partition in others]
        busy = time.thread_time()
        replies = [request.answer(first)]
        self._last_cost[type(request)] = time.thread_time() - busy
        replies += map(request.answer, others) if waiting is None else map(Future.result, waiting)
        phase = "load" if isinstance(request, LoadingRequest) else "executors"
        self.seconds[phase] += time.perf_counter() - started
        return replies

    def prepare(self, request: Request[Partition, None]) -> None:
        self.ask(request)

    def term_names(self, width: int) -> list[str]:
        def output() -> pa.Table:
            return pa.concat_tables(table for own in self._partitions for table in own.term_names)

        return name_terms(self.ask, width, output)


@contextmanager
def thread_workers(
    blocks: Sequence[Callable[[], pa.Table]], loading: Loading, count: int, store: Store
) -> Iterator[ThreadWorkers]:
    def tables(worker: int) -> Iterator[pa.Table]:
        for number in range(worker, len(blocks), count):
            if threads[worker].ended:
                return
            if not worker:
                advance(
                    "loading messages", f"block {number + 1} of {len(blocks)}", number, len(blocks)
                )
            yield blocks[number]()

    threads = [_Thread(number, tables(number), loading, store) for number in range(count)]
    with _pool(count) as pool:
        try:
            yield ThreadWorkers(pool, threads)
        finally:
            for thread in threads:
                thread.ended = True


@contextmanager
def _pool(threads: int) -> Iterator[ThreadPoolExecutor]:
    pool = ThreadPoolExecutor(threads)
    try:
        yield pool
    finally:
        pool.shutdown(cancel_futures=True)
