"""Single values: ids, labels, and text that a spreadsheet must not take for something else."""

from collections.abc import Sequence
from string import ascii_lowercase, ascii_uppercase

from pyspark.sql import Column
from pyspark.sql import functions as F
from pyspark.sql.types import (
    BooleanType,
    DataType,
    DoubleType,
    FloatType,
    IntegralType,
    NumericType,
)

from ssmil_spark.io.columns import Table

_SPACES = " \t\r\n\u00a0\u200b\ufeff\0"
_POSITIVE = ["1", "yes", "y", "true", "t", "positive", "pos"]
_NEGATIVE = ["0", "no", "n", "false", "f", "negative", "neg"]
_UNLABELLED = ["", "-", "?", "na", "n/a", "#n/a", "nan", "<na>", "null", "\\n", "unknown", "unsure"]
_TOTALS = ["total", "totals", "total:", "grand total", "sum"]
_NUMBER = r"^[+-]?\d+(\.\d*)?(e[+-]?\d{1,3})?$"
_ROUNDED = r"^\d([.,]\d+[eE]\+?|[eE]\+)\d\d$"

_MONTH = "(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}"
# What a spreadsheet would run as a formula, or turn into a number, a date or a truth value.
# Whole numbers of up to 11 digits come back from it unchanged.
AT_RISK = (
    r"(?i)'*+(?:[\t\r]|[\s\u00a0]*+[=+\-@＝＋－＠]|(?!(?:0|[1-9]\d{0,10})\z)"
    rf"(?:(?=\D*+\d)[\d\s.,:/%$€£()+-]*+(?:e[+-]?\d+|[ap]m|{_MONTH}[\d\s.,/-]*+)?|true|false)\z)"
)


def ascii_lower(text: Column) -> Column:
    """Spark's `lower` spends three seconds on Unicode tables at its first use."""
    return F.translate(text, ascii_uppercase, ascii_lowercase)


def as_sheet_text(text: Column) -> Column:
    """Put an apostrophe before a value that a spreadsheet would run or change."""
    return F.when(text.rlike(f"^{AT_RISK}"), F.concat(F.lit("'"), text)).otherwise(text)


def from_sheet_text(text: Column) -> Column:
    """The inverse of `as_sheet_text`."""
    plain = F.regexp_replace(text, f"^'(?={AT_RISK})", "")
    return F.when(text.startswith("'"), plain).otherwise(text)


def id_of(table: Table, paths: Sequence[str]) -> Column | None:
    """The first id that a row has among `paths`, as text."""
    ids = [_id_text(column, kind, table) for column, kind in table.find(paths)]
    return F.coalesce(*ids) if ids else None


def is_rounded(id_text: Column) -> Column:
    """Whether an id went through a floating-point number, as 1.84300E+18 did."""
    return (id_text.contains("E") | id_text.contains("e+")) & id_text.rlike(_ROUNDED)


def is_total(first_cell: Column) -> Column:
    return ascii_lower(first_cell).isin(_TOTALS)


def label_value(column: Column, data_type: DataType) -> Column:
    """1.0, 0.0, null for an unlabelled row, and NaN for a value that is no label."""
    signed = signed_label(column, data_type)
    return F.when(signed == -1, 0.0).otherwise(signed)


def signed_label(column: Column, data_type: DataType) -> Column:
    """As `label_value`, but -1 stays: beside 0 and 1 it may mean unlabelled, so it is refused."""
    if isinstance(data_type, BooleanType):
        return column.cast("double")
    if isinstance(data_type, NumericType):
        number = column.cast("double")
        return F.when(number.isin(1.0, 0.0, -1.0), number).when(
            number.isNotNull() & ~F.isnan(number), float("nan")
        )
    word = ascii_lower(F.btrim(column.cast("string"), F.lit(_SPACES + "'")))
    digits = F.translate(word, ",−０１", ".-01")
    number = F.when(digits.rlike(_NUMBER), digits.cast("double"))
    return (
        F.when(word.isNull() | word.isin(_UNLABELLED), None)
        .when(word.isin(_POSITIVE), 1.0)
        .when(word == "-1", -1.0)
        .when(word.isin(_NEGATIVE), 0.0)
        .when(number.isin(1.0, 0.0, -1.0), number)
        .otherwise(float("nan"))
    )


def _id_text(column: Column, kind: DataType, table: Table) -> Column:
    if isinstance(kind, IntegralType):
        return column.cast("string")
    if isinstance(kind, DoubleType | FloatType):
        exact = F.abs(column) < (2**53 if isinstance(kind, DoubleType) else 2**24)
        return (
            F.when(F.isnan(column), None)
            .when(~exact, F.format_string("%.5E", column))
            .when(column % 1 == 0, column.cast("long").cast("string"))
            .otherwise(column.cast("string"))
        )
    text = column.cast("string")
    text = F.trim(text) if table.format == "parquet" else F.btrim(text, F.lit(_SPACES))
    if table.is_sheet:
        text = F.regexp_replace(text, f'^\'(?={AT_RISK})|^="(.*)"$', "$1")
    # pandas writes 12 as 12.0 in a column that has a gap.
    whole = F.regexp_replace(text, r"^(\d+)\.0$", "$1")
    return F.when(text.endswith(".0"), whole).when(text != "", text)
