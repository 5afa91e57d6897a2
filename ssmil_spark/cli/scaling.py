"""`ssmil scaling`."""

import argparse
from dataclasses import fields
from functools import partial
from typing import Any

import pandas as pd

from ssmil_spark.cli.console import Console
from ssmil_spark.cli.files import checked_output
from ssmil_spark.engine.embedded import Embedded
from ssmil_spark.engine.interface import Engine
from ssmil_spark.errors import InputError
from ssmil_spark.evaluation.comparison import require_extra
from ssmil_spark.experiments.scaling import (
    FitFolder,
    Point,
    fit_as_the_command_does,
    measure_scaling,
)
from ssmil_spark.selection.settings import SOLVERS

_TABLE, _FIGURE = "scaling.csv", "scaling.png"
_DIMENSIONS = [field.name for field in fields(Point)]
_DEFAULT_SWEEP = {
    "users": [10_000, 1000, 100_000],
    "keywords": [1000, 30_000, 1_000_000],
    "messages_per_user": [10, 1, 100],
}
_MEASURES = {"seconds": "seconds", "passes": "passes", "peak_worker_mb": "a worker's peak MB"}
_PRINTED = ["method", *_DIMENSIONS, "seconds", "passes", "executor_ms_per_pass", "peak_worker_mb"]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--output", required=True, metavar="DIR", help=f"for {_TABLE} and {_FIGURE}"
    )
    parser.add_argument("--overwrite", action="store_true", help="replace an earlier output")
    sizes = parser.add_argument_group(
        "sizes",
        "Each flag with several values is varied in turn, while the others stay at their first. "
        "The first values are 10,000 users, 1,000 keywords, 10 messages and all slots unless "
        "given. With none of these flags, all four are varied.",
    )
    for dimension in _DIMENSIONS:
        sizes.add_argument(f"--{dimension.replace('_', '-')}", type=int, nargs="+", metavar="N")
    data = parser.add_argument_group("generated data")
    data.add_argument("--keywords-per-message", type=int, default=6, help="the mean (default 6)")
    data.add_argument("--heavy-tail", action="store_true", help="a few very busy users")
    data.add_argument("--labelled-share", type=float, default=1.0, help="default 1")
    data.add_argument("--seed", type=int, default=0)
    fits = parser.add_argument_group("fits")
    fits.add_argument("--solvers", nargs="+", choices=SOLVERS, default=SOLVERS, help="default both")
    fits.add_argument(
        "--l1-per-user",
        type=float,
        default=1e-3,
        help="λ over the number of labelled users, so that every size poses a like problem "
        "(default 0.001)",
    )
    fits.add_argument("--max-iter", type=int, help="stop each fit after this many iterations")
    fits.add_argument("--repeats", type=int, default=1, help="report the median of this many fits")


def run(args: argparse.Namespace, engine: Engine, console: Console) -> dict[str, Any]:
    require_extra("matplotlib")
    from ssmil_spark.experiments.plots import draw_sweep

    base, values = _sizes(args, engine.slots)
    methods = {
        solver.replace("ssm", "SSM"): {"solver": solver, "max_iter": args.max_iter}
        for solver in args.solvers
    }
    names = ("keywords_per_message", "heavy_tail", "labelled_share", "seed")
    shape = {name: getattr(args, name) for name in names}
    with checked_output(engine, args, _TABLE).staged() as staged:
        sweep = base, values, methods, staged / "data", args.l1_per_user, args.repeats
        rows = measure_scaling(engine, _fits_on(engine), *sweep, **shape)
        table = pd.DataFrame(rows)
        (staged / _TABLE).write_bytes(table.to_csv(index=False).encode())
        (staged / _FIGURE).write_bytes(draw_sweep(rows, _MEASURES))
    for line in table[_PRINTED].to_string(index=False, float_format="%.1f").splitlines():
        console.say(line)
    console.say(f"The table, with the time of each phase, and the figure are in {args.output}")
    return {"rows": rows, "output": args.output}


def _fits_on(engine: Engine) -> FitFolder:
    if isinstance(engine, Embedded):
        return partial(fit_as_the_command_does, engine)
    from ssmil_spark.experiments.spark_scaling import FrameFits

    return FrameFits(engine)  # type: ignore[arg-type]


def _sizes(args: argparse.Namespace, slots: int) -> tuple[Point, dict[str, list[int]]]:
    defaults = _DEFAULT_SWEEP | {"workers": [slots, max(1, slots // 4), max(1, slots // 2)]}
    given = {name: values for name in _DIMENSIONS if (values := getattr(args, name))}
    for name, values in (given | {"repeats": [args.repeats]}).items():
        if min(values) < 1:
            raise InputError(f"--{name.replace('_', '-')} must be at least 1, not {min(values)}")
    if max(given.get("workers", [1])) > slots:
        raise InputError(f"--workers is {max(given['workers'])}, but there are {slots} task slots")
    base = Point(**{name: values[0] for name, values in (defaults | given).items()})
    distinct = {name: sorted(set(values)) for name, values in (given or defaults).items()}
    varied = {name: values for name, values in distinct.items() if len(values) > 1}
    return base, varied or {"users": [base.users]}
