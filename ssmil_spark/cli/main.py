"""The entry point of `ssmil VERB` and of every file in jobs/."""

import argparse
import json
import logging
import sys
from collections.abc import Sequence
from importlib import import_module

from ssmil_spark.cli import project
from ssmil_spark.cli.console import Console
from ssmil_spark.cli.engines import add_engine_flags, started_engine
from ssmil_spark.cli.files import checked_summary
from ssmil_spark.errors import InputError, SSMError
from ssmil_spark.spark.failures import root_cause

# Each verb is a module of this package with `add_arguments(parser)` and `run(args, engine,
# console)`, which returns the run's JSON summary.
_VERBS = {
    "train": "fit a model to posts and user labels",
    "predict": "score users and show the evidence",
    "evaluate": "cross-validate by user",
    "report": "write the review page",
    "cases": "list the confirmed users for the safety team",
    "cohort": "select users and the posts after their vaccination",
    "data": "convert or generate a data set",
    "reproduce": "rebuild the paper's tables and figures",
    "scaling": "measure time and memory as the data grows",
    "benchmark": "time this package beside MLlib",
}
_FAILED, _BAD_INPUT, _INTERRUPTED = 1, 2, 130


def main(argv: Sequence[str] | None = None) -> int:
    argv, console = sys.argv[1:] if argv is None else argv, Console()
    log = logging.getLogger("ssmil_spark")
    log.setLevel(logging.INFO)
    log.addHandler(console)
    try:
        args = _parse(argv)
        with started_engine(args) as engine:
            place = checked_summary(engine, args) if args.summary else None
            summary = args.run(args, engine, console)
            if place:
                place.write_bytes(f"{json.dumps(summary, indent=2)}\n".encode())
    except KeyboardInterrupt:
        console.complain("interrupted")
        return _INTERRUPTED
    except Exception as error:
        if "--verbose" in argv:
            raise
        console.complain(f"error: {_cause(error)}")
        return _BAD_INPUT if isinstance(error, InputError) else _FAILED
    finally:
        console.erase()
        log.removeHandler(console)
    return 0


def _parse(argv: Sequence[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="ssmil", description="Find who reports an adverse event, and in which post."
    )
    verbs = parser.add_subparsers(dest="verb", required=True, metavar="VERB")
    for verb, purpose in _VERBS.items():
        flags = verbs.add_parser(verb, help=purpose, description=purpose, allow_abbrev=False)
        if verb in argv[:1]:  # importing every verb would slow each start
            module = import_module(f"ssmil_spark.cli.{verb}")
            add_engine_flags(flags)
            module.add_arguments(flags)
            flags.add_argument(
                "--summary", metavar="FILE", help="also write the summary here, as JSON"
            )
            flags.add_argument("--verbose", action="store_true", help="show logs and stack traces")
            flags.set_defaults(run=module.run)
            if verb in project.VERBS:
                flags.add_argument("--project", metavar="FILE", help="flags as TOML; these win")
    return project.parse_args(parser, argv)


def _cause(error: Exception) -> str:
    if isinstance(error, SSMError | OSError):
        return str(error)
    return f"{root_cause(error)} (--verbose shows more)"
