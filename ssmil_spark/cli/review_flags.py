"""The flags that `report` and `cases` share: verdicts and term lists."""

import argparse

from ssmil_spark.cli.files import read_list, read_text_file
from ssmil_spark.cli.model_flags import add_grammar_flag, read_grammar
from ssmil_spark.engine.interface import Engine
from ssmil_spark.model.trained import TrainedModel
from ssmil_spark.text.lists import symptoms_of
from ssmil_spark.text.mentions import TermList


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
    add_grammar_flag(parser)


def read_term_lists(
    engine: Engine, args: argparse.Namespace, model: TrainedModel | None = None
) -> tuple[TermList, TermList]:
    """The symptom list and the watch list."""
    grammar = read_grammar(engine, args, model)
    of_model = model.symptoms if model else None
    own = read_text_file(engine, args.symptoms) if args.symptoms else of_model
    return (
        TermList(symptoms_of(own), grammar),
        TermList(read_list(engine, args.watchlist, "watchlist.txt"), grammar, whose=True),
    )
