"""Reading posts: one row per message, with a count of everything that was left out."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from pyspark.errors import AnalysisException
from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql import functions as F

from ssmil_spark.errors import InputError
from ssmil_spark.io import checks
from ssmil_spark.io.cells import is_rounded
from ssmil_spark.io.checks import Tally
from ssmil_spark.io.columns import UNREADABLE, Table
from ssmil_spark.io.dates import DATE_TEXT, DateColumn
from ssmil_spark.io.duplicates import without_duplicates
from ssmil_spark.io.files import File, Paths, as_list, list_files
from ssmil_spark.io.posts import DAYS, REASON, REASONS, UNREADABLE_LINES, PostColumns
from ssmil_spark.io.sources import source_named
from ssmil_spark.io.tables import damage_explained, open_tables, parsed_once, stack

log = logging.getLogger(__name__)

_CONTENT = ("text", "features")
_COLUMNS = (*_CONTENT, "label", "message_id", "created_at", DAYS)
_BYTES_PER_TASK = 16 << 20
_MAX_BYTES_PER_TASK = 128 << 20


@dataclass(frozen=True)
class Messages:
    """`frame` has user_id, then text or features or both, and those of label, message_id,
    created_at and days_since_vaccination that the input has."""

    frame: DataFrame
    left_out: dict[str, int] = field(default_factory=dict)  # reason -> count
    notes: list[str] = field(default_factory=list)


def read_messages(spark: SparkSession, paths: Paths, **options: Any) -> DataFrame:
    """The frame of `load_messages`, which takes the same arguments. Logs what was left out."""
    messages = load_messages(spark, paths, **options)
    log_left_out(messages.left_out, messages.notes)
    return messages.frame


def log_left_out(left_out: dict[str, int], notes: Sequence[str]) -> None:
    if left_out:
        log.warning("left out: %s", describe_counts(left_out))
    for note in notes:
        log.warning("%s", note)


def describe_counts(counts: dict[str, int]) -> str:
    return ", ".join(f"{reason} ({count:,})" for reason, count in counts.items())


def load_messages(
    spark: SparkSession,
    paths: Paths,
    *,
    source: str | None = None,
    user_col: str | None = None,
    text_col: str | None = None,
    features_col: str | None = None,
    label_col: str | None = None,
    id_col: str | None = None,
    time_col: str | None = None,
    date_order: str | None = None,
    labels: bool = True,
    labels_elsewhere: bool = False,
    dates_needed: bool = False,
) -> Messages:
    """Read files, folders or globs of Parquet, CSV, TSV, JSON, JSON Lines or .xlsx.

    `source` names a preset of conf/sources.toml, and the `*_col` are names or dotted paths.
    `date_order` is "day-first" or "month-first", for files whose dates do not show it. Such dates
    are left empty with a note, or refused if `dates_needed`. `labels=False` ignores the label
    column. With `labels_elsewhere`, `label_col` may be missing, since a labels table has it.
    """
    given = {
        "user_id": user_col,
        "text": text_col,
        "features": features_col,
        "label": label_col,
        "message_id": id_col,
        "created_at": time_col,
    }
    chosen = {name: path for name, path in given.items() if path}
    columns = PostColumns(source_named(source), chosen, labels, labels and not labels_elsewhere)
    paths, notes = as_list(paths), list[str]()
    log.info("reading %s", ", ".join(paths))
    files = list_files(spark, paths, notes)
    tables = open_tables(spark, files, columns.request())
    rows = _all_rows([_spread(table, files) for table in tables], columns)
    dates = DateColumn(rows, date_order)
    parsed = any(table.format != "parquet" for table in tables)
    rows = parsed_once(dates.parse(rows)) if parsed else dates.parse(rows)
    with damage_explained(", ".join(paths)):
        swallowed = {"swallowed": F.greatest(F.col(UNREADABLE) - 1, F.lit(0))}
        tally = Tally(rows, _counters(rows, dates, parsed), swallowed)
        counts = {reason: tally[reason] for reason in REASONS}
        counts[UNREADABLE_LINES] += tally["swallowed"]
        left_out = {reason: count for reason, count in counts.items() if count}
        _check(tally, left_out, ", ".join(paths))
        present = _present(tables, columns, tally)
        notes += _notes(tally) if "text" in present else []
        rows = dates.settle(rows, tally, notes, needed=dates_needed)
        frame = _kept_rows(rows, present, tally)
        all_ids = "message_id" in present and not tally["no id"] + tally["rounded message_id"]
        frame, copies = without_duplicates(frame, tally["kept"], all_ids=all_ids)
    return Messages(frame, left_out | ({"duplicates": copies} if copies else {}), notes)


def _all_rows(tables: Sequence[Table], columns: PostColumns) -> DataFrame:
    frames = [columns.select(table) for table in tables]
    partial = [name for name in _CONTENT if any(name not in frame.columns for frame in frames)]
    if len(partial) == len(_CONTENT):
        raise InputError("some inputs hold text and others features: give inputs of one kind")
    try:
        return stack(frame.drop(*partial) for frame in frames)
    except AnalysisException as error:
        raise InputError("the inputs' features differ in type: save them all alike") from error


def _spread(table: Table, files: Sequence[File]) -> Table:
    """One task parses a CSV, as quoted line breaks demand. All can share the work after that."""
    size = sum(file.size for file in files if file.format != "parquet")
    slots = table.frame.sparkSession.sparkContext.defaultParallelism
    tasks = max(min(size // _BYTES_PER_TASK, slots), size // _MAX_BYTES_PER_TASK)
    if table.format != "csv" or tasks <= len(files):
        return table
    # By stretches of rows: without a key, Spark would sort them first.
    stretch = F.shiftright(F.monotonically_increasing_id(), 10)
    return replace(table, frame=table.frame.repartition(tasks, stretch))


def _counters(rows: DataFrame, dates: DateColumn, parsed: bool) -> dict[str, Column]:
    reason = F.col(REASON)
    kept = reason.isNull()
    counters = {name: ~kept & (reason == name) for name in REASONS}
    counters |= {"kept": kept, **checks.rounded_counter("user_id", kept)}
    if "message_id" in rows.columns:
        counters |= checks.rounded_counter("message_id", kept)
        counters["no id"] = kept & F.isnull("message_id")
    if "label" in rows.columns:
        counters |= checks.label_counters(kept)
    counters |= dates.counters(kept)
    if parsed:  # Parquet needs none of this, which spares reading its text
        stored = {name: DATE_TEXT if name == "created_at" else name for name in _COLUMNS}
        counters |= {
            name: F.col(column).isNotNull()
            for name, column in stored.items()
            if column in rows.columns
        }
        if "text" in rows.columns:
            counters["garbled"] = kept & F.col("text").contains("\ufffd")
            counters["blank"] = kept & F.col("text").isNull()
    return counters


def _check(tally: Tally, left_out: dict[str, int], paths: str) -> None:
    for file, counts in tally.by_file.items():
        bad = counts[UNREADABLE_LINES] + counts["swallowed"]
        lines = sum(counts[name] for name in (*REASONS, "kept", "swallowed"))
        if counts["swallowed"] > lines / 100:
            user = tally.example("swallowed", "user_id")[1]
            raise InputError(
                f"{checks.file_name(file)} has a quote that is never closed, in a row of user "
                f"{user}, and it swallows {counts['swallowed']:,} lines: close it or remove it"
            )
        if bad > lines / 2:
            raise InputError(
                f"{checks.file_name(file)} is mostly unreadable ({bad:,} of {lines:,} lines): it "
                "must be valid JSON, or CSV with quotes around any text that holds the separator"
            )
    if not tally["kept"]:
        why = f" but for {describe_counts(left_out)}" if left_out else ""
        raise InputError(f"{paths} has no rows{why}: check the export and the column flags")
    checks.check_not_rounded(tally, "user_id")
    checks.check_labels(tally)


def _present(tables: Sequence[Table], columns: PostColumns, tally: Tally) -> list[str]:
    """The columns that the input has. JSON declares none, so there a column needs a value."""
    declaring = [table for table in tables if table.format != "json"]
    present = [
        name
        for name in _COLUMNS
        if tally[name] or any(columns.declared(table, name) for table in declaring)
    ]
    if "features" not in present and tally["blank"] == tally["kept"]:
        raise InputError("no post has any text: check the export and --text-col")
    if columns.label_required and "label" in columns.chosen and "label" not in present:
        raise InputError(f"no post has a value for {columns.chosen['label']}: check --label-col")
    return present


def _notes(tally: Tally) -> list[str]:
    notes = {
        "rounded message_id": "message ids that a spreadsheet rounded are unusable, and left empty",
        "garbled": "posts kept with \ufffd for bytes that are not UTF-8 (save the file as UTF-8)",
        "blank": "posts kept with no text",
    }
    return [f"{note}: {tally[name]:,}" for name, note in notes.items() if tally[name]]


def _kept_rows(rows: DataFrame, present: Sequence[str], tally: Tally) -> DataFrame:
    """The final columns. Whatever the tally found no need for stays out of the plan."""
    if any(tally[reason] for reason in REASONS):
        rows = rows.where(F.col(REASON).isNull())
    mended = {"text": F.coalesce(F.make_valid_utf8("text"), F.lit(""))}
    if tally["minus labels"]:
        mended["label"] = F.when(F.col("label") == -1, 0.0).otherwise(F.col("label"))
    if tally["rounded message_id"]:
        mended["message_id"] = F.when(~is_rounded(F.col("message_id")), F.col("message_id"))
    names = [name for name in ("user_id", *present) if name in rows.columns]
    return rows.select(*(mended.get(name, F.col(name)).alias(name) for name in names))
