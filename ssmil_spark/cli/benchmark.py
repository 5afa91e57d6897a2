"""`ssmil benchmark`."""

import argparse
import tempfile
import uuid
from typing import Any

from ssmil_spark.cli.console import Console
from ssmil_spark.engine.interface import Engine
from ssmil_spark.errors import InputError, SSMError
from ssmil_spark.experiments.benchmark import CASES, race
from ssmil_spark.experiments.benchmark_cases import Cases
from ssmil_spark.spark.engine import SparkEngine

# How far our objective may lie above the peer's before a timing means nothing.
_SAME_OBJECTIVE = 1e-6


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.set_defaults(engine="spark")
    parser.add_argument("--cases", nargs="+", choices=CASES, default=CASES, help="default: all")
    parser.add_argument("--repeats", type=int, default=3, help="runs of each side (default 3)")
    parser.add_argument("--scale", type=float, default=1.0, help="a factor on the data's size")
    parser.add_argument("--seed", type=int, default=0, help="the seed of the data")
    parser.add_argument(
        "--scratch",
        default=f"file:{tempfile.gettempdir()}",
        help="where the data goes meanwhile; on a cluster, a folder that executors can reach",
    )


def run(args: argparse.Namespace, engine: Engine, console: Console) -> dict[str, Any]:
    if args.repeats < 1 or args.scale <= 0:
        raise InputError("--repeats and --scale must be positive")
    if not isinstance(engine, SparkEngine):
        raise InputError("the benchmark runs beside MLlib, and so on Spark: leave out --engine")
    folder = engine.locate(args.scratch) / f"ssmil-benchmark-{uuid.uuid4().hex[:8]}"
    results = {}
    try:
        cases = Cases(engine, folder, args.scale, args.seed)
        for name in args.cases:
            results[name] = race(getattr(cases, name)(), args.repeats)
            _describe(results[name], console)
    finally:
        folder.delete()
    if worse := [n for n, r in results.items() if r.get("objective_gap", 0) > _SAME_OBJECTIVE]:
        raise SSMError(f"our objective is above the peer's in {worse[0]}, so that ratio is void")
    return results


def _describe(result: dict[str, Any], console: Console) -> None:
    ours, peer = result["ours"], result["peer"]
    console.say(f"{result['work']}: {result['speedup']:.2f}x as fast as {result['peer_name']}")
    console.say(
        f"  medians: ours {ours['median_seconds']:.3g} s, peer {peer['median_seconds']:.3g} s"
    )
    if split := ours.get("split_seconds"):
        phases = ", ".join(f"{phase} {seconds:.2f} s" for phase, seconds in split.items())
        console.say(f"  ours, in {ours['passes']} passes: {phases}")
    if "objective_gap" in result:
        console.say(f"  our objective, relative to the peer's: {result['objective_gap']:+.1e}")
