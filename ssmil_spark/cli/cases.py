"""`ssmil cases`."""

import argparse
import logging
from typing import Any

from pyspark.sql import functions as F

from ssmil_spark.cli.console import Console
from ssmil_spark.cli.inputs import (
    add_input_flags,
    add_key_flag,
    input_paths,
    read_input,
    report_left_out,
)
from ssmil_spark.cli.review_flags import add_review_flags, read_term_lists, read_verdicts
from ssmil_spark.cli.session import start_spark
from ssmil_spark.io.checks import no_match_error
from ssmil_spark.io.results import check_table_output, write_table
from ssmil_spark.report.cases import NOT_IN_INPUT, case_list

log = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_input_flags(parser, labels=False)
    add_review_flags(parser, verdicts_required=True)
    add_key_flag(parser)
    parser.add_argument("--output", required=True, help="a .csv, .xlsx or .parquet to write")
    parser.add_argument("--overwrite", action="store_true", help="replace an earlier list")


def run(args: argparse.Namespace, console: Console) -> dict[str, Any]:
    spark, inputs = start_spark(args), [*input_paths(args), *args.reviewed]
    check_table_output(spark, args.output, overwrite=args.overwrite, inputs=inputs)
    terms, verdicts = read_term_lists(spark, args), read_verdicts(spark, args).frame
    messages = read_input(spark, args)
    cases = case_list(messages.frame, verdicts, terms).persist()
    try:
        counts = cases.agg(F.count("*"), F.count_if(F.col("evidence") == NOT_IN_INPUT))
        confirmed, absent = counts.collect()[0]
        if absent and absent == confirmed:
            raise no_match_error("the confirmed verdicts", "user", cases, messages.frame)
        order = [name for name in ("created_at", "user_id") if name in cases.columns]
        write_table(cases, args.output, overwrite=args.overwrite, inputs=inputs, order_by=order)
    finally:
        cases.unpersist()

    summary = report_left_out(console, messages)
    if absent:
        log.warning("confirmed users with no post in --input, listed without text: %d", absent)
    console.say(f"Listed {confirmed:,} confirmed users, with real ids and unmasked text.")
    console.say(f"The case list is in {args.output}")
    return summary | {"cases": confirmed, "not_in_input": absent, "output": args.output}
