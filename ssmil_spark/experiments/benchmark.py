"""Timing this package and a peer in turn, on seeded data, in one warm Spark application."""

import logging
import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

log = logging.getLogger(__name__)

CASES = ("fit", "wide", "dense", "search", "text", "scoring", "one_pass", "workers")


@dataclass(frozen=True)
class Run:
    """What one side reports of one run."""

    objective: float | None = None
    seconds: float | None = None  # where only a part of the run is compared
    details: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Contest:
    work: str
    peer_name: str
    ours: Callable[[], Run]
    peer: Callable[[], Run]
    # Our objective on the peer's problem, where the two sides may settle on different ones.
    our_objective_for: Callable[[Run], float] | None = None
    needs_warming: bool = True  # by one untimed run of each side, for the JVM's compiler


def race(contest: Contest, repeats: int) -> dict[str, Any]:
    """Medians and their ratio. `objective_gap` is ours less the peer's, relative to the peer's."""
    runs: dict[str, list[tuple[float, Run]]] = {"ours": [], "peer": []}
    if contest.needs_warming:
        log.info("%s: warming up", contest.work)
        contest.ours(), contest.peer()
    for repeat in range(repeats):
        log.info("%s: run %d of %d", contest.work, repeat + 1, repeats)
        for side, work in (("ours", contest.ours), ("peer", contest.peer)):
            started = time.perf_counter()
            run = work()
            runs[side].append((run.seconds or time.perf_counter() - started, run))
    result: dict[str, Any] = {"work": contest.work, "peer_name": contest.peer_name}
    middle = {}
    for side, timed in runs.items():
        every = [seconds for seconds, _ in timed]
        seconds, middle[side] = timed[every.index(statistics.median_low(every))]
        result[side] = {"median_seconds": seconds, "all_seconds": every, **middle[side].details}
    result["speedup"] = result["peer"]["median_seconds"] / result["ours"]["median_seconds"]
    ours, theirs = middle["ours"].objective, middle["peer"].objective
    if contest.our_objective_for:
        ours = contest.our_objective_for(middle["peer"])
    if ours is not None and theirs is not None:
        result["objective_gap"] = (ours - theirs) / theirs
    return result
