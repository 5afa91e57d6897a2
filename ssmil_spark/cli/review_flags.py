"""The flags that `report` and `cases` share: verdicts and term lists."""

import argparse

from ssmil_spark.cli.files import read_phrases
from ssmil_spark.engine.interface import Engine
from ssmil_spark.review.mentions import TermList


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


def read_term_lists(engine: Engine, args: argparse.Namespace) -> tuple[TermList, TermList]:
    """The symptom list and the watch list."""
    symptoms = read_phrases(engine, args.symptoms, "symptoms.txt")
    return TermList(symptoms), TermList(read_phrases(engine, args.watchlist, "watchlist.txt"))
