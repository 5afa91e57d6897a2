"""`ssmil predict`."""

import argparse
import logging
from dataclasses import replace
from functools import partial
from typing import Any

from ssmil_spark.cli.console import Console, with_flags
from ssmil_spark.cli.files import checked_table_output
from ssmil_spark.cli.input_flags import add_input_flags, add_window_flags, read_input
from ssmil_spark.cli.model_flags import add_saved_model_flags, load_model
from ssmil_spark.cli.review_flags import add_list_flags, read_term_lists
from ssmil_spark.core.pooling import shifted
from ssmil_spark.engine.interface import Engine
from ssmil_spark.errors import InputError
from ssmil_spark.model.expectation import odds_shift, on_scored_users
from ssmil_spark.model.prediction import predict
from ssmil_spark.model.ranking import RANKING
from ssmil_spark.model.trained import TrainedModel
from ssmil_spark.selection import thresholds
from ssmil_spark.text.phones import mask, mask_keyword
from ssmil_spark.users.scoring import Lists

log = logging.getLogger(__name__)

_SHOWN_CHARACTERS = 110
_SHOWN_KEYWORDS = 4


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_saved_model_flags(parser)
    add_input_flags(parser, labels=False)
    add_window_flags(parser)
    parser.add_argument("--output", required=True, help="a .csv, .xlsx or .parquet to write")
    parser.add_argument("--overwrite", action="store_true", help="replace an earlier result")
    add_list_flags(parser)
    parser.add_argument(
        "--prevalence", type=float, metavar="P", help="the share of these users that is positive"
    )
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
    shift = 0.0 if args.prevalence is None else odds_shift(model, args.prevalence)
    model = replace(model, threshold=_threshold(model, args))
    lists, posts = Lists(*read_term_lists(engine, args, model)), read_input(engine, args)
    found = predict(
        posts, model.with_odds_shifted(shift), lists, top=args.top, shown=max(args.show, 0)
    )
    found.users.write(output, RANKING)

    counts, threshold = dict(found.counts), found.threshold
    console.say(f"Scored {counts['messages']:,} messages of {counts['users']:,} users.")
    summary = counts | console.say_left_out(posts.ledger) | {"threshold": threshold}
    console.say(
        f"Flagged {counts['flagged']:,} users at a probability of {threshold:#.2g} or more."
    )
    # The held-out scores are on the model's own scale.
    tested = replace(model, threshold=shifted(threshold, -shift))
    expected = on_scored_users(tested, found.profiles, counts["flagged"], args.prevalence)
    console.warn(*expected.warnings)
    console.say(with_flags(str(expected)))
    summary["why_unknown"] = with_flags(expected.reason) or None
    summary["expected"] = expected.point and expected.point.summary() | {"threshold": threshold}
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
    return summary | {"output": args.output, "warnings": console.warnings}


def _threshold(model: TrainedModel, args: argparse.Namespace) -> float:
    if args.top is not None and args.top < 1:
        raise InputError(f"--top must be at least 1, not {args.top}")
    for flag, wanted, find in (
        (
            "--min-precision",
            args.min_precision,
            partial(thresholds.threshold_for_precision, prevalence=args.prevalence),
        ),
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
        if model.checks.picked:
            log.warning("%s holds only among users like the labelled ones", flag)
        return find(model.held_out, wanted)
    return model.threshold
