"""`ssmil predict`."""

import argparse
from dataclasses import asdict
from typing import Any

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from ssmil_spark.cli.console import Console
from ssmil_spark.cli.inputs import (
    add_input_flags,
    add_window_flags,
    input_paths,
    read_input,
    report_left_out,
)
from ssmil_spark.cli.model_flags import add_saved_model_flags, load_model, read_text_file
from ssmil_spark.cli.session import start_spark
from ssmil_spark.errors import InputError
from ssmil_spark.io.results import check_table_output, write_table
from ssmil_spark.ml import thresholds
from ssmil_spark.ml.model import SSMModel
from ssmil_spark.text.keywords import parse_keywords

_SHOWN_CHARACTERS = 110
_SHOWN_KEYWORDS = 4


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_saved_model_flags(parser)
    add_input_flags(parser, labels=False)
    add_window_flags(parser)
    parser.add_argument("--output", required=True, help="a .csv, .xlsx or .parquet to write")
    parser.add_argument("--overwrite", action="store_true", help="replace an earlier result")
    parser.add_argument("--watchlist", metavar="FILE", help="terms to list whatever their score")
    parser.add_argument(
        "--show", type=int, default=0, metavar="N", help="print the N likeliest users' posts"
    )
    rule = parser.add_argument_group("whom to flag, instead of the model's threshold")
    rule = rule.add_mutually_exclusive_group()
    rule.add_argument("--min-precision", type=float, metavar="P", help="as many as reach it")
    rule.add_argument("--min-recall", type=float, metavar="R", help="as few as reach it")
    rule.add_argument("--top", type=int, metavar="N", help="the N likeliest users")


def run(args: argparse.Namespace, console: Console) -> dict[str, Any]:
    spark, inputs = start_spark(args), [*input_paths(args), args.model]
    check_table_output(spark, args.output, overwrite=args.overwrite, inputs=inputs)
    model = load_model(args)
    model.setParams(threshold=_threshold(model, args))
    watch = args.watchlist and list(parse_keywords(read_text_file(spark, args.watchlist)))
    messages = read_input(spark, args)

    order = [F.desc("score"), F.asc("user_id")]
    scored = model.predictUsers(messages.frame, watch).persist()
    try:
        users, threshold = scored, model.value("threshold")
        if args.top is not None:
            users, threshold = _flag_top(scored, order, args.top)
        counts = _counts(users)
        write_table(users, args.output, overwrite=args.overwrite, inputs=inputs, order_by=order)
        shown = (
            users.where("prediction = 1").orderBy(order).head(args.show) if args.show > 0 else []
        )
    finally:
        scored.unpersist()

    console.say(f"Scored {counts['messages']:,} messages of {counts['users']:,} users.")
    summary = counts | report_left_out(console, messages) | {"threshold": threshold}
    flagged = f"Flagged {counts['flagged']:,} users at a probability of {threshold:.2f} or more"
    if model.heldOut is not None:
        point = thresholds.point_at(model.heldOut, threshold)
        flagged, summary["expected"] = f"{flagged}: {point}", asdict(point)
    console.say(f"{flagged}.")
    if counts.get("watched"):
        console.say(f"{counts['watched']:,} users mention a serious term: see watch_terms.")
    for user in shown:
        keywords = ", ".join(found.keyword for found in user.keywords[:_SHOWN_KEYWORDS])
        text = user.asDict().get("text") or ""
        console.say(
            f"  {user.probability:.2f}  {user.user_id}  {text[:_SHOWN_CHARACTERS]}  [{keywords}]"
        )
    console.say(f"The result is in {args.output}")
    return summary | {"output": args.output}


def _threshold(model: SSMModel, args: argparse.Namespace) -> float:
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
        if model.heldOut is None:
            raise InputError(
                f"{flag} needs cross-validated scores, and this model was trained without a "
                "search: train it without --l1 on at least 10 users of each class, or use --top"
            )
        return find(model.heldOut, wanted)
    return float(model.value("threshold"))


def _flag_top(users: DataFrame, order: list[Column], top: int) -> tuple[DataFrame, float]:
    """Exactly `top` users are flagged, with ties broken as the output is ordered."""
    last = users.select("user_id", "score", "probability").orderBy(order).limit(top).tail(1)
    if not last:
        return users, 1.0
    user_id, score, probability = last[0]
    inside = (users.score > score) | ((users.score == score) & (users.user_id <= user_id))
    return users.withColumn("prediction", inside.cast("double")), probability


def _counts(users: DataFrame) -> dict[str, int]:
    sums = {"users": F.lit(1), "messages": F.col("n_messages"), "flagged": F.col("prediction")}
    if "watch_terms" in users.columns:
        sums["watched"] = (F.size("watch_terms") > 0).cast("int")
    (totals,) = users.agg(*map(F.sum, sums.values())).collect()
    return {name: int(total or 0) for name, total in zip(sums, totals, strict=True)}
