"""`ssmil reproduce`."""

import argparse
import json
import time
from pathlib import Path
from typing import Any

from pyspark.sql import SparkSession

from ssmil_spark.cli.console import Console
from ssmil_spark.cli.inputs import add_input_flags, input_paths, read_input, report_left_out
from ssmil_spark.cli.model_flags import read_text_file
from ssmil_spark.cli.session import start_spark
from ssmil_spark.cluster.failures import explained
from ssmil_spark.errors import InputError
from ssmil_spark.experiments.comparison import require_extra
from ssmil_spark.experiments.flu import SOURCE, read_flu
from ssmil_spark.experiments.paper.keywords import keyword_tables
from ssmil_spark.experiments.paper.page import NO_TEXT, render
from ssmil_spark.io.storage import staged_output, write_bytes
from ssmil_spark.ml.classifier import SSMClassifier
from ssmil_spark.text.keywords import parse_keywords

_PAGE = "results.md"
# Each part, and the flag that gives its data.
_PARTS = {"synthetic": None, "flu": "flu", "residuals": "flu", "timing": "flu", "texts": "input"}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--flu", type=Path, metavar="data.mat", help=f"a local copy, from {SOURCE}")
    parser.add_argument("--output", required=True, metavar="DIR", help="the folder to write")
    parser.add_argument("--overwrite", action="store_true", help="replace an earlier output")
    parser.add_argument(
        "--parts",
        nargs="+",
        choices=_PARTS,
        help="synthetic and flu: Table II and Figure 1; residuals: Figure 2; timing: Figure 3; "
        "texts: Tables III and IV, from --input. By default, all whose data is given",
    )
    parser.add_argument("--quick", action="store_true", help="tiny samples, to try the command")
    parser.add_argument("--seed", type=int, default=0, help="of the folds and the synthetic bags")
    parser.add_argument(
        "--keywords",
        default="conf/symptoms.txt",
        metavar="FILE",
        help="the keywords that Tables III and IV count, under [symptom] headings",
    )
    add_input_flags(parser, labels=True, required=False)


def run(args: argparse.Namespace, console: Console) -> dict[str, Any]:
    require_extra("sklearn", "matplotlib")
    from ssmil_spark.experiments.paper.parts import Effort
    from ssmil_spark.experiments.paper.run import measure

    started, wanted = time.perf_counter(), _wanted_parts(args)
    flu = read_flu(args.flu) if args.flu else None
    effort = Effort(args.seed).quick() if args.quick else Effort(args.seed)
    spark = start_spark(args)
    inputs = [*(input_paths(args) if args.input else []), *([args.flu] if args.flu else [])]
    output = {"overwrite": args.overwrite, "inputs": inputs, "marker": _PAGE}
    with staged_output(spark, args.output, **output) as staged:
        # The text comes first, so that a fault in it does not wait for the long parts.
        texts = {"texts": _text_tables(spark, args, console)} if "texts" in wanted else {}
        results, figures = measure(wanted, flu, effort)
        results |= texts
        page = render(results, figures, args.quick)
        files = {_PAGE: page.encode(), "results.json": json.dumps(results).encode(), **figures}
        for name, content in files.items():
            write_bytes(spark, f"{staged}/{name}", content)
    if not args.parts and not args.flu:
        console.say(f"The flu results need --flu data.mat, which is inside {SOURCE}")
    elif not args.parts and not args.input:
        console.say(f"No Tables III and IV. {NO_TEXT}")
    seconds = time.perf_counter() - started
    console.say(f"Done in {seconds:,.0f} s. The tables and figures are in {args.output}/{_PAGE}")
    return {"parts": wanted, "files": list(files), "seconds": seconds, "output": args.output}


def _wanted_parts(args: argparse.Namespace) -> list[str]:
    if args.seed < 0:
        raise InputError(f"--seed must be 0 or more, not {args.seed}")
    possible = [part for part, flag in _PARTS.items() if flag is None or getattr(args, flag)]
    for part in args.parts or ():
        if part not in possible:
            raise InputError(f"the part {part} needs --{_PARTS[part]}")
    return args.parts or possible


def _text_tables(spark: SparkSession, args: argparse.Namespace, console: Console) -> dict[str, Any]:
    groups = parse_keywords(read_text_file(spark, args.keywords))
    messages = read_input(spark, args)
    if not {"text", "label"} <= set(messages.frame.columns):
        raise InputError("Tables III and IV need posts with text in --input, and --labels")
    report_left_out(console, messages)
    posts = messages.frame.select("user_id", "text", "label")
    classifier = SSMClassifier(solver="nssm", seed=args.seed, l1=1.0 if args.quick else None)
    with explained():
        return keyword_tables(classifier.fit(posts).transform(posts), groups)
