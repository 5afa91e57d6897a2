"""CSV and TSV. The dialect is worked out from a file's start, and Arrow parses the whole."""

import csv
import io
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from ssmil_spark.errors import InputError
from ssmil_spark.io import streams
from ssmil_spark.io.cells import MISSING, as_text, null_where
from ssmil_spark.io.formats.fields import Fields, Piece, Records
from ssmil_spark.io.formats.quotes import QuoteMender, Rows
from ssmil_spark.io.formats.sheets import HEADER_SEARCH_ROWS, Header

_SEPARATORS = ",;\t|"
# How a quote is written inside a field: Python's options, then Arrow's.
_QUOTINGS: dict[str, tuple[dict[str, Any], dict[str, Any]]] = {
    "doubled": ({}, {}),
    "backslash": ({"escapechar": "\\", "doublequote": False}, {}),  # mended to doubled ones
    "plain": ({"quoting": csv.QUOTE_NONE}, {"quote_char": False}),
}
_R_HEADER = re.compile(r'(?:"[^"\n]*"[,;\t ])*"[^"\n]*"\r?\n"')
_DOUBLED = re.compile(r'[\t\n]"[^"\t]*+""\w[^"\t]*+""')
csv.field_size_limit(2**31 - 1)


@dataclass(frozen=True)
class DelimitedLayout:
    header: Header
    separator: str
    quoting: str
    doubted: bool  # as QuoteMender takes it
    returns_only: bool  # lines end as on an old Mac
    splits_at_lines = False  # a quoted field may hold line breaks

    @staticmethod
    def needs_more(head: str) -> bool:
        """A header of thousands of names may be longer than the head."""
        return "\n" not in head and "\r" not in head

    @classmethod
    def of(cls, file: str, head: str, whole: bool, fields: Fields) -> DelimitedLayout:
        if "\0" in head[:16]:
            raise InputError(f"{file} is not text in a known encoding: name one with `encoding`")
        separators = _SEPARATORS + " " * bool(_R_HEADER.match(head))
        tried = {}
        for separator in separators:
            rows = tried[separator] = _first_rows(head, separator)
            if header := Header.among(rows, fields, file):
                break
        else:
            header = Header.likeliest(
                (r for rows in tried.values() for r in rows[:10]), fields, file
            )
        if _has_row_names(head, whole, separator, header):
            header = header.after_row_names()
        quoting = _quoting(head, whole, separator, header.width)
        doubted = separator == "\t" and not (_R_HEADER.match(head) or _DOUBLED.search(head))
        returns_only = bool(re.match(r"[^\n\r]*\r(?![\r\n])", head))
        return cls(header, separator, quoting, doubted, returns_only)

    def pieces(self, stream: BinaryIO) -> Iterator[Piece]:
        if self.returns_only:
            stream = streams.joined(chunk.replace(b"\r", b"\n") for chunk in streams.chunks(stream))
        mender = QuoteMender(self.separator, self.quoting, self.header, self.doubted)
        for rows in mender.whole_rows(stream):
            yield partial(self._parse, rows)

    def _parse(self, rows: Rows) -> Records:
        width, ragged = self.header.width, list[list[str]]()
        options = {} if self.quoting == "backslash" else _QUOTINGS[self.quoting][0]

        def set_aside(row: arrow_csv.InvalidRow) -> str:
            ragged.extend(csv.reader([row.text], delimiter=self.separator, **options))
            return "skip"

        names = [str(at) for at in range(width)]
        wanted = list({names[at] for at in self.header.positions.values()})
        data = rows.data.replace(b"\r\n", b"\n") + b"\n"
        text = as_text(pa.array([data], pa.binary()))[0].as_buffer()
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
                check_utf8=False,
                column_types=dict.fromkeys(wanted, pa.string()),
                include_columns=wanted,
                null_values=MISSING,
                strings_can_be_null=True,
                quoted_strings_can_be_null=False,
            ),
        )
        too_long = [row[0] for row in ragged if "".join(row[width:]).strip()]
        usable = [row for row in ragged if not "".join(row[width:]).strip()]
        columns = {
            path: pa.concat_arrays(
                [
                    *table[names[self.header.positions[path]]].chunks,
                    null_where(pc.is_in(more, pa.array(MISSING)), more),
                ]
            )
            for path, more in self.header.columns_of(usable).items()
        }
        short = np.append(np.zeros(table.num_rows, bool), [len(row) < width for row in usable]) > 0
        return replace(
            self.header.records(columns, short),
            unreadable=too_long,
            swallowed=rows.swallowed,
            stray_quotes=rows.stray_quotes,
        )


def _first_rows(head: str, separator: str, **options: Any) -> list[list[str]]:
    lines = io.StringIO(head, newline=None)
    rows = csv.reader(lines, delimiter=separator, skipinitialspace=True, **options)
    return [[cell.strip() for cell in row] for row in islice(rows, HEADER_SEARCH_ROWS)]


def _has_row_names(head: str, whole: bool, separator: str, header: Header) -> bool:
    """R's write.table starts each row with a name, for which the header has no cell."""
    rows = _first_rows(head, separator, escapechar="\\")  # R puts one before a quote
    rows = list(filter(None, rows if whole else rows[:-1]))
    names = [row[0] for row in rows[1:]]
    if not names or len(set(names)) < len(names):
        return False
    if any(len(row) != len(rows[0]) + 1 for row in rows[1:]) or len(rows[0]) != header.width:
        return False
    if any(row[-1] for row in rows[1:]):
        return bool(_R_HEADER.match(head)) or (separator == "\t" and all(map(str.isdigit, names)))
    # Or else each line ends in a separator, as some programs write it.
    if _R_HEADER.match(head) and re.search(
        rf'\n.*{re.escape(separator)}""\r?$', head, re.MULTILINE
    ):
        return True
    if separator == "\t" and all(map(str.isdigit, names)):
        raise InputError(
            f"{header.file} has one more field in each row than in its header, so the first may "
            "be R's row names: save it with row.names = FALSE, or with no tab at the lines' ends"
        )
    return False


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
        if name == "doubled" or set(widths[1:] if whole else widths[1:-1]) <= {width}:
            return name
    return "doubled"
