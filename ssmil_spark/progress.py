"""Progress, as log records. The commands draw them as bars, and a notebook may ignore them."""

import logging
from dataclasses import dataclass

log = logging.getLogger("ssmil_spark")


@dataclass(frozen=True)
class Progress:
    task: str  # empty for the task that was last named
    detail: str
    done: float = 0
    total: float | None = None  # with it, the time that is left can be told


def advance(task: str, detail: str = "", done: float = 0, total: float | None = None) -> None:
    step = Progress(task, detail, done, total)
    log.info("%s", ": ".join(filter(None, [task, detail])), extra={"progress": step})
