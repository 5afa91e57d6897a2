"""`ssmil report`."""

import argparse
import logging
from pathlib import Path
from typing import Any

from ssmil_spark.cli.console import Console, with_flags
from ssmil_spark.cli.files import checked_output
from ssmil_spark.cli.input_flags import add_input_flags, add_window_flags, read_input
from ssmil_spark.cli.model_flags import add_saved_model_flags, load_model, training_options
from ssmil_spark.cli.review_flags import (
    add_review_flags,
    read_term_lists,
    read_verdicts,
    say_verdicts,
)
from ssmil_spark.engine.interface import Engine
from ssmil_spark.errors import InputError
from ssmil_spark.io.pseudonyms import Pseudonyms, key_path
from ssmil_spark.model.options import EXAMPLES
from ssmil_spark.model.training import train_on_posts
from ssmil_spark.review.cards import Cards
from ssmil_spark.review.content import page_content
from ssmil_spark.review.lists import LISTS
from ssmil_spark.review.page import render
from ssmil_spark.review.verdicts import Cover

log = logging.getLogger(__name__)

_MOST_LISTED = 5000


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_saved_model_flags(parser, required=False)
    parser.add_argument("--examples", metavar="FILE", help=f"in place of a model: {EXAMPLES.doc}")
    add_input_flags(parser, labels=True)
    add_window_flags(parser)
    add_review_flags(parser, verdicts_required=False)
    parser.add_argument("--output", required=True, help="the .html file to write")
    parser.add_argument("--overwrite", action="store_true", help="replace an earlier page")
    parser.add_argument(
        "--title",
        default="Adverse event review",
        help="the page's heading; pages with different titles never share marks",
    )
    parser.add_argument(
        "--top", type=int, default=500, metavar="N", help="the longest a list gets (default 500)"
    )
    privacy = parser.add_argument_group("privacy").add_mutually_exclusive_group()
    privacy.add_argument("--show-ids", action="store_true", help="real ids, and nothing masked")
    privacy.add_argument("--aggregates-only", action="store_true", help="no post and no id")


def run(args: argparse.Namespace, engine: Engine, console: Console) -> dict[str, Any]:
    if Path(args.output).suffix.lower() not in (".html", ".htm"):
        raise InputError(f"the page is HTML: end {args.output} in .html")
    if not 1 <= args.top <= _MOST_LISTED:
        raise InputError(f"--top must be from 1 to {_MOST_LISTED}, not {args.top}")
    output = checked_output(engine, args)
    model = load_model(engine, args) if args.model else None
    if model and args.examples:
        log.warning("--examples is not used, since there is a --model")
    options = training_options(engine, args) if args.examples and not model else None
    terms = read_term_lists(engine, args, model)
    verdicts = read_verdicts(engine, args)
    posts = read_input(engine, args, dates_needed=bool(args.reviewed)).then(Cover.by(verdicts))
    model = train_on_posts(posts, options) if options else model
    # Last, so that verdicts whose key is missing do not cause a new one.
    cards = (
        None if args.aggregates_only else Cards(_pseudonyms(args, console), args.show_ids, verdicts)
    )

    window = args.since, args.until
    content = page_content(
        posts, model, terms, cards, title=args.title, top=args.top, window=window
    )
    content["notes"] = list(map(with_flags, content["notes"]))
    if card := content["model"]:
        card["why_unknown"] = with_flags(card["why_unknown"])
        console.warn(*card["warnings"])
    page = render(content)
    with output.staged() as path:
        path.write_bytes(page)

    totals, review = content["overview"]["totals"], content["review"]
    console.say(f"Scored {totals['posts']:,} messages of {totals['users']:,} users.")
    summary: dict[str, Any] = totals | console.say_left_out(posts.ledger)
    how = "are flagged" if model else "mention a symptom (no --model was given)"
    console.say(
        f"{totals['flagged']:,} users {how}; {totals['watched']:,} mention a serious term, "
        f"{totals['watched_own']:,} of them as their own event."
    )
    if args.reviewed and not totals["reviewed"]:
        log.warning("no user of --reviewed has a post here, so the verdicts cover nothing")
    elif args.reviewed:
        console.say(
            f"{totals['reviewed']:,} users have a verdict; "
            f"{totals['returned']:,} of them have posts that it does not cover."
        )
    summary |= say_verdicts(verdicts, console) | {"warnings": console.warnings}
    listed = {name: len(review[name]) for name in LISTS} if review else {}
    console.say(f"The page is in {args.output}")
    return summary | {"listed": listed, "bytes": len(page), "output": args.output}


def _pseudonyms(args: argparse.Namespace, console: Console) -> Pseudonyms:
    path = key_path(args.key_file)
    if args.model and path.resolve().is_relative_to(Path(args.model).resolve()):
        raise InputError(f"keep the key {path} outside the model, which is shared and replaced")
    is_new = not path.exists()
    pseudonyms = Pseudonyms.load_or_create(path)
    if is_new:
        console.say(f"Made the pseudonym key {path}: keep it, since verdicts need it.")
    return pseudonyms
