"""`ssmil cohort`: select users by a query, and their posts after a vaccination."""

import argparse
from dataclasses import replace
from typing import Any

from ssmil_spark.cli.console import Console
from ssmil_spark.cli.files import checked_table_output, read_list
from ssmil_spark.cli.input_flags import add_input_flags, read_input
from ssmil_spark.cli.model_flags import add_grammar_flag, load_model, read_grammar
from ssmil_spark.cohort.doses import Doses, DosesByModel, DosesByPhrase, DosesFromTable
from ssmil_spark.cohort.selection import Criteria, select_cohort
from ssmil_spark.engine.interface import Engine
from ssmil_spark.engine.rows import UserRows
from ssmil_spark.errors import InputError
from ssmil_spark.io.vaccinations import read_vaccinations
from ssmil_spark.model.prediction import scorer_for
from ssmil_spark.text.mentions import TermList


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_input_flags(parser, labels=True)
    parser.add_argument("--output", required=True, help="the posts kept: .parquet, .csv or .xlsx")
    parser.add_argument("--overwrite", action="store_true", help="replace an earlier output")
    who = parser.add_argument_group("which users").add_mutually_exclusive_group()
    who.add_argument("--query", metavar="FILE", help="keywords, one a line (default: on flu shots)")
    who.add_argument("--all-users", action="store_true", help="apply no query")
    when = parser.add_argument_group("when they were vaccinated").add_mutually_exclusive_group()
    when.add_argument("--phrases", metavar="FILE", help='such as "got my flu shot" (the default)')
    when.add_argument("--model", help="a model trained on single 'I was vaccinated' posts")
    when.add_argument("--dates", metavar="TABLE", help="a table of user_id and vaccinated_at")
    parser.add_argument("--days", type=int, default=60, help="the window's length (default: 60)")
    parser.add_argument(
        "--dated-only", action="store_true", help="leave out users with no known vaccination"
    )
    add_grammar_flag(parser)


def run(args: argparse.Namespace, engine: Engine, console: Console) -> dict[str, Any]:
    if args.days < 0:
        raise InputError(f"--days is {args.days}: give 0 or more")
    output = checked_table_output(engine, args)
    query = None if args.all_users else _phrases(engine, args, args.query, "flu_query.txt")
    posts = read_input(engine, args, dates_needed=True)
    _check_columns(posts, args)

    doses: Doses
    if args.dates:
        given = args.user_col, args.date_order, engine.zone, args.encoding
        doses = DosesFromTable(read_vaccinations(engine.locate, args.dates, posts.ledger, *given))
    elif args.model:
        posts, scorer = scorer_for(posts, load_model(engine, args))
        doses = DosesByModel(scorer)
    else:
        doses = DosesByPhrase(_phrases(engine, args, args.phrases, "flu_vaccinated.txt"))
    kept, counts = select_cohort(posts, Criteria(query, doses, args.days, args.dated_only))
    order = [
        name
        for name in ("user_id", "created_at", "message_id", "text")
        if name in kept.schema.names
    ]
    kept.write(output, [(name, "ascending") for name in order])

    users, dated = counts["users"], counts["dated_users"]
    console.say(
        f"Kept {counts['messages']:,} posts of {users:,} users: {dated:,} with a "
        f"vaccination date and {users - dated:,} without."
    )
    summary = console.say_left_out(kept.ledger)
    console.say(f"Wrote {args.output}")
    return {**counts, "days": args.days, **summary, "output": args.output}


def _phrases(engine: Engine, args: argparse.Namespace, path: str | None, preset: str) -> TermList:
    """As written: a loose "got my flu shot" would take in "got my son's flu shot"."""
    listed = [replace(entry, as_written=True) for entry in read_list(engine, path, preset)]
    return TermList(listed, read_grammar(engine, args, None))


def _check_columns(posts: UserRows, args: argparse.Namespace) -> None:
    if "text" not in posts.schema.names and not (args.all_users and (args.dates or args.model)):
        raise InputError("a query or phrase list needs the posts' text: name it with --text-col")
    if "created_at" in posts.schema.names:
        return
    if args.dates or args.model or args.phrases or args.dated_only:
        raise InputError("a window needs the posts' dates: name their column with --time-col")
    posts.ledger.notes.append(
        "the posts have no dates, so no window was applied: name them with --time-col"
    )
