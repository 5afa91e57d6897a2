"""One pass that counts what is wrong with the rows, and the errors that follow from it."""

from collections.abc import Mapping
from urllib.parse import unquote

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from ssmil_spark.errors import InputError
from ssmil_spark.io.cells import is_rounded
from ssmil_spark.io.columns import FILE
from ssmil_spark.io.files import shown

LABEL_TEXT = "_label_text"  # a label as it was written


class Tally:
    """Counts by file, all from one Spark job. A condition counts rows; a number is summed."""

    def __init__(self, frame: DataFrame, counters: Mapping[str, Column]) -> None:
        self._frame, self._counters = frame, counters
        sums = [F.sum(counter.cast("long")) for counter in counters.values()]
        self.by_file = {
            row[0]: {name: count or 0 for name, count in zip(counters, row[1:], strict=True)}
            for row in sorted(frame.groupBy(FILE).agg(*sums).collect())
        }

    def __getitem__(self, name: str) -> int:
        return sum(counts.get(name, 0) for counts in self.by_file.values())

    def example(self, name: str, column: str) -> tuple[str, str]:
        """A file that has such a row, and the row's value in `column`."""
        rows = self._frame.where(self._counters[name].cast("long") > 0)
        file, value = rows.select(FILE, F.substring(column, 1, 60)).take(1)[0]
        return file_name(file), value


def file_name(uri: str) -> str:
    return shown(unquote(uri))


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
        if counts.get("zero labels") and counts.get("minus labels"):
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
