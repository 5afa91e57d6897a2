"""`ssmil predict`."""

import argparse
from dataclasses import asdict, replace
from typing import Any

from ssmil_spark.cli.console import Console
from ssmil_spark.cli.files import checked_table_output, read_list
from ssmil_spark.cli.input_flags import add_input_flags, add_window_flags, read_input
from ssmil_spark.cli.model_flags import (
    add_grammar_flag,
    add_saved_model_flags,
    load_model,
    read_grammar,
)
from ssmil_spark.engine.interface import Engine
from ssmil_spark.errors import InputError
from ssmil_spark.model.prediction import predict
from ssmil_spark.model.ranking import RANKING
from ssmil_spark.model.trained import TrainedModel
from ssmil_spark.selection import thresholds
from ssmil_spark.text.mentions import TermList
from ssmil_spark.text.phones import mask, mask_keyword

_SHOWN_CHARACTERS = 110
_SHOWN_KEYWORDS = 4


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_saved_model_flags(parser)
    add_input_flags(parser, labels=False)
    add_window_flags(parser)
    parser.add_argument("--output", required=True, help="a .csv, .xlsx or .parquet to write")
    parser.add_argument("--overwrite", action="store_true", help="replace an earlier result")
    parser.add_argument("--watchlist", metavar="FILE", help="terms to list whatever their score")
    add_grammar_flag(parser)
    parser.add_argument(
        "--show", type=int, default=0, metavar="N", help="print the N likeliest users' posts"
    )
    rule = parser.add_argument_group("whom to flag, instead of the model's threshold")
    rule = rule.add_mutually_exclusive_group()
    rule.add_argument("--min-precision", type=float, metavar="P", help="as many as reach it")
    rule.add_argument("--min-recall", type=float, metavar="R", help="as few as reach it")
    rule.add_argument("--top", type=int, metavar="N", help="the N likeliest users")


def run(args: argparse.Namespace, engine: Engine, console: Console) -> dict[str, Any]:
    output, model = checked_table_output(engine, args), load_model(engine, args)
    model = replace(model, threshold=_threshold(model, args))
    listed = read_list(engine, args.watchlist, "watchlist.txt")
    watch = TermList(listed, read_grammar(engine, args, model), whose=True)
    posts = read_input(engine, args)
    found = predict(posts, model, watch, top=args.top, shown=max(args.show, 0))
    found.users.write(output, RANKING)

    counts, threshold = dict(found.counts), found.threshold
    console.say(f"Scored {counts['messages']:,} messages of {counts['users']:,} users.")
    summary = counts | console.say_left_out(posts.ledger) | {"threshold": threshold}
    flagged = f"Flagged {counts['flagged']:,} users at a probability of {threshold:.2f} or more"
    if model.held_out is not None:
        point = thresholds.point_at(model.held_out, threshold)
        flagged, summary["expected"] = f"{flagged}: {point}", asdict(point)
    console.say(f"{flagged}.")
    if counts.get("watched"):
        console.say(f"{counts['watched']:,} users mention a serious term: see watch_terms.")
    for user in found.likeliest.to_pylist():
        if user["prediction"]:
            keywords = ", ".join(
                mask_keyword(one["keyword"]) for one in user["keywords"][:_SHOWN_KEYWORDS]
            )
            text = mask(user.get("text", "")[: 2 * _SHOWN_CHARACTERS])[:_SHOWN_CHARACTERS]
            console.say(f"  {user['probability']:.2f}  {user['user_id']}  {text}  [{keywords}]")
    console.say(f"The result is in {args.output}")
    return summary | {"output": args.output}


def _threshold(model: TrainedModel, args: argparse.Namespace) -> float:
    if args.top is not None and args.top < 1:
        raise InputError(f"--top must be at least 1, not {args.top}")
    for flag, wanted, find in (
        ("--min-precision", args.min_precision, thresholds.threshold_for_precision),
        ("--min-recall", args.min_recall, thresholds.threshold_for_recall),
    ):
        if wanted is None:
            continue
        if not 0 < wanted <= 1:
            raise InputError(f"{flag} must be above 0 and at most 1, not {wanted:g}")
        if model.held_out is None:
            raise InputError(
                f"{flag} needs cross-validated scores, and this model was trained without a "
                "search: train it without --l1 on at least 10 users of each class, or use --top"
            )
        return find(model.held_out, wanted)
    return model.threshold
