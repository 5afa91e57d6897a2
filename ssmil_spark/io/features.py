"""Columns of features, as files and frames hold them."""

import json

import pyarrow as pa

from ssmil_spark.errors import InputError
from ssmil_spark.io.cells import as_text
from ssmil_spark.users.blocks import TYPES
from ssmil_spark.users.vectors import VECTOR, is_number_array, is_vector


def features_type(kind: pa.DataType, name: str) -> pa.DataType:
    if not (is_vector(kind) or is_number_array(kind)):
        raise InputError(
            f"the column {name!r} must hold ML vectors or arrays of numbers, not {kind}"
        )
    return VECTOR if is_vector(kind) else TYPES["features"]


def as_features(values: pa.Array, name: str) -> pa.Array:
    return values.cast(features_type(values.type, name), safe=False)


def parsed_features(texts: pa.Array) -> pa.Array:
    def numbers(text: str | None) -> list[float] | None:
        try:
            parsed = json.loads(text or "")
            return [float(number) for number in parsed] if isinstance(parsed, list) else None
        except ValueError, TypeError, OverflowError:
            return None

    return pa.array(map(numbers, as_text(texts).to_pylist()), TYPES["features"])
