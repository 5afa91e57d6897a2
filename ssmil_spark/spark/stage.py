"""Workers that stay on their executors for a whole fit, and the one way to recover from a loss.

Whatever goes wrong with a worker, the stage is cancelled and launched again on the live slots,
the preparing requests are replayed, and the request that was out is asked again.
"""

import logging
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from typing import Any

from pyspark import SparkContext
from pyspark.sql import DataFrame

from ssmil_spark.engine.interface import worthwhile_workers
from ssmil_spark.errors import ClusterError, InputError
from ssmil_spark.progress import advance
from ssmil_spark.solver.workers import Request
from ssmil_spark.spark import resources
from ssmil_spark.spark.channel import Channel
from ssmil_spark.spark.failures import INPUT_CHANGED, explained
from ssmil_spark.spark.launch import Launch, WorkerLost
from ssmil_spark.spark.overlap import any_user_is_split
from ssmil_spark.spark.placement import Placement
from ssmil_spark.spark.private import setting
from ssmil_spark.spark.shipping import context_of
from ssmil_spark.spark.watchdog import executors_required, timeout_of
from ssmil_spark.spark.wire import Answer
from ssmil_spark.spark.worker import Unpack, Worker
from ssmil_spark.users.blocks import UserFault
from ssmil_spark.users.learned_terms import name_terms
from ssmil_spark.users.partition import Load, Loaded, Loading, LoadingRequest, Partition

log = logging.getLogger(__name__)

_MOST_RELAUNCHES = 5
_ENCRYPTION_SETTINGS = (
    "spark.network.crypto.enabled",
    "spark.authenticate.enableSaslEncryption",
    "spark.ssl.rpc.enabled",
)
# Two fits that each held some of the slots would wait for each other.
_one_fit_at_a_time = threading.Lock()


@contextmanager
def resident_workers(
    rows: DataFrame,
    place: Callable[[int], Placement],
    unpack: Unpack,
    loading: Loading,
    count: int | None,
) -> Iterator[SparkWorkers]:
    """Load `rows` into tasks that stay alive. `place` is told the most that there can be."""
    context = context_of(rows.sparkSession)
    with _one_fit_at_a_time, executors_required(), closing(_open_channel(context)) as channel:
        worker = Worker(channel.address, unpack, loading, resources.memory_budget(context))
        stage = SparkWorkers(context, place, count, channel, worker)
        try:
            stage.start()
            yield stage
        except BaseException as error:
            stage.end(gently=isinstance(error, InputError))
            raise
        stage.end(gently=True)


class SparkWorkers:
    def __init__(
        self,
        context: SparkContext,
        place: Callable[[int], Placement],
        workers: int | None,
        channel: Channel,
        worker: Worker,
    ) -> None:
        self._context, self._channel, self._worker = context, channel, worker
        self._timeout = timeout_of(self._context)
        self._launch: Launch | None = None
        self._prepared: dict[type, Request[Partition, None]] = {}
        self._checksum: tuple[int, int] | None = None
        self.loaded: list[Loaded] = []
        self.relaunches = 0
        self.seconds: defaultdict[str, float] = defaultdict(float)

        advance("counting messages")
        with self._timed("load"), explained():
            self._placement = place(workers or resources.possible_slots(context))
        self._wanted = workers or worthwhile_workers(self._placement.sizes.total(), worker.loading)
        self.size = min(self._wanted, resources.possible_slots(self._context))
        if workers and self.size < workers:
            log.warning("%d workers were asked for, but there are %d slots", workers, self.size)

    def start(self) -> None:
        self._recovering(lambda: None)

    def ask[Reply](self, request: Request[Partition, Reply]) -> list[Reply]:
        return self._recovering(lambda: self._ask(request))

    def prepare(self, request: Request[Partition, None]) -> None:
        self.ask(request)
        self._prepared[type(request)] = request

    def term_names(self, width: int) -> list[str]:
        return self._recovering(lambda: name_terms(self._ask, width, self._live.finish))

    def end(self, gently: bool) -> None:
        launch, self._launch = self._launch, None
        if launch is not None:
            launch.end(gently)

    def _recovering[Result](self, work: Callable[[], Result]) -> Result:
        while True:
            try:
                if self._launch is None:
                    self._launch_workers()
                return work()
            except WorkerLost as loss:
                self.end(gently=False)
                self.relaunches += 1
                if self.relaunches > _MOST_RELAUNCHES:
                    raise ClusterError(
                        f"gave up after losing workers {self.relaunches} times; the last: {loss}"
                    ) from None
                self._wanted = loss.slots or self._wanted
                self.size = min(self._wanted, resources.possible_slots(self._context))
                log.warning("%s; resuming on %s", loss, _counted(self.size))

    def _launch_workers(self) -> None:
        advance(f"loading messages onto {_counted(self.size)}")
        self._load()
        users = sum(reply.users for reply in self.loaded)
        if self._placement.stays_on(self.size) and any_user_is_split(self._ask, users):
            self._placement.may_stay = False
            self.end(gently=True)
            self._load()
        checksum = (
            sum(reply.checksum for reply in self.loaded) % 2**63,
            sum(reply.rows for reply in self.loaded),
        )
        if self._checksum not in (None, checksum):
            raise InputError(INPUT_CHANGED)
        self._checksum = checksum
        for request in self._prepared.values():
            self._ask(request)

    def _load(self) -> None:
        with self._timed("load"):
            rows = self._placement.spread_over(self.size)
            short_rows = not (self.relaunches or self._placement.packed)
            self._launch = Launch(
                rows, self.size, self._channel, self._worker, self._timeout, short_rows
            )
            self.loaded = _replies(self._launch.ask(Load()))

    @property
    def _live(self) -> Launch:
        assert self._launch is not None
        return self._launch

    def _ask[Reply](self, request: Request[Partition, Reply]) -> list[Reply]:
        with self._timed("channel"):
            answers = self._live.ask(request)
        slowest = max(answer.seconds for answer in answers)
        self.seconds["channel"] -= slowest
        self.seconds["load" if isinstance(request, LoadingRequest) else "executors"] += slowest
        return _replies(answers)

    @contextmanager
    def _timed(self, phase: str) -> Iterator[None]:
        started = time.perf_counter()
        try:
            yield
        finally:
            self.seconds[phase] += time.perf_counter() - started


def _counted(workers: int) -> str:
    return "1 worker" if workers == 1 else f"{workers} workers"


def _replies(answers: list[Answer]) -> list[Any]:
    for answer in answers:
        if answer.fault is not None:
            key = answer.user_key
            raise InputError(answer.fault) if key is None else UserFault(answer.fault, key)
    return [answer.reply for answer in answers]


def _open_channel(context: SparkContext) -> Channel:
    local = resources.is_local_master(context.master)
    host = "127.0.0.1" if local else setting(context, "spark.driver.host")
    bind = host if local else setting(context, "spark.driver.bindAddress", host)
    encrypted = any(setting(context, name).lower() == "true" for name in _ENCRYPTION_SETTINGS)
    port = setting(context, "spark.ssmil.port", "0")
    if not port.isdecimal() or int(port) > 65535:
        raise InputError(f"spark.ssmil.port must be a number up to 65535, not {port!r}")
    return Channel(bind, host, int(port), encrypted)
