"""From a user's DataFrame to the narrow, flat columns that the executors read."""

from collections.abc import Iterator
from contextlib import contextmanager

from pyspark.ml.linalg import VectorUDT
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql.types import ArrayType, BooleanType, NumericType, StringType, StructField

from ssmil_spark.cluster import rows
from ssmil_spark.errors import InputError
from ssmil_spark.io.cells import signed_label
from ssmil_spark.io.columns import quoted
from ssmil_spark.solver.bags import UNLABELLED


def field_of(frame: DataFrame, name: str) -> StructField:
    if name not in frame.columns:
        raise InputError(f"there is no column {name!r}; found {', '.join(frame.columns)}")
    return frame.schema[name]


def named(frame: DataFrame, name: str) -> Column:
    return F.col(quoted(field_of(frame, name).name))


def key_column(frame: DataFrame, user_col: str) -> Column:
    user = named(frame, user_col)
    return F.when(user.isNotNull(), F.xxhash64(user)).alias(rows.KEY)


def label_column(frame: DataFrame, label_col: str | None) -> Column:
    if label_col is None:
        return F.lit(UNLABELLED).cast("byte").alias(rows.LABEL)
    label = signed_label(named(frame, label_col), frame.schema[label_col].dataType)
    code = F.nanvl(label, F.lit(float(rows.NOT_A_LABEL))).cast("byte")
    return F.coalesce(code, F.lit(UNLABELLED).cast("byte")).alias(rows.LABEL)


def text_column(frame: DataFrame, text_col: str) -> Column:
    kind = field_of(frame, text_col).dataType
    if not isinstance(kind, StringType):
        raise InputError(f"the column {text_col!r} must hold text, not {kind.simpleString()}")
    return F.make_valid_utf8(named(frame, text_col)).alias(rows.TEXT)


def feature_columns(frame: DataFrame, features_col: str) -> list[Column]:
    kind, features = field_of(frame, features_col).dataType, named(frame, features_col)
    if isinstance(kind, ArrayType) and isinstance(kind.elementType, NumericType | BooleanType):
        return [features.cast("array<double>").alias(rows.VALUES)]
    if not isinstance(kind, VectorUDT):
        raise InputError(
            f"the column {features_col!r} must hold ML vectors or arrays of numbers, "
            f"not {kind.simpleString()}"
        )
    parts = {"size": rows.SIZE, "indices": rows.INDICES, "values": rows.VALUES}
    return [F.unwrap_udt(features)[part].alias(name) for part, name in parts.items()]


def feature_names(field: StructField, width: int) -> list[str]:
    """The names that an earlier stage left in the column's metadata, or x0, x1 and so on."""
    groups = field.metadata.get("ml_attr", {}).get("attrs", {}).values()
    known = {item["idx"]: item.get("name") for group in groups for item in group}
    return [known.get(column) or f"x{column}" for column in range(width)]


@contextmanager
def naming_users(frame: DataFrame, user_col: str) -> Iterator[None]:
    """Put the user's id into a worker's complaint about them."""
    try:
        yield
    except rows.UserFault as fault:
        theirs = frame.where(key_column(frame, user_col) == fault.key)
        found = theirs.select(named(frame, user_col)).first()
        raise InputError(f"user {found[0]} has {fault.problem}" if found else str(fault)) from None
