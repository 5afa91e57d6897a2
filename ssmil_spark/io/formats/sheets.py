"""What CSV files and workbooks share: a header among the first rows, and cells of text."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ssmil_spark.core.arrays import Mask
from ssmil_spark.io.cells import trimmed
from ssmil_spark.io.formats.fields import Fields, Records, bare, match_name
from ssmil_spark.users.blocks import as_mask

HEADER_SEARCH_ROWS = 50
_PADDING = ' \t\r\n"\ufeff'
Row = Sequence[str]


@dataclass(frozen=True)
class Header:
    file: str
    top_rows: Sequence[Row]  # any titles, then the names
    positions: dict[str, int]
    width: int

    @classmethod
    def among(cls, rows: Sequence[Row], fields: Fields, file: str) -> Header | None:
        """The first row that names every required column. A title may stand above it."""
        for index, row in enumerate(rows[:HEADER_SEARCH_ROWS]):
            cells = set(map(bare, set(row)))
            present = [path for path in fields.paths if bare(path) in cells]
            if present and fields.unmet(present) is None:
                top_rows = [row for row in rows[: index + 1] if any(row)]
                return cls(file, top_rows, _positions(row, fields, file), len(row))
        return None

    @classmethod
    def likeliest(cls, rows: Iterable[Row], fields: Fields, file: str) -> Header:
        """Where `among` finds none, this raises the error that says what is missing."""
        wanted = set(map(bare, fields.paths))

        def merit(row: Row) -> tuple[int, int]:
            names = [cell for cell in row if re.fullmatch(r"[^\W\d][\w. ]{0,40}", cell)]
            return sum(bare(name) in wanted for name in names), len(names)

        header = max(rows, key=merit, default=[])
        return cls(file, [header], _positions(header, fields, file), len(header))

    def after_row_names(self) -> Header:
        """For rows that begin with a cell that the header does not name."""
        positions = {path: at + 1 for path, at in self.positions.items()}
        return replace(self, positions=positions, width=self.width + 1)

    def columns_of(self, rows: Sequence[Row]) -> dict[str, pa.Array]:
        return {
            path: pa.array([row[at] if at < len(row) else "" for row in rows], pa.string())
            for path, at in self.positions.items()
        }

    def records(self, columns: Mapping[str, pa.Array], short: Mask | None = None) -> Records:
        """Without empty rows, and without the top rows, which joined files repeat further down."""
        unwanted = self.columns_of([[], *self.top_rows])
        skipped = np.logical_or.reduce(
            [_equal_to(row, columns) for row in pa.table(unwanted).to_pylist()]
        )
        columns = {path: trimmed(cells) for path, cells in columns.items()}
        if skipped.any():
            columns = {path: cells.filter(~skipped) for path, cells in columns.items()}
        return Records(
            self.file, "sheet", columns, short=None if short is None else short[~skipped]
        )


def _positions(header: Row, fields: Fields, file: str) -> dict[str, int]:
    filled = [name for name in header if name]
    names = {path: match_name(path, filled, file) for path in fields.paths}
    positions = {path: header.index(name) for path, name in names.items() if name is not None}
    fields.check(file, positions, filled)
    return positions


def _equal_to(row: Mapping[str, str], columns: Mapping[str, pa.Array]) -> Mask:
    equal = np.ones(len(next(iter(columns.values()))), dtype=bool)
    for path, value in row.items():
        cells = columns[path] if equal.all() else columns[path].filter(equal)
        equal[equal] = as_mask(pc.equal(pc.utf8_trim(cells, _PADDING), value.strip(_PADDING)))
    return equal
