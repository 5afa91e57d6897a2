"""Writing a table as CSV or .xlsx for people, or as Parquet for programs."""

import csv
import io
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import PurePosixPath
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from ssmil_spark.errors import InputError
from ssmil_spark.io.cells import MISSING, as_sheet_text, as_text, from_sheet_text
from ssmil_spark.io.formats import workbook
from ssmil_spark.io.formats.parquet import for_spark
from ssmil_spark.io.locations import Location, explained
from ssmil_spark.io.zones import Zone
from ssmil_spark.users.blocks import column
from ssmil_spark.users.vectors import is_number_array, is_vector

_MISSING = frozenset(MISSING)


def table_format(path: object) -> str:
    ending = PurePosixPath(str(path)).suffix.lower()
    if ending not in (".csv", ".xlsx", ".parquet"):
        raise InputError(f"cannot tell the format of {path}: end it in .csv, .xlsx or .parquet")
    return ending


def write_tables(path: Location, tables: Iterable[pa.Table], schema: pa.Schema, zone: Zone) -> None:
    """Write these columns of the tables, end to end, in the format that the path's ending names."""
    ending = table_format(path)
    if ending == ".parquet":
        write_parquet(path, tables, schema)
        return
    if any(is_vector(field.type) for field in schema):
        raise InputError("feature vectors do not fit in a sheet: end the output in .parquet")
    rows = (row for table in tables for row in _rows_for_people(table, schema.names, ending, zone))
    if ending == ".xlsx":
        path.write_bytes(workbook.workbook_bytes(schema.names, _within_a_sheet(rows)))
        return
    # Without a BOM, Excel assumes a local code page.
    with explained(path), io.TextIOWrapper(path.create(), "utf-8-sig", newline="") as file:
        plain, quoting = csv.writer(file), csv.writer(file, quoting=csv.QUOTE_NONNUMERIC)
        plain.writerow(schema.names)
        for row in rows:  # a bare NA would be read as missing
            (plain if _MISSING.isdisjoint(row) else quoting).writerow(row)


def write_parquet(folder: Location, tables: Iterable[pa.Table], schema: pa.Schema) -> None:
    with (
        explained(folder),
        (folder / "part-00000.parquet").create() as file,
        pq.ParquetWriter(file, for_spark(schema)) as writer,
    ):
        for table in tables:
            writer.write_table(table.select(schema.names).cast(schema))


def _rows_for_people(
    table: pa.Table, names: list[str], ending: str, zone: Zone
) -> Iterator[tuple[Any, ...]]:
    """One number or one string in each cell."""
    columns = []
    for name in names:
        cells = column(table, name)
        if pa.types.is_timestamp(cells.type):
            seconds = pc.floor_temporal(zone.clock_times(cells), unit="second")
            cells = seconds.cast(pa.timestamp("s")).cast(pa.string())
        elif pa.types.is_string(cells.type) or pa.types.is_list(cells.type):
            cells = _joined(cells) if pa.types.is_list(cells.type) else cells
            if ending == ".csv":
                cells = as_sheet_text(cells)
            elif name.endswith("_id"):  # the reader would drop an id's own apostrophe
                cells = pc.if_else(
                    pc.equal(from_sheet_text(cells), cells), cells, as_sheet_text(cells)
                )
        columns.append(cells.to_pylist())
    return zip(*columns, strict=True)


def _joined(lists: pa.Array) -> pa.Array:
    if is_number_array(lists.type):
        return pc.replace_substring(as_text(lists), " ", "")
    items = lists.values
    if pa.types.is_struct(items.type):
        keywords, contributions = items.flatten()
        signed = pa.array(
            [f"({value:+.2f})" for value in contributions.to_numpy().tolist()], pa.string()
        )
        items = pc.binary_join_element_wise(keywords, signed, " ")
    joined = pc.binary_join(pa.ListArray.from_arrays(lists.offsets, items.fill_null("")), "; ")
    return pc.if_else(lists.is_valid(), joined, None)


def _within_a_sheet(rows: Iterable[tuple[Any, ...]]) -> list[tuple[Any, ...]]:
    if len(first := list(islice(rows, workbook.MAX_ROWS + 1))) > workbook.MAX_ROWS:
        raise InputError(
            f"the result has more than the {workbook.MAX_ROWS:,} rows that a sheet holds: "
            "end the output in .csv or .parquet"
        )
    return first
