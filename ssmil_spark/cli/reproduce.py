"""`ssmil reproduce`."""

import argparse
import json
import time
from pathlib import Path
from typing import Any

from ssmil_spark.cli.console import Console
from ssmil_spark.cli.files import checked_output, read_list
from ssmil_spark.cli.input_flags import add_input_flags, read_input
from ssmil_spark.datasets.flu import SOURCE, read_flu
from ssmil_spark.engine.interface import Engine
from ssmil_spark.errors import InputError
from ssmil_spark.evaluation.comparison import require_extra
from ssmil_spark.experiments.paper.keywords import keyword_tables
from ssmil_spark.experiments.paper.page import NO_TEXT, render
from ssmil_spark.model.options import TrainingOptions
from ssmil_spark.model.training import train
from ssmil_spark.text.grammar import grammar_of
from ssmil_spark.text.mentions import TermList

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


def run(args: argparse.Namespace, engine: Engine, console: Console) -> dict[str, Any]:
    require_extra("sklearn", "matplotlib")
    from ssmil_spark.experiments.paper.parts import Effort
    from ssmil_spark.experiments.paper.run import measure

    started, wanted = time.perf_counter(), _wanted_parts(args)
    flu = read_flu(args.flu) if args.flu else None
    effort = Effort(args.seed).quick() if args.quick else Effort(args.seed)
    output = checked_output(engine, args, _PAGE)
    # The text comes first, so that a fault in it does not wait for the long parts.
    texts = {"texts": _text_tables(engine, args, console)} if "texts" in wanted else {}
    results, figures = measure(wanted, flu, effort)
    results |= texts
    page = render(results, figures, args.quick)
    files = {_PAGE: page.encode(), "results.json": json.dumps(results).encode(), **figures}
    output.write_files(files)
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


def _text_tables(engine: Engine, args: argparse.Namespace, console: Console) -> dict[str, Any]:
    listed, posts = read_list(engine, args.keywords), read_input(engine, args)
    if not {"text", "label"} <= set(posts.schema.names):
        raise InputError("Tables III and IV need posts with text in --input, and --labels")
    options = TrainingOptions.of(
        {"solver": "nssm", "seed": args.seed, "l1": 1.0 if args.quick else None}
    )
    model = train(posts, posts.schema.field("text"), options, None)
    console.say_left_out(posts.ledger)
    return keyword_tables(posts, model.scorer(engine.share), TermList(listed, grammar_of(None)))
