"""Choosing and starting the engine. PySpark is imported only if it is the one."""

import argparse
import os
from collections.abc import Iterator
from contextlib import contextmanager

from ssmil_spark.cli.files import input_paths
from ssmil_spark.cli.interrupts import interruptible
from ssmil_spark.engine.embedded import Embedded
from ssmil_spark.engine.interface import Engine
from ssmil_spark.engine.resources import parse_size
from ssmil_spark.errors import InputError
from ssmil_spark.io.locations import is_local
from ssmil_spark.io.zones import Zone

EMBEDDED, SPARK = ENGINES = ("embedded", "spark")


def add_engine_flags(parser: argparse.ArgumentParser) -> None:
    flags = parser.add_argument_group("engine")
    flags.add_argument(
        "--engine",
        choices=ENGINES,
        help="embedded needs no Java; the default, but under spark-submit or for a remote path",
    )
    flags.add_argument(
        "--memory", metavar="SIZE", help="the most that the embedded engine uses, such as 4g"
    )
    flags.add_argument(
        "--time-zone", metavar="ZONE", help="of days, and of times that name none (default UTC)"
    )


@contextmanager
def started_engine(args: argparse.Namespace) -> Iterator[Engine]:
    zone = Zone.named(args.time_zone) if args.time_zone else None
    submitted = "PYSPARK_GATEWAY_PORT" in os.environ
    if submitted and args.engine == EMBEDDED:
        raise InputError("spark-submit always runs on Spark: use `ssmil` for the embedded engine")
    paths = [*input_paths(args), getattr(args, "output", None) or "", args.summary or ""]
    needs_spark = submitted or not all(map(is_local, paths))
    if (args.engine or (SPARK if needs_spark else EMBEDDED)) == EMBEDDED:
        with interruptible():
            yield Embedded(zone, parse_size(args.memory) if args.memory else None)
        return
    if args.memory:
        raise InputError(
            "--memory is for the embedded engine: on Spark, set spark.ssmil.workerMemory"
        )

    from ssmil_spark.spark import failures, session, watchdog
    from ssmil_spark.spark.engine import SparkEngine

    with interruptible(watchdog.cancel_jobs), watchdog.executors_required(), failures.explained():
        yield SparkEngine(session.start_spark(f"ssmil {args.verb}", submitted, args.verbose), zone)
