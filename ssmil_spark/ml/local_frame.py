"""A pandas or Arrow frame, which the embedded engine works on."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa

from ssmil_spark.engine.embedded import Embedded, slices_of
from ssmil_spark.engine.rows import UserRows
from ssmil_spark.engine.threads import in_parallel
from ssmil_spark.errors import InputError
from ssmil_spark.ml.frame import Frame, Names, Work, standardized
from ssmil_spark.users.blocks import KEY, user_keys

# A pandas column has no metadata, so the frame's `attrs` hold it under this key.
_METADATA = "ssmil_spark"


class LocalFrame(Frame):
    def __init__(self, data: pd.DataFrame | pa.Table) -> None:
        self._data, self._engine = data, Embedded()
        self._is_pandas = isinstance(data, pd.DataFrame)
        self._converted: dict[str, pa.ChunkedArray] = {}

    @property
    def columns(self) -> list[str]:
        return list(map(str, self._data.columns if self._is_pandas else self._data.column_names))

    def _field(self, name: str) -> pa.Field:
        if self._is_pandas:
            metadata = self._data.attrs.get(_METADATA, {}).get(name)
        else:
            metadata = self._data.field(name).metadata
        return pa.field(name, self._column(name).type, metadata=metadata)

    def share(self, path: Path, name: str) -> Callable[[], Path]:
        return self._engine.share(path, name)

    def messages(self, names: Names) -> UserRows:
        def keyed(part: pa.Table) -> pa.Table:
            part = standardized(part)
            return part.append_column(KEY, pa.array(user_keys(part["user_id"])))

        blocks = self._engine.hold(self._table(names), keyed)
        return UserRows(self._engine, blocks, self.schema(names))

    def with_columns(self, names: Names, work: Work, added: pa.Schema, slow: bool = False) -> Any:
        self.refuse_taken(added)
        parts = slices_of(self._table(names), self._engine.slots, slow)
        results = in_parallel(lambda part: work(standardized(part)), parts, self._engine.slots)
        new = _stacked(list(results), added)
        if not self._is_pandas:
            return pa.table(
                [*self._data.columns, *new.columns], pa.schema([*self._data.schema, *added])
            )
        frame = self._data.assign(**dict(new.to_pandas().set_axis(self._data.index).items()))
        # pandas saves them as JSON, which has no bytes.
        notes = {
            field.name: {key.decode(): value.decode() for key, value in field.metadata.items()}
            for field in added
            if field.metadata
        }
        frame.attrs = self._data.attrs | {_METADATA: self._data.attrs.get(_METADATA, {}) | notes}
        return frame

    def by_user(self, names: Names, work: Work, schema: pa.Schema, slow: bool = False) -> Any:
        rows = self.messages(names)
        users = _stacked((rows.finer() if slow else rows).map(work), schema)
        users = users.sort_by("user_id") if "user_id" in schema.names else users
        return users.to_pandas() if self._is_pandas else users

    def drop(self, column: str) -> Any:
        return (
            self._data.drop(columns=column) if self._is_pandas else self._data.drop_columns(column)
        )

    def to_arrow(self) -> pa.Table:
        return pa.table({name: self._column(name) for name in self.columns})

    def _table(self, names: Names) -> pa.Table:
        self.schema(names)
        return pa.table({name: self._column(given) for name, given in names.items()})

    def _column(self, name: str) -> pa.ChunkedArray:
        if name not in self._converted:
            try:
                values = pa.table({name: self._data[name]})[name]
            except (pa.ArrowInvalid, pa.ArrowTypeError, UnicodeError) as error:
                raise InputError(
                    f"the column {name!r} must hold one kind of value: {error}"
                ) from None
            if pa.types.is_dictionary(values.type):
                values = values.cast(values.type.value_type)
            if pa.types.is_string_view(values.type):
                values = values.cast(pa.large_string())
            self._converted[name] = values
        return self._converted[name]


def _stacked(tables: list[pa.Table], schema: pa.Schema) -> pa.Table:
    parts = [table.select(schema.names).cast(schema) for table in tables]
    return pa.concat_tables(parts) if parts else schema.empty_table()
