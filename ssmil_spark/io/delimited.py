"""CSV and TSV. The layout is worked out from a file's start; Spark parses the whole."""

import csv
import io
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import islice
from operator import and_, or_
from typing import Any

from pyspark.sql import Column, SparkSession
from pyspark.sql import functions as F

from ssmil_spark.io.columns import (
    Request,
    Table,
    find_header,
    header_positions,
    likeliest_header,
    make_table,
)
from ssmil_spark.io.files import File, literal

_SEPARATORS = ",;\t|"
# How a quote is written inside a field: Python's options, then Spark's.
_QUOTINGS: dict[str, tuple[dict[str, Any], dict[str, str]]] = {
    "doubled": ({}, {"escape": '"'}),
    "backslash": ({"escapechar": "\\", "doublequote": False}, {"escape": "\\"}),
    "plain": ({"quoting": csv.QUOTE_NONE}, {"quote": ""}),
}
_PADDING = ' \t\r\n"\ufeff'
_SPARE_FIELDS = 8
_RAGGED = "_ragged"


@dataclass(frozen=True)
class DelimitedLayout:
    separator: str
    line_end: str
    quoting: str
    well_quoted: bool | None  # None where the head is not the whole file
    top_rows: tuple[tuple[str, ...], ...]  # any titles, then the header
    positions: tuple[tuple[str, int], ...]

    @classmethod
    def of(cls, file: File, head: str, whole: bool, request: Request) -> "DelimitedLayout":
        tried = {separator: _first_rows(head, separator) for separator in _SEPARATORS}
        for separator, rows in tried.items():  # noqa: B007
            if (index := find_header(rows, request)) is not None:
                top_rows = rows[: index + 1]
                break
        else:
            candidates = (row for rows in tried.values() for row in rows[:10])
            top_rows = [tuple(likeliest_header(candidates, request))]
        positions = header_positions(top_rows[-1], request, file.name)
        first_break = re.search(r"\r*\n|\r", head)
        quoting = _quoting(head, whole, separator, len(top_rows[-1]))
        return cls(
            separator,
            "\r" if first_break and first_break[0] == "\r" else "\n",
            quoting or "doubled",
            quoting is not None if whole else None,
            tuple(row for row in top_rows if any(row)),
            tuple(positions.items()),
        )

    def read(self, spark: SparkSession, files: Sequence[File]) -> Table:
        width = len(self.top_rows[-1])
        options = {
            "sep": self.separator,
            "ignoreLeadingWhiteSpace": "true",
            "ignoreTrailingWhiteSpace": "true",
            **_QUOTINGS[self.quoting][1],
        }
        frame = (
            spark.read.options(multiLine=True, lineSep=self.line_end, **options)
            .option("columnNameOfCorruptRecord", _RAGGED)
            .schema(f"{_strings(width)}, {_RAGGED} string")
            .csv([literal(file.uri) for file in files])
        )
        cells = [F.col(f"f{index}") for index in range(width)]
        # Spark can skip a first line only, and joined files repeat their header further down.
        on_top = reduce(or_, (_equals(cells, row) for row in self.top_rows))
        frame = frame.where(F.coalesce(*cells, F.lit(None)).isNotNull() & ~on_top)

        ragged = F.col(_RAGGED).isNotNull()
        wider = F.from_csv(F.col(_RAGGED), _strings(width + _SPARE_FIELDS), options)
        spare = F.coalesce(*(wider[f"f{width + index}"] for index in range(_SPARE_FIELDS)))
        swallowed = F.greatest(*(self._lines_swallowed(cell, ragged) for cell in cells), F.lit(0))
        return make_table(
            frame,
            {path: F.replace(cells[at], F.lit("\r\n"), F.lit("\n")) for path, at in self.positions},
            "csv",
            file=F.col("_metadata.file_path"),
            unreadable=F.greatest(swallowed, (ragged & spare.isNotNull()).cast("int")),
            short=ragged,
        )

    def _lines_swallowed(self, cell: Column, ragged: Column) -> Column:
        """A quote that is never closed pulls the rows after it into its field.

        The parser then keeps the opening quote, or runs into the end of the file.
        """
        if self.well_quoted or self.quoting == "plain":
            return F.lit(0)
        separator = re.escape(self.separator)
        fields = [rf"(?! )[^\n{separator}]*+"] * len(self.top_rows[-1])
        fields[self.positions[0][1]] = rf"[^\s{separator}]++\r?"  # an id
        row = rf"\n{separator.join(fields)}(?:\n|\z)"
        at_end = F.lit(self.well_quoted is False) | cell.endswith("\n") | ragged
        swallows = cell.rlike(rf'^"[^"]*{row}') | (at_end & cell.rlike(rf'^[^"]*{row}'))
        return F.when(cell.contains("\n") & swallows, F.regexp_count(cell, F.lit(r"\n[^\n]")) + 1)


def _strings(width: int) -> str:
    return ", ".join(f"f{index} string" for index in range(width))


def _equals(cells: Sequence[Column], row: Sequence[str]) -> Column:
    values = [*row, *[""] * len(cells)]
    tests = (
        F.btrim(F.coalesce(cell, F.lit("")), F.lit(_PADDING)) == value.strip(_PADDING)
        for cell, value in zip(cells, values, strict=False)
    )
    return reduce(and_, islice(tests, max(4, next(i for i, v in enumerate(row) if v) + 1)))


def _first_rows(head: str, separator: str) -> list[tuple[str, ...]]:
    rows = csv.reader(io.StringIO(head, newline=None), delimiter=separator, skipinitialspace=True)
    return [tuple(cell.strip() for cell in row) for row in islice(rows, 100)]


def _quoting(head: str, whole: bool, separator: str, width: int) -> str | None:
    """Spreadsheets double a quote, Spark puts a backslash before it, and many TSVs do neither."""
    for name, (options, _) in _QUOTINGS.items():
        if (name == "plain" and separator != "\t") or (name == "backslash" and '\\"' not in head):
            continue
        lines = io.StringIO(head, newline=None)
        rows = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True, **options)
        try:
            widths = [len(row) for row in rows if row]
        except csv.Error:
            if not whole and not lines.read(1):  # the head ends inside a field
                return name
            continue
        # Python takes almost anything for one of the other two, so their rows must line up.
        if name == "doubled" or set(widths if whole else widths[:-1]) == {width}:
            return name
    return None
