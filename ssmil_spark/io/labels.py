"""Reading labels tables, and joining them to the posts."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql import functions as F

from ssmil_spark.errors import InputError
from ssmil_spark.io import checks
from ssmil_spark.io.cells import (
    from_sheet_text,
    id_of,
    is_rounded,
    is_total,
    label_value,
    signed_label,
)
from ssmil_spark.io.checks import LABEL_TEXT, Tally
from ssmil_spark.io.columns import FILE, UNREADABLE, Request, Table
from ssmil_spark.io.files import Paths, as_list, list_files
from ssmil_spark.io.messages import Messages, log_left_out
from ssmil_spark.io.pseudonyms import is_pseudonym, with_real_ids
from ssmil_spark.io.tables import damage_explained, open_tables, parsed_once, stack

__all__ = [
    "LABEL_LEVELS",
    "Labels",
    "attach_labels",
    "label_value",
    "load_labels",
    "read_labels",
    "read_message_labels",
    "spread_post_labels",
]

LABEL_LEVELS = ("user", "post")
_BROADCAST_ROWS = 1_000_000
_ORDER = "_order"


@dataclass(frozen=True)
class Labels:
    """`frame` has one row per labelled user: user_id, label and any extra columns asked for."""

    frame: DataFrame
    left_out: dict[str, int] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)


def read_labels(spark: SparkSession, paths: Paths, **options: Any) -> DataFrame:
    """The frame of `load_labels`, which takes the same arguments. Logs what was left out."""
    labels = load_labels(spark, paths, **options)
    log_left_out(labels.left_out, labels.notes)
    return labels.frame


def load_labels(
    spark: SparkSession,
    paths: Paths,
    *,
    level: str = "user",
    user_col: str | Sequence[str] | None = None,
    label_col: str | None = None,
    id_col: str | Sequence[str] | None = None,
    extra_cols: Sequence[str] = (),
    messages: DataFrame | None = None,
    key_file: str | None = None,
) -> Labels:
    """Read tables of user_id and label. Where files disagree, the later one wins.

    The `*_col` are tried before the usual names. `extra_cols` come as text from the winning row,
    null where its file has none. At the level "post" a user is positive if any post is, and a
    table may give message_id alone, whose user is then looked up in `messages`. The review page's
    pseudonyms are turned back with the key in `key_file`, or in its usual place.
    """
    if level not in LABEL_LEVELS:
        raise InputError(f"the label level must be user or post, not {level!r}")
    keys = {"user_id": [*as_list(user_col or []), "user_id"]}
    if level == "post":
        keys["message_id"] = [*as_list(id_col or []), "message_id"]
    read = _labelled_rows(spark, paths, keys, label_col, extra_cols, key_file)
    rows, left_out = read.frame, dict(read.left_out)
    if level == "post":
        rows, unmatched = _with_users(rows, messages)
        left_out |= {"labelled posts that are not in the input": unmatched} if unmatched else {}
    users = _latest(rows, list(keys), extra_cols)
    if level == "post":
        best = F.max(F.struct("label", *extra_cols)).alias("best")
        users = users.groupBy("user_id").agg(best).select("user_id", "best.*")
    return Labels(users, left_out, read.notes)


def read_message_labels(spark: SparkSession, path: Paths) -> DataFrame:
    """Read a table of message_id and label, one row per labelled message."""
    read = _labelled_rows(spark, path, {"message_id": ["message_id"]}, None, ())
    log_left_out(read.left_out, read.notes)
    return _latest(read.frame, ["message_id"], ())


def attach_labels(messages: Messages, labels: Labels) -> Messages:
    """Set each message's label to its user's. This is where labels meet the posts' users, so
    `labels.frame` must hold real ids by now. A user that it lacks keeps the input's own label."""
    posts = messages.frame
    table = labels.frame.select("user_id", F.col("label").alias("_given"))
    labelled = table.count()
    if labelled <= _BROADCAST_ROWS:
        table = F.broadcast(table)
    matched = posts.join(table, "user_id", "semi").select("user_id").distinct().count()
    if not matched:
        raise checks.no_match_error("the labels", "user", table, posts)
    left_out, notes = messages.left_out | labels.left_out, [*messages.notes, *labels.notes]
    if matched < labelled:
        left_out["labelled users with no messages"] = labelled - matched
    label = F.col("_given")
    if "label" in posts.columns:
        label = F.coalesce(label, "label")
        notes.append("the input's own label column is used for users that --labels lacks")
    frame = posts.join(table, "user_id", "left").withColumn("label", label).drop("_given")
    return Messages(frame, left_out, notes)


def spread_post_labels(posts: DataFrame) -> DataFrame:
    """Turn a label per post into a label per user: positive if any post is."""
    labelled = posts.where(F.col("label").isNotNull())
    users = labelled.groupBy("user_id").agg(F.max("label").alias("label"))
    return posts.drop("label").join(users, "user_id", "left").select(posts.columns)


def _labelled_rows(
    spark: SparkSession,
    paths: Paths,
    keys: dict[str, list[str]],
    label_col: str | None,
    extra_cols: Sequence[str],
    key_file: str | None = None,
) -> Labels:
    """Every row that has a key and a label, with its file's place in the order."""
    label_paths = [*as_list(label_col or []), "label"]
    key_paths = [path for candidates in keys.values() for path in candidates]
    fix = f"a labels table needs the columns {' or '.join(keys)}, and label"
    if list(keys) == ["user_id"]:
        fix += " (for labels by message_id, pass --label-level post)"
    request = Request(
        list(dict.fromkeys([*key_paths, *label_paths, *extra_cols])),
        {fix: key_paths, "add it, or name it with --label-col": label_paths},
    )
    notes, frames = list[str](), list[DataFrame]()
    files = list_files(spark, paths, notes)
    # The parts of a Parquet folder are one table, so none of them is later than another.
    for order, whole in enumerate(dict.fromkeys(file.folder or file.uri for file in files)):
        parts = [file for file in files if whole == (file.folder or file.uri)]
        frames += [
            _select(table, keys, label_paths, extra_cols).withColumn(_ORDER, F.lit(order))
            for table in open_tables(spark, parts, request)
        ]
    rows = parsed_once(stack(frames))
    named = ", ".join(as_list(paths))
    keyed, label = F.coalesce(*keys).isNotNull(), F.col("label")
    total = F.isnan(label) & is_total(F.coalesce(*keys))
    kept = keyed & label.isNotNull() & ~total
    counters = {"kept": kept, "unreadable": F.col(UNREADABLE) > 0, **checks.label_counters(kept)}
    reported = {"labels with no id": ~keyed & label.isNotNull(), "totals rows in the labels": total}
    checked = "user_id" if "user_id" in keys else "message_id"
    counters |= reported | checks.rounded_counter(checked, kept)
    ids = [name for name in ("user_id", "message_id") if name in rows.columns]
    counters["pseudonyms"] = kept & F.exists(F.array(*ids), is_pseudonym)
    with damage_explained(named):
        tally = Tally(rows, counters)
    if tally["unreadable"]:
        file, key = tally.example("unreadable", checked)
        raise InputError(
            f"{file} has an unreadable line{f' at {key}' if key else ''}: mend it (in a CSV, "
            "put quotes around any text that holds the separator)"
        )
    checks.check_not_rounded(tally, checked)
    checks.check_labels(tally)
    if not tally["kept"]:
        raise InputError(f"{named} has no row with both an id and a label: fill some in")
    rows = rows.where(kept).withColumn("label", F.greatest(label, F.lit(0.0)))
    if tally["pseudonyms"]:
        rows = with_real_ids(rows, ids, key_file)
    return Labels(rows, {name: tally[name] for name in reported if tally[name]}, notes)


def _select(
    table: Table, keys: dict[str, list[str]], label_paths: list[str], extra_cols: Sequence[str]
) -> DataFrame:
    label, kind = table.find(table.first_shown(label_paths))[0]
    columns: dict[str, Column | None] = {
        **{name: id_of(table, table.first_shown(paths)) for name, paths in keys.items()},
        "label": signed_label(label, kind),
        LABEL_TEXT: label.cast("string"),
        **dict.fromkeys(extra_cols),
    }
    for name in extra_cols:
        for column, _ in table.find([name]):
            columns[name] = from_sheet_text(column) if table.is_sheet else column.cast("string")
    missing = F.lit(None).cast("string")
    filled = {name: missing if column is None else column for name, column in columns.items()}
    return table.select(filled, FILE, UNREADABLE)


def _with_users(rows: DataFrame, messages: DataFrame | None) -> tuple[DataFrame, int]:
    """Look up the user of each label that has only a message id; counts those with no post."""
    by_user = rows.where(F.col("user_id").isNotNull())
    by_post = rows.where(F.col("user_id").isNull()).drop("user_id")
    if by_post.isEmpty():
        return rows, 0
    if messages is None or "message_id" not in messages.columns:
        raise InputError(
            "the labels name posts by message_id, and the input has no such column: "
            "name it with --id-col, or add user_id to the labels"
        )
    owners = messages.select("message_id", "user_id").join(by_post, "message_id", "semi")
    owners = parsed_once(owners.distinct())
    if shared := owners.groupBy("message_id").count().where("count > 1").take(1):
        raise InputError(f"several users have a post {shared[0][0]}: add user_id to the labels")
    if owners.isEmpty():
        raise checks.no_match_error("the labels", "message", by_post, messages)
    unmatched = by_post.join(owners, "message_id", "anti").select("message_id").distinct().count()
    return by_user.unionByName(by_post.join(owners, "message_id")), unmatched


def _latest(rows: DataFrame, keys: list[str], extra_cols: Sequence[str]) -> DataFrame:
    """One row per key, from the last file that labels it. One file may not say both."""
    what = keys[-1]
    identified = rows.where(F.col(what).isNotNull() & ~is_rounded(F.col(what)))
    spread = identified.groupBy(FILE, *keys).agg((F.max("label") - F.min("label")).alias("spread"))
    if conflicts := spread.where("spread > 0").orderBy(what).take(1):
        fix = ", or pass --label-level post if the labels are of posts" * (what == "user_id")
        raise InputError(
            f"{checks.file_name(conflicts[0][FILE])} labels {what} {conflicts[0][what]} both "
            f"positive and negative: keep one{fix}"
        )
    winner = F.max(F.struct(_ORDER, "label", *extra_cols)).alias("winner")
    return rows.groupBy(*keys).agg(winner).select(*keys, "winner.*").drop(_ORDER)
