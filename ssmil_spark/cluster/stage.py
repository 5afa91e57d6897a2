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
from typing import Any, TypeVar

import numpy as np
from pyspark import SparkContext
from pyspark.sql import DataFrame

from ssmil_spark.cluster import resources
from ssmil_spark.cluster.channel import Channel
from ssmil_spark.cluster.failures import INPUT_CHANGED, explained
from ssmil_spark.cluster.launch import Launch, WorkerLost
from ssmil_spark.cluster.overlap import any_user_is_split
from ssmil_spark.cluster.partition import Loading
from ssmil_spark.cluster.placement import Placement
from ssmil_spark.cluster.rows import UserFault
from ssmil_spark.cluster.shipping import context_of, ship_package
from ssmil_spark.cluster.watchdog import executors_required, timeout_of
from ssmil_spark.errors import ClusterError, InputError
from ssmil_spark.solver.workers import Message

log = logging.getLogger(__name__)
_T = TypeVar("_T")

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
    rows: DataFrame, workers: int | None, **loading: Any
) -> Iterator["SparkWorkers"]:
    """Load `rows`, which has the columns of `cluster.rows`, into tasks that stay alive."""
    context = context_of(rows.sparkSession)
    ship_package(rows.sparkSession)
    with _one_fit_at_a_time, executors_required(), closing(_open_channel(context)) as channel:
        budget = resources.memory_budget(context)
        stage = SparkWorkers(rows, workers, channel, Loading(budget, **loading))
        try:
            stage.start()
            yield stage
        except BaseException as error:
            stage.end(gently=isinstance(error, InputError))
            raise
        stage.end(gently=True)


class SparkWorkers:
    def __init__(
        self, rows: DataFrame, workers: int | None, channel: Channel, loading: Loading
    ) -> None:
        self._context = rows.sparkSession.sparkContext
        self._channel, self._loading = channel, loading
        self._timeout = timeout_of(self._context)
        self._launch: Launch | None = None
        self._prepared: dict[str, Message] = {}
        self._checksum: tuple[int, int] | None = None
        self.loaded: list[Message] = []
        self.relaunches = 0
        self.seconds: defaultdict[str, float] = defaultdict(float)

        log.info("counting messages")
        with self._timed("load"), explained():
            most = workers or resources.possible_slots(self._context)
            self._placement = Placement(rows, most)
        self._wanted = workers or self._placement.worthwhile_workers
        self.size = min(self._wanted, resources.possible_slots(self._context))
        if workers and self.size < workers:
            log.warning("%d workers were asked for, but there are %d slots", workers, self.size)

    def start(self) -> None:
        self._recovering(lambda: None)

    def ask(self, method: str, **arguments: Any) -> list[Message]:
        return self._recovering(lambda: self._ask({"method": method, **arguments}))

    def prepare(self, method: str, **arguments: Any) -> list[Message]:
        replies = self.ask(method, **arguments)
        self._prepared[method] = {"method": method, **arguments}
        return replies

    def finish_with_terms(self, width: int) -> list[str]:
        """End the stage, and give the name of each learned term. Names come as the stage's
        output, so that no text crosses the channel."""

        def spell() -> list[str]:
            owners = np.zeros(width, dtype=np.int32)
            for worker, reply in enumerate(self._ask({"method": "known_terms"})):
                owners[reply["columns"]] = worker
            self._ask({"method": "spell", "owners": owners})
            assert self._launch is not None
            names = {c: t for row in self._launch.finish() for c, t in zip(*row, strict=True)}
            return [names[column] for column in range(width)]

        return self._recovering(spell)

    def end(self, gently: bool) -> None:
        launch, self._launch = self._launch, None
        if launch is not None:
            launch.end(gently)

    def _recovering(self, work: Callable[[], _T]) -> _T:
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
        log.info("loading messages onto %s", _counted(self.size))
        with self._timed("load"):
            launch = self._load()
            users = sum(reply["users"] for reply in self.loaded)
            if self._placement.stays_on(self.size) and any_user_is_split(launch.ask, users):
                self._placement.may_stay = False
                self.end(gently=True)
                self._load()
        checksum = (
            sum(reply["checksum"] for reply in self.loaded) % 2**63,
            sum(reply["rows"] for reply in self.loaded),
        )
        if self._checksum not in (None, checksum):
            raise InputError(INPUT_CHANGED)
        self._checksum = checksum
        for request in self._prepared.values():
            self._ask(request)

    def _load(self) -> Launch:
        rows = self._placement.spread_over(self.size)
        self._launch = Launch(
            rows, self.size, self._channel, self._loading, self._timeout, not self.relaunches
        )
        self.loaded = _without_faults(self._launch.ask({"method": "load"}))
        return self._launch

    def _ask(self, request: Message) -> list[Message]:
        assert self._launch is not None
        with self._timed("channel"):
            replies = self._launch.ask(request)
        slowest = max(reply["seconds"] for reply in replies)
        self.seconds["channel"] -= slowest
        self.seconds["load" if request["method"] in _LOADING else "executors"] += slowest
        return _without_faults(replies)

    @contextmanager
    def _timed(self, phase: str) -> Iterator[None]:
        started = time.perf_counter()
        try:
            yield
        finally:
            self.seconds[phase] += time.perf_counter() - started


_LOADING = ("term_entries", "term_users", "build", "known_terms", "spell")


def _counted(workers: int) -> str:
    return "1 worker" if workers == 1 else f"{workers} workers"


def _without_faults(replies: list[Message]) -> list[Message]:
    for reply in replies:
        del reply["seconds"]
        if "user_key" in reply:
            raise UserFault(reply["fault"], reply["user_key"])
        if "fault" in reply:
            raise InputError(reply["fault"])
    return replies


def _open_channel(context: SparkContext) -> Channel:
    conf = context._conf
    local = context._jsc.sc().isLocal()
    host = "127.0.0.1" if local else conf.get("spark.driver.host", "")
    bind = host if local else conf.get("spark.driver.bindAddress", host)
    encrypted = any(conf.get(name, "").lower() == "true" for name in _ENCRYPTION_SETTINGS)
    port = conf.get("spark.ssmil.port", "0")
    if not port.isdecimal() or int(port) > 65535:
        raise InputError(f"spark.ssmil.port must be a number up to 65535, not {port!r}")
    return Channel(bind, host, int(port), encrypted)
