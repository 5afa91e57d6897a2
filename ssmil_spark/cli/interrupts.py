"""Ctrl-C and SIGTERM: stop any jobs, then unwind, so that every clean-up runs."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NoReturn

_CANCEL_SECONDS = 2.0


@contextmanager
def interruptible(cancel_jobs: Callable[[], None] = lambda: None) -> Iterator[None]:
    """After either signal the block raises KeyboardInterrupt, even if a clean-up fails too:
    under spark-submit, the JVM that it needs gets the same signal."""
    interrupted = threading.Event()

    def interrupt(*_: object) -> NoReturn:
        interrupted.set()
        # This thread's connection to the JVM may be in the middle of a call.
        cancelling = threading.Thread(target=cancel_jobs, daemon=True)
        cancelling.start()
        cancelling.join(_CANCEL_SECONDS)
        raise KeyboardInterrupt

    before = {kind: signal.signal(kind, interrupt) for kind in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield
    except Exception:
        if interrupted.is_set():
            raise KeyboardInterrupt from None
        raise
    finally:
        for kind, handler in before.items():
            signal.signal(kind, handler)
