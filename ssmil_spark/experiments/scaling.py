"""The scaling experiment: whole fits, from Parquet to a model."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, replace
from functools import partial
from typing import Any

from ssmil_spark.datasets.generated import keyword_bags
from ssmil_spark.engine.interface import Engine
from ssmil_spark.engine.reading import ReadOptions, read_posts
from ssmil_spark.experiments.sweeps import Row, sweep
from ssmil_spark.io.locations import Location
from ssmil_spark.model.options import TrainingOptions
from ssmil_spark.model.summary import TrainingSummary
from ssmil_spark.model.training import train_on_posts
from ssmil_spark.users.partition import peak_memory

_WARM_UP_USERS = 200
# From a Parquet folder and the options of training to how the fit went.
FitFolder = Callable[[Location, dict[str, Any]], TrainingSummary]


@dataclass(frozen=True)
class Point:
    """A size of data, and the number of workers that fit it."""

    users: int
    keywords: int
    messages_per_user: int
    workers: int


def fit_as_the_command_does(
    engine: Engine, folder: Location, options: dict[str, Any]
) -> TrainingSummary:
    return train_on_posts(
        read_posts(engine, str(folder), ReadOptions()), TrainingOptions.of(options)
    ).summary


def measure_scaling(
    engine: Engine,
    fit: FitFolder,
    base: Point,
    values: Mapping[str, Sequence[int]],
    methods: Mapping[str, dict[str, Any]],
    scratch: Location,
    l1_per_user: float,
    repeats: int = 1,
    **shape: Any,
) -> list[Row]:
    """Vary one field of `base` at a time. `shape` goes to `keyword_bags`, and its data to the
    folder `scratch`, which is removed."""

    @contextmanager
    def data_at(dimension: str, value: int) -> Iterator[Point]:
        point = replace(base, **{dimension: value})
        sizes = {name: size for name, size in asdict(point).items() if name != "workers"}
        try:
            keyword_bags(**sizes, **shape).without("message_id").write(engine, scratch)
            yield point
        finally:
            scratch.delete()

    def fit_at(options: dict[str, Any], point: Point) -> Row:
        l1 = l1_per_user * shape.get("labelled_share", 1.0) * point.users
        return _measures(point, fit(scratch, options | {"num_workers": point.workers, "l1": l1}))

    fits = {name: partial(fit_at, options) for name, options in methods.items()}
    points = [(dimension, value) for dimension in values for value in values[dimension]]
    # Otherwise the first point would pay for imports, and for the JVM's compiling.
    sweep([("users", min(base.users, _WARM_UP_USERS))], data_at, dict([*fits.items()][:1]), 1)
    return sweep(points, data_at, fits, repeats)


def _measures(point: Point, summary: TrainingSummary) -> Row:
    phases = ("load", "executors", "channel", "driver")
    return {
        **asdict(point),
        "workers": summary.workers,
        "messages": summary.messages,
        "passes": summary.passes,
        "converged": summary.converged,
        "objective": summary.objective,
        **{f"{phase}_seconds": summary.seconds[phase] for phase in phases},
        "executor_ms_per_pass": 1000 * summary.seconds["executors"] / summary.passes,
        "peak_worker_mb": summary.peak_worker_bytes / 2**20,
        "peak_driver_mb": peak_memory() / 2**20,
        "spilled_mb": summary.spilled_bytes / 2**20,
    }
