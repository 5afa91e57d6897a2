"""Excel workbooks, read and written on the driver."""

import io
import logging
import re
import warnings
from collections.abc import Iterable, Sequence
from typing import Any

from ssmil_spark.errors import InputError
from ssmil_spark.io.formats.fields import Fields, Records
from ssmil_spark.io.formats.sheets import Header

log = logging.getLogger(__name__)

MAX_ROWS = 1_048_575  # below the header
_MAX_CELL_CHARACTERS = 32_767
_EXACT_NUMBERS = 1e15  # a spreadsheet keeps 15 digits
_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
_WIDTHS = {"text": 80, "keywords": 50}


def read_workbook(file: str, data: bytes, fields: Fields) -> list[Records]:
    """The rows of each visible sheet that has the required columns."""
    sheets = _sheets(data, file)
    found = [(header, rows) for rows in sheets if (header := Header.among(rows, fields, file))]
    if not found:
        Header.likeliest((row for rows in sheets for row in rows[:10]), fields, file)
    return [header.records(header.columns_of(rows)) for header, rows in found]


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
    from openpyxl import load_workbook  # unlike faster readers, it tells 007 from 7 by its format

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
