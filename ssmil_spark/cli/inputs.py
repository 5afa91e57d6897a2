"""The flags that say what to read, shared by every verb that reads posts."""

import argparse
from dataclasses import replace
from typing import Any

from pyspark.sql import SparkSession

from ssmil_spark.cli.console import Console
from ssmil_spark.io.dates import DATE_ORDERS
from ssmil_spark.io.labels import (
    LABEL_LEVELS,
    Labels,
    attach_labels,
    load_labels,
    spread_post_labels,
)
from ssmil_spark.io.messages import Messages, describe_counts, load_messages
from ssmil_spark.io.pseudonyms import KEY_VARIABLE
from ssmil_spark.io.sources import known_sources, source_named
from ssmil_spark.io.window import check_moment, within

_COLUMN_FLAGS = {
    "user_col": "user_id",
    "text_col": "text",
    "features_col": "features",
    "label_col": "label",
    "id_col": "message_id",
    "time_col": "created_at",
}
_PATHS: dict[str, Any] = {"action": "extend", "nargs": "+", "metavar": "PATH"}


def add_input_flags(
    parser: argparse.ArgumentParser, *, labels: bool, required: bool = True
) -> None:
    flags = parser.add_argument_group("input")
    flags.add_argument(
        "--input",
        required=required,
        help="posts: files, folders or globs of Parquet, CSV, TSV, JSON or JSON Lines",
        **_PATHS,
    )
    flags.add_argument("--source", choices=list(known_sources()), help="the kind of export")
    if labels:
        flags.add_argument(
            "--labels", help="a table of user_id and label, .xlsx too; a later one wins", **_PATHS
        )
        flags.add_argument(
            "--label-level",
            choices=LABEL_LEVELS,
            default="user",
            help="with post, labels are of single posts, and a user is positive if any post is",
        )
        add_key_flag(parser)
    for option, name in _COLUMN_FLAGS.items():
        flags.add_argument(
            f"--{option.replace('_', '-')}",
            metavar="NAME",
            help=f"the column or dotted path to read as {name}",
        )
    flags.add_argument(
        "--date-order", choices=DATE_ORDERS, help="how to read 01/02/2024, if no other date shows"
    )


def add_key_flag(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--key-file",
        metavar="FILE",
        help="the key of the review page's pseudonyms "
        f"(default ${KEY_VARIABLE}, or ~/.config/ssmil/pseudonym.key)",
    )


def add_window_flags(parser: argparse.ArgumentParser) -> None:
    flags = parser.add_argument_group("window")
    flags.add_argument("--since", metavar="DATE", help="only posts from this day or time on")
    flags.add_argument(
        "--until", metavar="DATE", help="only posts up to the end of this day, or before this time"
    )


def input_paths(args: argparse.Namespace) -> list[str]:
    """What the run reads, and no output may replace."""
    return [*args.input, *(getattr(args, "labels", None) or [])]


def read_input(
    spark: SparkSession, args: argparse.Namespace, *, dates_needed: bool = False
) -> Messages:
    """The posts that the flags describe: with their users' labels, and within the window."""
    since, until = getattr(args, "since", None), getattr(args, "until", None)
    for flag, text in (("--since", since), ("--until", until)):
        if text is not None:
            check_moment(text, flag)  # before a long read
    messages = read_posts(spark, args, dates_needed=dates_needed or bool(since or until))
    if getattr(args, "labels", None):
        messages = attach_labels(messages, read_label_files(spark, args, messages))
    return within(messages, since, until)


def read_posts(
    spark: SparkSession, args: argparse.Namespace, *, dates_needed: bool = False
) -> Messages:
    """The first step of `read_input`: --input alone."""
    labelled = hasattr(args, "labels")
    messages = load_messages(
        spark,
        args.input,
        source=args.source,
        date_order=args.date_order,
        labels=labelled,
        labels_elsewhere=labelled and bool(args.labels),
        dates_needed=dates_needed,
        **{option: getattr(args, option) for option in _COLUMN_FLAGS},
    )
    if labelled and args.label_level == "post" and "label" in messages.frame.columns:
        return replace(messages, frame=spread_post_labels(messages.frame))
    return messages


def read_label_files(spark: SparkSession, args: argparse.Namespace, messages: Messages) -> Labels:
    """The second step: --labels, whose columns may be named as the input's are."""
    source = source_named(args.source)
    return load_labels(
        spark,
        args.labels,
        level=args.label_level,
        user_col=args.user_col or source.user_id,
        label_col=args.label_col,
        id_col=args.id_col or source.message_id,
        messages=messages.frame,
        key_file=args.key_file,
    )


def report_left_out(console: Console, messages: Messages) -> dict[str, Any]:
    """Print what was left out and why; gives the same for the JSON summary."""
    if messages.left_out:
        console.say(f"Left out: {describe_counts(messages.left_out)}.")
    for note in messages.notes:
        console.say(f"Note: {note}.")
    return {"left_out": messages.left_out, "notes": messages.notes}
