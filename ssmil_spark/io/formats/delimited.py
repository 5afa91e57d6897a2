"""CSV and TSV. The dialect is worked out from a file's start, and Arrow parses the whole."""

import csv
import io
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa
from pyarrow import csv as arrow_csv

from ssmil_spark.io.cells import as_text
from ssmil_spark.io.formats.fields import Fields, Piece, Records
from ssmil_spark.io.formats.quotes import QuoteMender
from ssmil_spark.io.formats.sheets import HEADER_SEARCH_ROWS, Header

_SEPARATORS = ",;\t|"
# How a quote is written inside a field: Python's options, then Arrow's.
_QUOTINGS: dict[str, tuple[dict[str, Any], dict[str, Any]]] = {
    "doubled": ({}, {}),
    "backslash": ({"escapechar": "\\", "doublequote": False}, {}),  # mended to doubled ones
    "plain": ({"quoting": csv.QUOTE_NONE}, {"quote_char": False}),
}
csv.field_size_limit(2**31 - 1)


@dataclass(frozen=True)
class DelimitedLayout:
    header: Header
    separator: str
    quoting: str
    splits_at_lines = False  # a quoted field may hold line breaks

    @classmethod
    def of(cls, file: str, head: str, whole: bool, fields: Fields) -> "DelimitedLayout":
        tried = {separator: _first_rows(head, separator) for separator in _SEPARATORS}
        for separator, rows in tried.items():  # noqa: B007
            if header := Header.among(rows, fields, file):
                break
        else:
            header = Header.likeliest(
                (r for rows in tried.values() for r in rows[:10]), fields, file
            )
        return cls(header, separator, _quoting(head, whole, separator, header.width))

    def pieces(self, stream: BinaryIO) -> Iterator[Piece]:
        mender = QuoteMender(self.separator, self.quoting, self.header)
        for data, swallowed in mender.whole_rows(stream):
            yield partial(self._parse, data, swallowed)

    def _parse(self, data: bytes, swallowed: list[tuple[str, int]]) -> Records:
        width, ragged = self.header.width, list[list[str]]()
        options = {} if self.quoting == "backslash" else _QUOTINGS[self.quoting][0]

        def set_aside(row: arrow_csv.InvalidRow) -> str:
            ragged.extend(csv.reader([row.text], delimiter=self.separator, **options))
            return "skip"

        names = [str(at) for at in range(width)]
        text = as_text(pa.array([data.replace(b"\r\n", b"\n") + b"\n"], pa.binary()))[0].as_buffer()
        table = arrow_csv.read_csv(
            pa.BufferReader(text),
            arrow_csv.ReadOptions(use_threads=False, block_size=len(text) + 1, column_names=names),
            arrow_csv.ParseOptions(
                delimiter=self.separator,
                newlines_in_values=True,
                invalid_row_handler=set_aside,
                **_QUOTINGS[self.quoting][1],
            ),
            arrow_csv.ConvertOptions(
                check_utf8=False, column_types=dict.fromkeys(names, pa.string())
            ),
        )
        too_long = [row[0] for row in ragged if "".join(row[width:]).strip()]
        usable = [row for row in ragged if not "".join(row[width:]).strip()]
        columns = [
            pa.concat_arrays([*column.chunks, more])
            for column, more in zip(table.columns, self.header.columns_of(usable), strict=True)
        ]
        short = np.append(np.zeros(table.num_rows, bool), [len(row) < width for row in usable]) > 0
        return replace(
            self.header.records(columns, short), unreadable=too_long, swallowed=swallowed
        )


def _first_rows(head: str, separator: str) -> list[list[str]]:
    rows = csv.reader(io.StringIO(head, newline=None), delimiter=separator, skipinitialspace=True)
    return [[cell.strip() for cell in row] for row in islice(rows, HEADER_SEARCH_ROWS)]


def _quoting(head: str, whole: bool, separator: str, width: int) -> str:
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
    return "doubled"
