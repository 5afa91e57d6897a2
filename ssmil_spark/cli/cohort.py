"""`ssmil cohort`: select users by a query, and their posts after a vaccination."""

import argparse
from dataclasses import replace
from typing import Any

from pyspark.sql import DataFrame, SparkSession

from ssmil_spark.cli.console import Console
from ssmil_spark.cli.inputs import add_input_flags, input_paths, read_input, report_left_out
from ssmil_spark.cli.session import start_spark
from ssmil_spark.errors import InputError
from ssmil_spark.io.results import check_table_output, write_table
from ssmil_spark.io.storage import read_bytes
from ssmil_spark.io.vaccinations import read_vaccinations
from ssmil_spark.ml import cohort
from ssmil_spark.ml.model import SSMModel
from ssmil_spark.presets import read_preset
from ssmil_spark.text.keywords import parse_keywords


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_input_flags(parser, labels=True)
    parser.add_argument("--output", required=True, help="the posts kept: .parquet, .csv or .xlsx")
    parser.add_argument("--overwrite", action="store_true", help="replace an earlier output")
    who = parser.add_argument_group("which users").add_mutually_exclusive_group()
    who.add_argument("--query", metavar="FILE", help="keywords, one a line (default: on flu shots)")
    who.add_argument("--all-users", action="store_true", help="apply no query")
    when = parser.add_argument_group("when they were vaccinated").add_mutually_exclusive_group()
    when.add_argument("--phrases", metavar="FILE", help='such as "got my flu shot" (the default)')
    when.add_argument("--model", help="a model trained on single 'I was vaccinated' posts")
    when.add_argument("--dates", metavar="TABLE", help="a table of user_id and vaccinated_at")
    parser.add_argument("--days", type=int, default=60, help="the window's length (default: 60)")
    parser.add_argument(
        "--dated-only", action="store_true", help="leave out users with no known vaccination"
    )


def run(args: argparse.Namespace, console: Console) -> dict[str, Any]:
    if args.days < 0:
        raise InputError(f"--days is {args.days}: give 0 or more")
    spark = start_spark(args)
    inputs = [*input_paths(args), *filter(None, [args.query, args.phrases, args.model, args.dates])]
    check_table_output(spark, args.output, overwrite=args.overwrite, inputs=inputs)
    query = None if args.all_users else _keywords(spark, args.query, "flu_query.txt")
    messages = read_input(spark, args, dates_needed=True)
    posts, notes = messages.frame, list(messages.notes)
    _check_columns(posts, args, notes)

    if args.dates:
        doses, skipped = read_vaccinations(
            spark, args.dates, user_col=args.user_col, date_order=args.date_order
        )
        find_doses = cohort.doses_from_table(doses, posts)
        notes += skipped
    elif args.model:
        find_doses = cohort.doses_by_model(SSMModel.load(args.model))
    else:
        find_doses = cohort.doses_by_phrase(_keywords(spark, args.phrases, "flu_vaccinated.txt"))
    found = cohort.select_cohort(
        posts, query, find_doses, days=args.days, dated_only=args.dated_only
    )
    order = [name for name in ("user_id", "created_at", "message_id") if name in posts.columns]
    write_table(found.frame, args.output, overwrite=args.overwrite, inputs=inputs, order_by=order)

    console.say(
        f"Kept {found.posts:,} posts of {found.users:,} users: {found.dated_users:,} with a "
        f"vaccination date and {found.users - found.dated_users:,} without."
    )
    account = replace(
        messages, left_out=messages.left_out | found.left_out, notes=notes + found.notes
    )
    summary = report_left_out(console, account)
    console.say(f"Wrote {args.output}")
    counts = {"users": found.users, "dated_users": found.dated_users, "messages": found.posts}
    return {**counts, "days": args.days, **summary, "output": args.output}


def _keywords(spark: SparkSession, path: str | None, preset: str) -> list[str]:
    if path is None:
        return list(parse_keywords(read_preset(preset)))
    try:
        return list(parse_keywords(read_bytes(spark, path).decode("utf-8-sig")))
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text: save it as UTF-8") from None


def _check_columns(posts: DataFrame, args: argparse.Namespace, notes: list[str]) -> None:
    if "text" not in posts.columns and not (args.all_users and (args.dates or args.model)):
        raise InputError("a query or phrase list needs the posts' text: name it with --text-col")
    if "created_at" in posts.columns:
        return
    if args.dates or args.model or args.phrases or args.dated_only:
        raise InputError("a window needs the posts' dates: name their column with --time-col")
    notes.append("the posts have no dates, so no window was applied: name them with --time-col")
