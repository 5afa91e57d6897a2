"""One run of the resident stage, watched from the driver."""

import time
from functools import partial
from typing import Any, NoReturn

import pyarrow as pa
from pyspark import InheritableThread
from pyspark.sql import DataFrame

from ssmil_spark.errors import ClusterError
from ssmil_spark.solver.workers import Request
from ssmil_spark.spark import failures, private
from ssmil_spark.spark.channel import Channel, Roster
from ssmil_spark.spark.mapping import map_tables
from ssmil_spark.spark.wire import Answer
from ssmil_spark.spark.worker import Worker
from ssmil_spark.users.learned_terms import TERM_NAMES
from ssmil_spark.users.partition import Partition

_CHECK_SECONDS = 0.1
_GRACE_SECONDS = 2.0
# Spark measures its Arrow batch after every row, which nearly doubles the time to load short
# rows, unless the limit has this value. As a local property it yields to the session's own
# setting. Rows so long that 10,000 of them overflow a batch fail, and a relaunch measures again.
_UNMEASURED_BATCHES = "spark.sql.execution.arrow.maxBytesPerBatch", str(2**31 - 1)


class WorkerLost(Exception):
    """The launch cannot go on, but another might."""

    def __init__(self, reason: str, slots: int | None = None) -> None:
        super().__init__(reason)
        self.slots = slots  # how many tasks ran at once, if that was the trouble


class Launch:
    def __init__(
        self,
        rows: DataFrame,
        workers: int,
        channel: Channel,
        worker: Worker,
        timeout: float,
        short_rows: bool,
    ) -> None:
        self._context, self._timeout = rows.sparkSession.sparkContext, timeout
        channel.roster = self._roster = Roster(workers)
        self._stage = map_tables(rows, partial(worker.serve, self._roster.name), TERM_NAMES)
        self._short_rows = short_rows
        self._output = TERM_NAMES.empty_table()
        self._error: Exception | None = None
        self._job = InheritableThread(target=self._run, daemon=True)
        self._job.start()

    def ask(self, request: Request[Partition, Any]) -> list[Answer]:
        self._roster.post(request)
        while (replies := self._roster.replies(_CHECK_SECONDS)) is None:
            self._check()
        return replies

    def finish(self) -> pa.Table:
        """Let the tasks end, and give their output."""
        self._roster.stop()
        self._job.join(self._timeout)
        if self._job.is_alive() or self._error or self._roster.duplicate is not None:
            raise WorkerLost("a worker was lost as it finished")
        return self._output

    def end(self, gently: bool) -> None:
        """Stop the stage, whatever its state. Tasks that end by themselves can be reused."""
        self._roster.stop()
        self._job.join(_GRACE_SECONDS if gently else 0)
        deadline = time.monotonic() + self._timeout
        # A cancellation misses the jobs that adaptive execution has yet to submit.
        while self._job.is_alive() and time.monotonic() < deadline:
            self._context.cancelJobGroup(self._roster.name)
            self._job.join(2 * _CHECK_SECONDS)

    def _run(self) -> None:
        try:
            self._context.setJobGroup(self._roster.name, "ssmil fit", interruptOnCancel=True)
            if self._short_rows:
                self._context.setLocalProperty(*_UNMEASURED_BATCHES)
            self._output = pa.Table.from_pylist(
                [row.asDict() for row in self._stage.collect()], TERM_NAMES
            )
        except Exception as error:
            self._error = error

    def _check(self) -> None:
        roster, now = self._roster, time.monotonic()
        seen = dict(roster.last_seen)
        if not self._job.is_alive():
            self._raise_for_job(anyone_joined=bool(seen))
        if not seen:  # Spark is still reading and shuffling, and mends its own losses
            return
        if private.live_slots(self._context) < len(seen):
            raise WorkerLost("an executor was lost")
        if roster.duplicate is not None:
            failure = private.task_failure(self._context, roster.name, roster.size)
            cause = _unless_known(failure or "Spark started it twice")
            raise WorkerLost(f"worker {roster.duplicate} was lost ({cause})")
        if silent := [worker for worker, last in seen.items() if now - last > self._timeout]:
            raise WorkerLost(f"worker {silent[0]} was silent for {self._timeout:g} s")
        if len(seen) < roster.size and now - roster.last_join > self._timeout:
            raise WorkerLost(f"only {len(seen)} of {roster.size} workers started", len(seen))

    def _raise_for_job(self, anyone_joined: bool) -> NoReturn:
        if self._error is None:
            raise WorkerLost("the stage ended early")
        cause = _unless_known(self._error)
        if not anyone_joined:
            raise ClusterError(f"Spark could not load the input: {cause}") from self._error
        raise WorkerLost(f"a worker was lost ({cause})")


def _unless_known(failure: Exception | str) -> str:
    """The cause in a line. One that no second launch can mend is raised instead."""
    if known := failures.known_failure(failure):
        raise known from None
    return failures.root_cause(failure)
