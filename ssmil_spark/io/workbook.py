"""Excel workbooks, read and written on the driver."""

import io
import logging
import re
import warnings
from collections.abc import Iterable, Sequence
from typing import Any

from pyspark.sql import SparkSession
from pyspark.sql import functions as F

from ssmil_spark.errors import InputError
from ssmil_spark.io.columns import (
    Request,
    Table,
    find_header,
    header_positions,
    likeliest_header,
    make_table,
)
from ssmil_spark.io.files import File
from ssmil_spark.io.storage import read_bytes

log = logging.getLogger(__name__)

MAX_ROWS = 1_048_575  # below the header
_MAX_CELL_CHARACTERS = 32_767
_EXACT_NUMBERS = 1e15  # a spreadsheet keeps 15 digits
_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
_WIDTHS = {"text": 80, "keywords": 50}


def read_workbook(spark: SparkSession, file: File, request: Request) -> list[Table]:
    """One table for each visible sheet that has the required columns."""
    sheets = _sheets(read_bytes(spark, file.uri), file.name)
    tables = []
    for rows in sheets:
        if (index := find_header(rows, request)) is None:
            continue
        positions = header_positions(rows[index], request, file.name)
        records = [
            [row[at] or None if at < len(row) else None for at in positions.values()]
            for row in rows[index + 1 :]
            if any(row) and row != rows[index]
        ]
        names = [f"f{at}" for at in range(len(positions))]
        frame = spark.createDataFrame(
            spark.sparkContext.parallelize(records, 1 + len(records) // 50_000),
            ", ".join(f"{name} string" for name in names),
        )
        columns = {path: F.col(name) for path, name in zip(positions, names, strict=True)}
        tables.append(make_table(frame, columns, "xlsx", file=F.lit(file.uri)))
    if not tables:
        header = likeliest_header((row for rows in sheets for row in rows[:10]), request)
        header_positions(header, request, file.name)
    return tables


def workbook_bytes(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> bytes:
    """A sheet in which every string is text, whatever it looks like."""
    from openpyxl import Workbook  # slow to import, and most runs need none
    from openpyxl.cell import WriteOnlyCell
    from openpyxl.utils import get_column_letter

    book = Workbook(write_only=True)
    sheet = book.create_sheet("results")
    sheet.freeze_panes = "A2"
    for index, name in enumerate(header, start=1):
        sheet.column_dimensions[get_column_letter(index)].width = _WIDTHS.get(name, 22)
    shortened = 0

    def cell(value: Any) -> Any:
        nonlocal shortened
        if not isinstance(value, str):
            return value
        units = value.encode("utf-16-le")  # Excel counts an emoji as two
        if len(units) > 2 * _MAX_CELL_CHARACTERS:
            shortened += 1
            value = units[: 2 * _MAX_CELL_CHARACTERS - 2].decode("utf-16-le", "ignore") + "…"
        text = WriteOnlyCell(sheet, _NOT_IN_XML.sub(" ", value))
        text.data_type, text.number_format = "s", "@"
        return text

    sheet.append([cell(name) for name in header])
    for row in rows:
        sheet.append([cell(value) for value in row])
    if shortened:
        log.warning("texts cut to fit a cell: %d; CSV and Parquet keep them whole", shortened)
    data = io.BytesIO()
    book.save(data)
    return data.getvalue()


def _sheets(data: bytes, name: str) -> list[list[list[str]]]:
    from openpyxl import load_workbook

    sheets = []
    try:
        with warnings.catch_warnings(action="ignore"):  # about styles and extensions
            for sheet in load_workbook(io.BytesIO(data), read_only=True, data_only=True).worksheets:
                if sheet.sheet_state == "visible":
                    sheet.reset_dimensions()  # some programs record a wrong size
                    sheets.append([[_shown(cell) for cell in row] for row in sheet.iter_rows()])
    except Exception as error:  # openpyxl lets through whatever its zip and XML readers raise
        raise InputError(
            f"{name} is not a readable workbook ({error}): save it again as .xlsx, with no password"
        ) from error
    return sheets


def _shown(cell: Any) -> str:
    value = cell.value
    if isinstance(value, int | float) and not isinstance(value, bool):
        if abs(value) >= _EXACT_NUMBERS:
            return f"{value:.5E}"
        if value == int(value):
            zeros = re.fullmatch("0+", cell.number_format or "")  # 7 shown as 007
            return str(int(value)).zfill(len(zeros[0]) if zeros else 0)
    return "" if value is None else str(value).strip()
