"""How long to wait for a cluster. Left alone, Spark waits for an executor for ever."""

import math
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from py4j.protocol import Py4JError
from pyspark import SparkContext

from ssmil_spark.errors import ClusterError, InputError
from ssmil_spark.progress import advance
from ssmil_spark.spark.private import active_context, live_slots, setting

_TIMEOUT = "spark.ssmil.timeoutSeconds"
_TIMEOUTS_WITHOUT_EXECUTORS = 10
_CHECK_SECONDS = 1.0


def timeout_of(context: SparkContext) -> float:
    """The seconds for which a worker may be silent, or wait for a slot."""
    given = setting(context, _TIMEOUT, "30")
    with suppress(ValueError):
        if 2 <= float(given) < math.inf:  # workers report once a second
            return float(given)
    raise InputError(f"{_TIMEOUT} must be a number of seconds, at least 2, not {given!r}")


@contextmanager
def executors_required() -> Iterator[None]:
    """Fail if jobs wait too long with no executor at all. Spark may start inside the block."""
    done = threading.Event()
    gave_up_after: list[float] = []

    def watch() -> None:
        last_served = time.monotonic()
        while not done.wait(_CHECK_SECONDS):
            # The block itself meets a stopped Spark or a bad setting, and reports it.
            with suppress(Py4JError, OSError, AttributeError, InputError):
                context = active_context()
                if context is None or not _starved(context):
                    last_served = time.monotonic()
                    continue
                waited = time.monotonic() - last_served
                advance("waiting for the cluster to grant an executor", f"{waited:.0f} s")
                if waited > _TIMEOUTS_WITHOUT_EXECUTORS * timeout_of(context):
                    gave_up_after.append(waited)
                    context.cancelAllJobs()

    watcher = threading.Thread(target=watch, daemon=True)
    watcher.start()
    try:
        yield
    except Exception:
        if not gave_up_after:
            raise
        raise ClusterError(
            f"the cluster granted no executor for {gave_up_after[0]:.0f} s: check that it has the "
            f"cores and memory that one asks for, or raise {_TIMEOUT} to wait longer"
        ) from None
    finally:
        done.set()
        watcher.join(_CHECK_SECONDS)


def cancel_jobs() -> None:
    if (context := active_context()) is not None:
        with suppress(Exception):  # the JVM may have got the same signal
            context.cancelAllJobs()


def _starved(context: SparkContext) -> bool:
    return not live_slots(context) and bool(context.statusTracker().getActiveJobsIds())
