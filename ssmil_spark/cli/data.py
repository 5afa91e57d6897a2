"""`ssmil data KIND`: convert the paper's data, or generate a data set."""

import argparse
from collections.abc import Callable
from pathlib import Path
from typing import Any

from ssmil_spark.cli.console import Console
from ssmil_spark.cli.files import checked_output
from ssmil_spark.datasets import generated, synthetic
from ssmil_spark.datasets.demo import generate_posts
from ssmil_spark.datasets.flu import SOURCE, read_flu
from ssmil_spark.datasets.tables import MESSAGES, message_table
from ssmil_spark.engine.interface import Engine
from ssmil_spark.errors import InputError
from ssmil_spark.io.locations import Location
from ssmil_spark.io.results import write_parquet
from ssmil_spark.progress import advance

_GENERATORS: dict[str, Callable[..., generated.Generated]] = {
    "synthetic": generated.synthetic_bags,
    "keywords": generated.keyword_bags,
}
_FLAGS_OF = {
    "flu": {"input"},
    "synthetic": {"users", "dimensions", "seed"},
    "keywords": {
        *("users", "messages_per_user", "keywords", "keywords_per_message"),
        *("heavy_tail", "labelled_share", "seed"),
    },
    "posts": {"users", "labelled_share", "seed"},
}
_KEYWORD_DEFAULTS = {"users": 10_000, "messages_per_user": 100, "keywords": 1000}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "kind",
        choices=_FLAGS_OF,
        help="flu: the paper's tweets, from data.mat; synthetic: the paper's Gaussian bags; "
        "keywords: sparse counts of any size; posts: generated text for the demo",
    )
    parser.add_argument("--output", required=True, help="a folder: Parquet, or CSV for posts")
    parser.add_argument("--overwrite", action="store_true", help="replace the output")
    parser.add_argument("--input", type=Path, help=f"flu: a local data.mat, from {SOURCE}")
    parser.add_argument("--users", type=int, help="default 10,000, or 3,000 for posts")
    parser.add_argument("--seed", type=int, help="default 0")
    parser.add_argument(
        "--dimensions", type=int, help=f"synthetic: default {synthetic.PAPER_DIMENSIONS}"
    )
    parser.add_argument("--messages-per-user", type=int, help="keywords: the mean, default 100")
    parser.add_argument("--keywords", type=int, help="keywords: the vocabulary, default 1,000")
    parser.add_argument("--keywords-per-message", type=int, help="keywords: the mean, default 6")
    parser.add_argument(
        "--heavy-tail", action="store_true", default=None, help="keywords: a few very busy users"
    )
    parser.add_argument("--labelled-share", type=float, help="default 1, or 0.2 for posts")


def run(args: argparse.Namespace, engine: Engine, console: Console) -> dict[str, Any]:
    settings = _given_settings(args)
    with checked_output(engine, args).staged() as staged:
        advance(f"writing the {args.kind} data")
        users, messages = _write(engine, args.kind, settings, staged)
    origin = "" if args.kind == "flu" else "generated "
    console.say(f"Wrote {messages:,} {origin}messages of {users:,} users to {args.output}")
    return {"kind": args.kind, "users": users, "messages": messages, "output": args.output}


def _given_settings(args: argparse.Namespace) -> dict[str, Any]:
    flags = set[str]().union(*_FLAGS_OF.values())
    given = {name: value for name in flags if (value := getattr(args, name)) is not None}
    if stray := sorted(given.keys() - _FLAGS_OF[args.kind]):
        raise InputError(f"--{stray[0].replace('_', '-')} does not apply to the {args.kind} data")
    if args.kind == "flu" and not given:
        raise InputError(f"the flu data needs --input data.mat, which is inside {SOURCE}")
    return _KEYWORD_DEFAULTS | given if args.kind == "keywords" else given


def _write(
    engine: Engine, kind: str, settings: dict[str, Any], folder: Location
) -> tuple[int, int]:
    """Gives the numbers of users and messages."""
    if kind == "posts":
        posts, labels = generate_posts(**settings)
        (folder / "posts.csv").write_bytes(posts.to_csv(index=False).encode())
        (folder / "labels.csv").write_bytes(labels.to_csv(index=False).encode())
        return posts["user_id"].nunique(), len(posts)
    if kind == "flu":
        data = read_flu(settings["input"])
        write_parquet(folder, [message_table(data)], MESSAGES)
        return data.n_users, int(data.offsets[-1])
    drawn = _GENERATORS[kind](**settings)
    return drawn.users, drawn.write(engine, folder)
