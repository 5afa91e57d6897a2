"""The flags that say what to read, shared by every verb that reads posts."""

import argparse
from dataclasses import fields
from typing import Any

from ssmil_spark.engine.interface import Engine
from ssmil_spark.engine.reading import ReadOptions, read_posts
from ssmil_spark.engine.rows import UserRows
from ssmil_spark.io.dates import DATE_ORDERS
from ssmil_spark.io.labels import LABEL_LEVELS
from ssmil_spark.io.posts import COLUMN_OPTIONS
from ssmil_spark.io.pseudonyms import KEY_VARIABLE
from ssmil_spark.io.sources import known_sources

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
    for option, name in COLUMN_OPTIONS.items():
        flags.add_argument(
            f"--{option.replace('_', '-')}",
            metavar="NAME",
            help=f"the column or dotted path to read as {name}",
        )
    flags.add_argument(
        "--date-order", choices=DATE_ORDERS, help="how to read 01/02/2024, if no other date shows"
    )
    flags.add_argument(
        "--encoding", metavar="NAME", help="of CSV and JSON files, such as cp1251 (default: found)"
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


def read_options(args: argparse.Namespace) -> ReadOptions:
    return ReadOptions(
        **{f.name: getattr(args, f.name) for f in fields(ReadOptions) if f.name in args}
    )


def read_input(
    engine: Engine,
    args: argparse.Namespace,
    *,
    dates_needed: bool = False,
    for_training: bool = False,
) -> UserRows:
    """The posts that the flags describe. A verb with no --labels ignores the label column too."""
    labels = args.labels or () if "labels" in args else None
    return read_posts(
        engine,
        args.input,
        read_options(args),
        labels=labels,
        dates_needed=dates_needed,
        for_training=for_training,
    )
