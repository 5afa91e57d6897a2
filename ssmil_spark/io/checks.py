"""One pass that counts what is wrong with the rows, and the errors that follow from it."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from functools import reduce
from urllib.parse import unquote

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from ssmil_spark.errors import InputError
from ssmil_spark.io.cells import is_rounded
from ssmil_spark.io.columns import FILE
from ssmil_spark.io.files import shown

LABEL_TEXT = "_label_text"  # a label as it was written


class Tally:
    """Counts by file, all from one Spark job: rows that meet each condition, and `sums`."""

    def __init__(
        self,
        frame: DataFrame,
        conditions: Mapping[str, Column],
        sums: Mapping[str, Column] | None = None,
    ) -> None:
        sums = sums or {}
        self._frame = frame
        self._conditions = {**conditions, **{name: value > 0 for name, value in sums.items()}}
        # One bit for each condition and one count cost far less than a sum for each.
        bits = (F.when(met, 1 << bit).otherwise(0) for bit, met in enumerate(conditions.values()))
        mask = reduce(lambda mask, bit: mask.bitwiseOR(bit), bits)
        groups = frame.groupBy(FILE, mask).agg(F.count("*"), *map(F.sum, sums.values()))
        self.by_file: dict[str, Counter[str]] = defaultdict(Counter)
        for file, met, count, *totals in sorted(groups.collect()):
            counts = self.by_file[file]
            counts.update({name: count for bit, name in enumerate(conditions) if met >> bit & 1})
            counts.update({name: total or 0 for name, total in zip(sums, totals, strict=True)})

    def __getitem__(self, name: str) -> int:
        return sum(counts[name] for counts in self.by_file.values())

    def example(self, name: str, column: str) -> tuple[str, str]:
        """A file that has such a row, and the row's value in `column`."""
        rows = self._frame.where(self._conditions[name])
        file, value = rows.select(FILE, F.substring(column, 1, 60)).take(1)[0]
        return file_name(file), value


def file_name(uri: str) -> str:
    return shown(unquote(uri))


def require_labels(posts: DataFrame) -> None:
    if "label" not in posts.columns:
        raise InputError(
            "the input has no labels: give --labels, or name a column with --label-col"
        )


def label_counters(kept: Column) -> dict[str, Column]:
    label = F.col("label")
    return {
        "bad labels": kept & F.isnan(label),
        "zero labels": kept & (label == 0),
        "minus labels": kept & (label == -1),
    }


def check_labels(tally: Tally) -> None:
    if tally["bad labels"]:
        file, value = tally.example("bad labels", LABEL_TEXT)
        raise InputError(
            f"{file} has the label {value!r}: use 1/0, 1/-1, yes/no or true/false, "
            "and leave it empty where there is none"
        )
    for file, counts in tally.by_file.items():
        if counts["zero labels"] and counts["minus labels"]:
            raise InputError(
                f"{file_name(file)} has both 0 and -1 as labels, so -1 could mean negative or "
                "unlabelled: use one of them, and leave the label empty where there is none"
            )


def rounded_counter(column: str, kept: Column) -> dict[str, Column]:
    return {f"rounded {column}": kept & is_rounded(F.col(column))}


def check_not_rounded(tally: Tally, column: str) -> None:
    if tally[f"rounded {column}"]:
        file, value = tally.example(f"rounded {column}", column)
        raise InputError(
            f"{file} has a {column} that a spreadsheet rounded, {value}, so that two "
            f"{'people' if column == 'user_id' else 'posts'} would become one: "
            "export it again with the ids as text"
        )


def no_match_error(subject: str, what: str, table: DataFrame, posts: DataFrame) -> InputError:
    ours, theirs = (frame.agg(F.min(f"{what}_id")).collect()[0][0] for frame in (table, posts))
    return InputError(
        f"{subject} match no {what} of the input: they have ids such as {ours!r}, and the input "
        f"has {theirs!r}; use the same kind of id in both"
    )
