"""Time, passes and memory as one dimension of the data or of the cluster grows."""

import logging
import statistics
import time
from collections.abc import Callable, Iterable, Mapping
from contextlib import AbstractContextManager
from typing import Any

log = logging.getLogger(__name__)

Row = dict[str, Any]


def sweep[Data](
    points: Iterable[tuple[str, int]],
    data_at: Callable[[str, int], AbstractContextManager[Data]],
    fits: Mapping[str, Callable[[Data], Row]],
    repeats: int,
) -> list[Row]:
    """Time each fit at each (dimension, value). A row is the run with the median time.

    A fit returns whatever else it measured. Making the data is not timed.
    """
    rows = []
    for dimension, value in points:
        with data_at(dimension, value) as data:
            for method, fit in fits.items():
                log.info("timing %s at %s = %d", method, dimension, value)
                runs = [_timed(fit, data) for _ in range(repeats)]
                median = statistics.median_low(run["seconds"] for run in runs)
                run = next(run for run in runs if run["seconds"] == median)
                rows.append({"dimension": dimension, "value": value, "method": method, **run})
    return rows


def _timed[Data](fit: Callable[[Data], Row], data: Data) -> Row:
    started = time.perf_counter()
    measured = fit(data)
    return {"seconds": time.perf_counter() - started, **measured}
