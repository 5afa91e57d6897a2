"""The flags that `report`, `cases` and `predict` share: verdicts and term lists."""

import argparse
from dataclasses import asdict
from typing import Any

from ssmil_spark.cli.console import Console
from ssmil_spark.cli.files import read_list, read_text_file
from ssmil_spark.cli.model_flags import add_grammar_flag, read_grammar
from ssmil_spark.engine.interface import Engine
from ssmil_spark.io.audits import LEAST_VERDICTS, audits_in, left_out_of_audits
from ssmil_spark.io.decisions import VerdictLog
from ssmil_spark.io.labels import LabelColumns, read_verdict_log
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
        help="verdicts, as the page downloads them, in any order",
    )
    add_list_flags(parser)


def add_list_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--symptoms", metavar="FILE", help="symptom keywords, in groups")
    parser.add_argument("--watchlist", metavar="FILE", help="terms to list whatever their score")
    add_grammar_flag(parser)


def read_verdicts(engine: Engine, args: argparse.Namespace) -> VerdictLog:
    if not args.reviewed:
        return VerdictLog()
    user = [args.user_col] if args.user_col else []
    columns = LabelColumns(
        user, encoding=args.encoding, zone=engine.zone, date_order=args.date_order
    )
    return read_verdict_log(engine.locate, args.reviewed, columns, args.key_file)


def say_verdicts(log: VerdictLog, console: Console) -> dict[str, Any]:
    """How far reviewers agree, and the latest audit. Gives the same for the JSON summary."""
    if agreement := log.agreement:
        console.say(f"Where two judged the same posts, {agreement}.")
    if noted := len(log.only_noted):
        console.say(
            f"Users with a note and no verdict, whom a report lists under Notes: {noted:,}."
        )
    audits = audits_in(log)
    if unused := left_out_of_audits(log, audits):
        console.warn(
            f"verdicts of an Audit tab that are in no estimate: {unused:,}; "
            f"mark at least {LEAST_VERDICTS} users there, from the top and skipping nobody"
        )
    if audit := audits[-1] if audits else None:
        estimate, (low, high) = audit.estimate, audit.estimate.missed_interval
        console.say(
            f"The latest audit, {estimate.verdicts:,} verdicts for the {audit.users:,} users who "
            f"waited on its page: {estimate}; about {estimate.missed:,.0f} positive users "
            f"({low:,.0f} to {high:,.0f}) were not flagged."
        )
    return {
        "disputed": len(log.disputed),
        "only_noted": noted,
        "agreement": agreement and asdict(agreement),
        "audit": audit and audit.summary(),
    }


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
