"""What CSV files and workbooks share: a header among the first rows, and cells of text."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import reduce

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

    @classmethod
    def among(cls, rows: Sequence[Row], fields: Fields, file: str) -> "Header | None":
        """The first row that names every required column. A title may stand above it."""
        for index, row in enumerate(rows[:HEADER_SEARCH_ROWS]):
            cells = set(map(bare, row))
            if fields.unmet(path for path in fields.paths if bare(path) in cells) is None:
                top_rows = [row for row in rows[: index + 1] if any(row)]
                return cls(file, top_rows, _positions(row, fields, file))
        return None

    @classmethod
    def likeliest(cls, rows: Iterable[Row], fields: Fields, file: str) -> "Header":
        """Where `among` finds none, this raises the error that says what is missing."""
        wanted = set(map(bare, fields.paths))

        def merit(row: Row) -> tuple[int, int]:
            names = sum(bool(re.fullmatch(r"[^\W\d][\w. ]{0,40}", cell)) for cell in row)
            return sum(bare(cell) in wanted for cell in row), names

        header = max(rows, key=merit, default=[])
        return cls(file, [header], _positions(header, fields, file))

    @property
    def width(self) -> int:
        return len(self.top_rows[-1])

    def columns_of(self, rows: Sequence[Row]) -> list[pa.Array]:
        cells = ([row[at] if at < len(row) else "" for row in rows] for at in range(self.width))
        return [pa.array(column, pa.string()) for column in cells]

    def records(self, columns: Sequence[pa.Array], short: Mask | None = None) -> Records:
        """Without empty rows, and without the top rows, which joined files repeat further down."""
        wanted = {path: trimmed(columns[at]) for path, at in self.positions.items()}
        skipped = reduce(np.logical_and, (as_mask(cells.is_null()) for cells in wanted.values()))
        skipped[skipped] = _equal_to([""] * self.width, [c.filter(skipped) for c in columns])
        for row in self.top_rows:
            skipped |= _equal_to([*row, *[""] * self.width][: self.width], columns)
        if skipped.any():
            wanted = {path: cells.filter(~skipped) for path, cells in wanted.items()}
        return Records(self.file, "sheet", wanted, short=None if short is None else short[~skipped])


def _positions(header: Row, fields: Fields, file: str) -> dict[str, int]:
    names = {path: match_name(path, header, file) for path in fields.paths}
    positions = {path: header.index(name) for path, name in names.items() if name is not None}
    fields.check(file, positions, header)
    return positions


def _equal_to(row: Row, columns: Sequence[pa.Array]) -> Mask:
    equal = np.ones(len(columns[0]), dtype=bool)
    for value, cells in zip(row, columns, strict=True):
        cells = cells if equal.all() else cells.filter(equal)
        equal[equal] = as_mask(pc.equal(pc.utf8_trim(cells, _PADDING), value.strip(_PADDING)))
    return equal
