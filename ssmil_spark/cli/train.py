"""`ssmil train`."""

import argparse
import json
from dataclasses import asdict
from typing import Any

from ssmil_spark.cli.console import Console
from ssmil_spark.cli.inputs import add_input_flags, input_paths, read_input, report_left_out
from ssmil_spark.cli.model_flags import add_model_flags, make_classifier
from ssmil_spark.cli.session import start_spark
from ssmil_spark.io.checks import require_labels
from ssmil_spark.io.storage import check_output
from ssmil_spark.ml.model import SSMModel
from ssmil_spark.ml.persistence import MARKER
from ssmil_spark.ml.thresholds import point_at


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_input_flags(parser, labels=True)
    parser.add_argument("--output", required=True, metavar="MODEL", help="the folder to write")
    parser.add_argument("--overwrite", action="store_true", help="replace an earlier model")
    add_model_flags(parser)


def run(args: argparse.Namespace, console: Console) -> dict[str, Any]:
    spark, inputs = start_spark(args), input_paths(args)
    check_output(spark, args.output, overwrite=args.overwrite, inputs=inputs, marker=MARKER)
    classifier = make_classifier(spark, args)
    messages = read_input(spark, args)
    require_labels(messages.frame)
    model = classifier.fit(messages.frame)

    summary = _summary(model) | {"model": args.output}
    summary |= {"left_out": messages.left_out, "notes": messages.notes}
    writer = model.write()
    writer.shouldOverwrite = args.overwrite
    writer.save(args.output, inputs, {"summary.json": json.dumps(summary, indent=1).encode()})

    users = model.summary.users
    console.say(
        f"Read {model.summary.messages:,} messages of {sum(users.values()):,} users: "
        f"{users['positive']:,} positive, {users['negative']:,} negative, "
        f"{users['unlabelled']:,} unlabelled."
    )
    report_left_out(console, messages)
    _describe(model, console)
    console.say(f"The model is in {args.output}")
    return summary


def _summary(model: SSMModel) -> dict[str, Any]:
    summary = asdict(model.summary)
    del summary["history"]  # long, and in model.json
    summary["threshold"] = threshold = model.value("threshold")
    summary["strongest_keywords"] = dict(model.strongestKeywords(20))
    if (scores := model.heldOut) is not None:
        point = asdict(point_at(scores, threshold))
        summary["cross_validation"] = {"auc": scores.auc, "aupr": scores.aupr, **point}
    return summary


def _describe(model: SSMModel, console: Console) -> None:
    summary, threshold = model.summary, model.value("threshold")
    chosen = summary.settings
    shown = ["l1", "l2", "nu", *(["a"] if summary.solver == "sssm" else [])]
    values = ", ".join(f"{name} {chosen[name]:.3g}" for name in shown)
    form = chosen["weighting"] + (", standardized" if chosen["standardization"] else "")
    form += ", with guessed labels for unlabelled users" if chosen["guessed"] else ""
    console.say(f"Settings: {values}, weighting {form} ({summary.search['reason']}).")
    name = "sSSM" if summary.solver == "sssm" else "nSSM"
    console.say(f"The {name} {summary.outcome}; objective {summary.objective:,.3f}.")
    if (scores := model.heldOut) is not None:
        console.say(
            f"AUC {scores.auc:.3f} in the search; `ssmil evaluate` gives an unbiased figure."
        )
        console.say(f"Threshold {threshold:.2f}: {point_at(scores, threshold)}.")
    keywords = ", ".join(f"{word} ({weight:+.2f})" for word, weight in model.strongestKeywords())
    console.say(f"Strongest keywords: {keywords or 'none, since the penalty removed them all'}.")
