"""`ssmil evaluate`."""

import argparse
import json
from collections.abc import Mapping
from typing import Any

from ssmil_spark.cli.console import Console
from ssmil_spark.cli.files import checked_output
from ssmil_spark.cli.input_flags import add_input_flags, read_input
from ssmil_spark.cli.model_flags import add_model_flags, training_options
from ssmil_spark.engine.interface import Engine
from ssmil_spark.evaluation.baselines import PAPER_BASELINES, RIVAL
from ssmil_spark.evaluation.cross_validation import Plan, cross_validate
from ssmil_spark.evaluation.summary import PAPER_METRICS
from ssmil_spark.io.labels import read_message_labels

_MARKER = "metrics.json"
_BASELINES = {name.lower(): name for name in (RIVAL, *PAPER_BASELINES)}
_TITLES = {
    "f1": "F1",
    "auc": "AUC",
    "aupr": "AUPR",
    "brier": "Brier",
    "evidence_hit_rate": "evidence",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_input_flags(parser, labels=True)
    parser.add_argument("--output", required=True, metavar="DIR", help=f"the folder for {_MARKER}")
    parser.add_argument("--overwrite", action="store_true", help="replace an earlier evaluation")
    flags = parser.add_argument_group("evaluation")
    flags.add_argument("--folds", type=int, default=5, help="folds of users (default 5)")
    flags.add_argument("--repeats", type=int, default=1, help="deal the folds this many times")
    flags.add_argument(
        "--max-labels",
        type=int,
        metavar="N",
        help="train on N labels only, and treat the other training users as unlabelled",
    )
    flags.add_argument(
        "--message-labels",
        metavar="PATH",
        help="a table of message_id and label, used only to score the evidence",
    )
    flags.add_argument(
        "--baselines",
        nargs="*",
        type=str.lower,
        choices=_BASELINES,
        help="also run these methods on the same folds, on the driver; with no name, all",
    )
    add_model_flags(parser)


def run(args: argparse.Namespace, engine: Engine, console: Console) -> dict[str, Any]:
    output, options = checked_output(engine, args, _MARKER), training_options(engine, args)
    asked = () if args.baselines is None else args.baselines or _BASELINES
    baselines = [name for key, name in _BASELINES.items() if key in asked]
    plan = Plan(args.folds, args.repeats, args.max_labels, baselines, options.settings.seed)
    posts, path = read_input(engine, args, for_training=True), args.message_labels
    marked = read_message_labels(engine.locate, path, posts.ledger, args.encoding) if path else None
    metrics = cross_validate(posts, options, plan, marked) | console.say_left_out(posts.ledger)
    output.write_files({_MARKER: json.dumps(metrics, indent=1).encode()})
    _describe(metrics, options.settings.solver.replace("ssm", "SSM"), console)
    console.say(f"Intervals, curves and each fold's settings are in {args.output}/{_MARKER}")
    return metrics


def _describe(metrics: Mapping[str, Any], solver: str, console: Console) -> None:
    repeats = f", dealt {metrics['repeats']} times" if metrics["repeats"] > 1 else ""
    limit = (
        f" Each fit saw at most {metrics['max_labels']:,} labels." if metrics["max_labels"] else ""
    )
    console.say(
        f"{metrics['labelled_users']:,} labelled users, {metrics['positive_users']:,} of them "
        f"positive, in {metrics['folds']} folds{repeats}.{limit}"
    )
    shown = [name for name in (*PAPER_METRICS, "brier", "evidence_hit_rate") if name in metrics]
    intervals = {
        name: f"{low:.2f}-{high:.2f}" for name, (low, high) in metrics["intervals"].items()
    }
    lines = {"": {name: _TITLES.get(name, name) for name in shown}}
    for method, result in {solver: metrics, **metrics["baselines"]}.items():
        lines[method] = {name: f"{result[name]:.3f}" for name in shown if name in result}
        if method == solver:
            lines["  95% interval"] = intervals
    for title, cells in lines.items():
        console.say(f"{title:<15}" + "".join(f"{cells.get(name, '-'):>11}" for name in shown))
    bands = [
        f"{_band(band)}: {band['auc']:.2f} ({band['users']:,} users)"
        for band in metrics["by_messages"]
        if band["auc"] is not None
    ]
    if len(bands) > 1:
        console.say(f"AUC by number of messages: {'; '.join(bands)}.")


def _band(band: Mapping[str, Any]) -> str:
    fewest, most = band["min_messages"], band["max_messages"]
    if most is None:
        return f"{fewest} or more"
    return str(fewest) if fewest == most else f"{fewest} to {most}"
