"""Excel workbooks, read and written on the driver."""

import io
import logging
import re
import warnings
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from ssmil_spark.errors import InputError
from ssmil_spark.io.cells import EXACT_NUMBERS
from ssmil_spark.io.formats.fields import Fields, Records
from ssmil_spark.io.formats.sheets import HEADER_SEARCH_ROWS, Header

log = logging.getLogger(__name__)

MAX_ROWS = 1_048_575  # below the header
_MOST_UNPACKED_BYTES = 1000 << 20
_MAX_CELL_CHARACTERS = 32_767
_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
_WIDTHS = {"text": 80, "keywords": 50}


def read_workbook(file: str, data: bytes, fields: Fields) -> list[Records]:
    """The rows of each visible sheet that has the required columns."""
    found, tops = [], []
    for sheet in _visible_sheets(data, file):
        top = list(_rows(sheet, file, max_row=HEADER_SEARCH_ROWS))
        tops += top[:10]
        if header := Header.among(top, fields, file):
            # One formatted cell far to the right would have every row padded up to it.
            rows = _rows(sheet, file, max_col=max(header.positions.values()) + 1)
            found.append(header.records(header.columns_of(list(filter(None, rows)))))
    if not found:
        Header.likeliest(tops, fields, file)
    return found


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


def _visible_sheets(data: bytes, file: str) -> list[Any]:
    from openpyxl import load_workbook  # unlike faster readers, it tells 007 from 7 by its format

    with _explained(file):
        size = sum(part.file_size for part in zipfile.ZipFile(io.BytesIO(data)).infolist())
    if size > _MOST_UNPACKED_BYTES:
        raise InputError(
            f"{file} unpacks to more than the limit of {_MOST_UNPACKED_BYTES >> 20} MB for a "
            "workbook: save it as CSV"
        )
    with _explained(file):
        sheets = load_workbook(io.BytesIO(data), read_only=True, data_only=True).worksheets
    return [sheet for sheet in sheets if sheet.sheet_state == "visible"]


def _rows(sheet: Any, file: str, **bounds: int) -> Iterator[list[str]]:
    """An empty row has no cells."""
    sheet.reset_dimensions()  # some programs record a wrong size
    with _explained(file):
        for row in sheet.iter_rows(**bounds):
            cells = ["" if cell.value is None else _shown(cell) for cell in row]
            yield cells if any(cells) else []


@contextmanager
def _explained(file: str) -> Iterator[None]:
    try:
        with warnings.catch_warnings(action="ignore"):  # about styles and extensions
            yield
    except Exception as error:  # openpyxl lets through whatever its zip and XML readers raise
        raise InputError(
            f"{file} is not a readable workbook ({error}): save it again as .xlsx, with no password"
        ) from error


def _shown(cell: Any) -> str:
    value = cell.value
    if isinstance(value, int | float) and not isinstance(value, bool):
        if abs(value) >= EXACT_NUMBERS:
            return f"{value:.5E}"
        if value == int(value):
            zeros = re.fullmatch("0+", cell.number_format or "")  # 7 shown as 007
            return str(int(value)).zfill(len(zeros[0]) if zeros else 0)
    return str(value).strip()
