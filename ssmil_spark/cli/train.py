"""`ssmil train`."""

import argparse
import json
from dataclasses import asdict
from typing import Any

from ssmil_spark.cli.console import Console, ledger_summary
from ssmil_spark.cli.files import checked_output
from ssmil_spark.cli.input_flags import add_input_flags, read_input
from ssmil_spark.cli.model_flags import add_model_flags, training_options
from ssmil_spark.engine.interface import Engine
from ssmil_spark.model.expectation import on_training_input
from ssmil_spark.model.storage import MARKER
from ssmil_spark.model.trained import TrainedModel
from ssmil_spark.model.training import train_on_posts

_AIDS = {
    "guessed": "guessed labels for unlabelled users",
    "symptom_list": "the symptom list",
    "examples": "the examples",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_input_flags(parser, labels=True)
    parser.add_argument("--output", required=True, metavar="MODEL", help="the folder to write")
    parser.add_argument("--overwrite", action="store_true", help="replace an earlier model")
    add_model_flags(parser)


def run(args: argparse.Namespace, engine: Engine, console: Console) -> dict[str, Any]:
    output, options = checked_output(engine, args, MARKER), training_options(engine, args)
    posts = read_input(engine, args, for_training=True)
    model = train_on_posts(posts, options)
    console.warn(*on_training_input(model).warnings)
    summary = _summary(model) | {"model": args.output} | ledger_summary(posts.ledger)
    summary["warnings"] = console.warnings
    output.write_files(
        model.saved().files() | {"summary.json": json.dumps(summary, indent=1).encode()}
    )

    users = model.summary.users
    console.say(
        f"Read {model.summary.messages:,} messages of {sum(users.values()):,} users: "
        f"{users['positive']:,} positive, {users['negative']:,} negative, "
        f"{users['unlabelled']:,} unlabelled."
    )
    console.say_left_out(posts.ledger)
    _describe(model, console)
    console.say(f"The model is in {args.output}")
    return summary


def _summary(model: TrainedModel) -> dict[str, Any]:
    summary = asdict(model.summary)
    del summary["history"]  # long, and in model.json
    summary["threshold"] = threshold = model.threshold
    summary["strongest_keywords"] = dict(model.strongest_keywords(20))
    if (scores := model.held_out) is not None:
        expected = on_training_input(model)
        unknown = {"threshold": threshold, "precision": None, "recall": None}
        figures = expected.point.summary() if expected.point else unknown
        summary["why_unknown"] = expected.reason or None
        ranking = {"auc": scores.auc, "auc_interval": scores.auc_interval, "aupr": scores.aupr}
        summary["cross_validation"] = ranking | figures
    return summary


def _describe_fit(model: TrainedModel, console: Console) -> None:
    summary, threshold = model.summary, model.threshold
    chosen = summary.settings
    shown = ["l1", "l2", "nu", *(["a", "mean_weight"] if summary.solver == "sssm" else [])]
    values = ", ".join(f"{name} {chosen[name]:.3g}" for name in shown)
    form = chosen["weighting"] + (", standardized" if chosen["standardization"] else "")
    form += "".join(f", with {what}" for name, what in _AIDS.items() if chosen[name])
    console.say(f"Settings: {values}, weighting {form} ({summary.search['reason']}).")
    name = "sSSM" if summary.solver == "sssm" else "nSSM"
    console.say(f"The {name} {summary.outcome}; objective {summary.objective:,.3f}.")
    if (scores := model.held_out) is not None:
        low, high = scores.auc_interval
        labelled = summary.users["positive"] + summary.users["negative"]
        weighted = "" if scores.survey is None else ", weighted by the audit"
        console.say(
            f"AUC {scores.auc:.3f} ({low:.2f} to {high:.2f}) in the search, "
            f"on {labelled:,} labelled users{weighted}."
        )
        console.say(f"Threshold {threshold:.2f}. {on_training_input(model)}")


def _describe(model: TrainedModel, console: Console) -> None:
    if model.summary.users["positive"] and model.summary.users["negative"]:
        _describe_fit(model, console)
    else:
        console.say(
            "The model ranks users by their likeness to the examples, and flags about a tenth."
        )
    keywords = ", ".join(f"{word} ({weight:+.2f})" for word, weight in model.strongest_keywords())
    console.say(f"Strongest keywords: {keywords or 'none has a weight above zero'}.")
