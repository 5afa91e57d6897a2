"""The flags that `report` and `cases` share: verdicts and term lists."""

import argparse

from pyspark.sql import SparkSession

from ssmil_spark.cli.model_flags import read_text_file
from ssmil_spark.io.labels import Labels
from ssmil_spark.presets import read_preset
from ssmil_spark.report.terms import TermLists
from ssmil_spark.report.verdicts import load_verdicts
from ssmil_spark.text.keywords import parse_keywords


def add_review_flags(parser: argparse.ArgumentParser, *, verdicts_required: bool) -> None:
    flags = parser.add_argument_group("review")
    flags.add_argument(
        "--reviewed",
        required=verdicts_required,
        action="extend",
        nargs="+",
        metavar="FILE",
        help="verdicts, as the page downloads them; a later file wins",
    )
    flags.add_argument("--symptoms", metavar="FILE", help="symptom keywords, in groups")
    flags.add_argument("--watchlist", metavar="FILE", help="terms to list whatever their score")


def read_term_lists(spark: SparkSession, args: argparse.Namespace) -> TermLists:
    def phrases(path: str | None, preset: str) -> dict[str, str]:
        return parse_keywords(read_text_file(spark, path) if path else read_preset(preset))

    return TermLists(
        phrases(args.symptoms, "symptoms.txt"), phrases(args.watchlist, "watchlist.txt")
    )


def read_verdicts(spark: SparkSession, args: argparse.Namespace) -> Labels:
    return load_verdicts(spark, args.reviewed, user_col=args.user_col, key_file=args.key_file)
