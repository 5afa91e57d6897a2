"""Writing a table as CSV or .xlsx for people, or as Parquet for programs."""

import codecs
import csv
import io
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path

from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql.types import (
    ArrayType,
    BooleanType,
    DataType,
    NumericType,
    StringType,
    StructType,
    TimestampNTZType,
    TimestampType,
    UserDefinedType,
)

from ssmil_spark.errors import InputError
from ssmil_spark.io import workbook
from ssmil_spark.io.cells import as_sheet_text
from ssmil_spark.io.columns import quoted
from ssmil_spark.io.storage import check_output, staged_output, write_bytes, write_chunks

_ROWS_PER_CHUNK = 5_000


def check_table_output(
    spark: SparkSession, path: str | Path, *, overwrite: bool, inputs: Iterable[str | Path] = ()
) -> None:
    """Refuse, before any work, what `write_table` would refuse after it."""
    _format(path)
    check_output(spark, path, overwrite=overwrite, inputs=inputs)


def write_table(
    frame: DataFrame,
    path: str | Path,
    *,
    overwrite: bool,
    inputs: Iterable[str | Path] = (),
    order_by: Sequence[str | Column] = (),
) -> None:
    """Write `frame`, sorted by `order_by`, in the format that the path's ending names."""
    spark, ending = frame.sparkSession, _format(path)
    if order_by:
        frame = frame.orderBy(*order_by)
    with staged_output(spark, path, overwrite=overwrite, inputs=inputs) as staged:
        if ending == ".parquet":
            frame.write.parquet(staged)
        elif ending == ".csv":
            write_chunks(spark, staged, _csv_chunks(_for_people(frame, ending)))
        else:
            write_bytes(spark, staged, _xlsx_bytes(_for_people(frame, ending)))


def _format(path: str | Path) -> str:
    ending = Path(path).suffix.lower()
    if ending not in (".csv", ".xlsx", ".parquet"):
        raise InputError(f"cannot tell the format of {path}: end it in .csv, .xlsx or .parquet")
    return ending


def _for_people(frame: DataFrame, ending: str) -> DataFrame:
    """One number or one string in each cell."""
    cells = []
    for field in frame.schema:
        cell, kind = F.col(quoted(field.name)), field.dataType
        if isinstance(kind, TimestampType | TimestampNTZType):
            cell = F.date_format(cell, "yyyy-MM-dd HH:mm:ss")
        elif isinstance(kind, StringType | ArrayType | UserDefinedType):
            cell = _as_text(cell, kind)
            if ending == ".csv":
                cell = as_sheet_text(cell)
            elif field.name.endswith("_id"):  # the reader would drop an id's own apostrophe
                cell = F.when(cell.startswith("'"), as_sheet_text(cell)).otherwise(cell)
        elif not isinstance(kind, NumericType | BooleanType):
            cell = cell.cast("string")
        cells.append(cell.alias(field.name))
    return frame.select(cells)


def _as_text(cell: Column, kind: DataType) -> Column:
    if isinstance(kind, UserDefinedType):
        raise InputError("feature vectors do not fit in a sheet: end the output in .parquet")
    if not isinstance(kind, ArrayType):
        return cell
    item = kind.elementType
    if isinstance(item, NumericType):
        return F.to_json(cell)
    if isinstance(item, StructType) and item.names == ["keyword", "contribution"]:
        cell = F.transform(cell, lambda k: F.format_string("%s (%+.2f)", k.keyword, k.contribution))
    return F.array_join(cell.cast("array<string>"), "; ", null_replacement="")


def _csv_chunks(frame: DataFrame) -> Iterator[bytes]:
    yield codecs.BOM_UTF8  # without it Excel assumes a local code page
    rows = frame.toLocalIterator(prefetchPartitions=True)
    batch: Sequence[Sequence[object]] = [frame.columns]
    while batch:
        text = io.StringIO()
        csv.writer(text).writerows(batch)
        yield text.getvalue().encode()
        batch = list(islice(rows, _ROWS_PER_CHUNK))


def _xlsx_bytes(frame: DataFrame) -> bytes:
    rows = list(islice(frame.toLocalIterator(), workbook.MAX_ROWS + 1))
    if len(rows) > workbook.MAX_ROWS:
        raise InputError(
            f"the result has more than the {workbook.MAX_ROWS:,} rows that a sheet holds: "
            "end the output in .csv or .parquet"
        )
    return workbook.workbook_bytes(frame.columns, rows)
