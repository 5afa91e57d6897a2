"""`ssmil cases`."""

import argparse
import logging
from typing import Any

from ssmil_spark.cli.console import Console
from ssmil_spark.cli.files import checked_table_output
from ssmil_spark.cli.input_flags import add_input_flags, add_key_flag, read_input
from ssmil_spark.cli.review_flags import (
    add_review_flags,
    read_term_lists,
    read_verdicts,
    say_verdicts,
)
from ssmil_spark.engine.interface import Engine
from ssmil_spark.io.results import write_tables
from ssmil_spark.review.cases import CONFIRMED, NOT_IN_INPUT, case_list

log = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_input_flags(parser, labels=False)
    add_review_flags(parser, verdicts_required=True)
    add_key_flag(parser)
    parser.add_argument("--output", required=True, help="a .csv, .xlsx or .parquet to write")
    parser.add_argument("--overwrite", action="store_true", help="replace an earlier list")


def run(args: argparse.Namespace, engine: Engine, console: Console) -> dict[str, Any]:
    output, terms = checked_table_output(engine, args), read_term_lists(engine, args)
    verdicts, posts = read_verdicts(engine, args), read_input(engine, args)
    cases = case_list(posts, verdicts, terms)
    with output.staged() as path:
        write_tables(path, [cases], cases.schema, engine.zone)

    summary = console.say_left_out(posts.ledger) | say_verdicts(verdicts, console)
    confirmed = cases["status"].to_pylist().count(CONFIRMED)
    absent = cases["evidence"].to_pylist().count(NOT_IN_INPUT)
    if absent:
        log.warning("users with no post in --input, listed without text: %d", absent)
    disputed = f" and {len(cases) - confirmed:,} disputed" * (len(cases) > confirmed)
    console.say(f"Listed {confirmed:,} confirmed{disputed} users, with real ids and unmasked text.")
    console.say(f"The case list is in {args.output}")
    return summary | {"cases": confirmed, "not_in_input": absent, "output": args.output}
