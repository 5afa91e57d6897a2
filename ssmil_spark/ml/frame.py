"""What the estimators need of a user's frame, be it of Spark, pandas or Arrow."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pyarrow as pa

from ssmil_spark.engine.interface import Loadable
from ssmil_spark.errors import InputError
from ssmil_spark.io.cells import as_text, signed_labels
from ssmil_spark.io.features import features_type
from ssmil_spark.users.blocks import TYPES, with_column
from ssmil_spark.users.vectors import is_number_array

Names = dict[str, str]  # this package's name for a column -> the frame's
Work = Callable[[pa.Table], pa.Table]


class Frame(ABC):
    """Results are of the frame's own kind. `work` gets the columns of `names`, standardized."""

    @property
    @abstractmethod
    def columns(self) -> list[str]: ...

    @abstractmethod
    def _field(self, name: str) -> pa.Field: ...

    @abstractmethod
    def share(self, path: Path, name: str) -> Callable[[], Path]: ...

    @abstractmethod
    def messages(self, names: Names) -> Loadable: ...

    @abstractmethod
    def with_columns(self, names: Names, work: Work, added: pa.Schema, slow: bool = False) -> Any:
        """`work` gets any rows. If it is `slow`, they are first shared among all slots."""

    @abstractmethod
    def by_user(self, names: Names, work: Work, schema: pa.Schema, slow: bool = False) -> Any:
        """`work` gets blocks of whole users."""

    @abstractmethod
    def drop(self, column: str) -> Any: ...

    @abstractmethod
    def to_arrow(self) -> pa.Table: ...

    def field(self, name: str) -> pa.Field:
        if name not in self.columns:
            raise InputError(f"there is no column {name!r}; found {', '.join(self.columns)}")
        return self._field(name)

    def schema(self, names: Names) -> pa.Schema:
        """What `work` will get. Raises where a column is missing, or of the wrong type."""
        fields = {name: self.field(given).with_name(name) for name, given in names.items()}
        if "text" in fields:
            if (kind := fields["text"].type) not in (pa.string(), pa.large_string(), pa.null()):
                raise InputError(f"the column {names['text']!r} must hold text, not {kind}")
            fields["text"] = fields["text"].with_type(pa.string())
        if "features" in fields:
            features_type(fields["features"].type, names["features"])
        return pa.schema(fields.values())

    def refuse_taken(self, added: pa.Schema) -> None:
        if taken := [name for name in added.names if name in self.columns]:
            raise InputError(f"the input already has a column {taken[0]!r}: rename or drop it")


def standardized(table: pa.Table) -> pa.Table:
    """A frame's columns, under this package's names, with the types that blocks have."""
    if "user_id" in table.column_names and table["user_id"].null_count:
        raise InputError("a row has no user id: drop or mend it")
    for name, convert in (("text", as_text), ("label", signed_labels)):
        if name in table.column_names:
            table = with_column(table, name, convert(table[name]))
    if "features" in table.column_names and is_number_array(table["features"].type):
        table = with_column(
            table, "features", table["features"].cast(TYPES["features"], safe=False)
        )
    return table
