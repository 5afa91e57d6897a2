"""What a reader is asked for, what it gives back, and how column names are matched."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql.types import DataType

from ssmil_spark.errors import InputError
from ssmil_spark.io.sources import known_sources

# Beside the columns asked for, every table has these.
FILE = "_file"
UNREADABLE = "_unreadable"  # how many of the file's lines this row stands for, if it is no record
SHORT = "_short"  # the row has fewer fields than the header

_LISTED_COLUMNS = 40
_HEADER_SEARCH_ROWS = 50


@dataclass(frozen=True)
class Request:
    """The columns to read, as names or dotted paths."""

    paths: Sequence[str]
    required: Mapping[str, Sequence[str]]  # what to tell the user -> paths, of which one must exist
    number_arrays: Sequence[str] = ()
    sparse: Sequence[str] = ()  # paths that the first records may all lack
    wrappers: Sequence[str] = ()
    suggest_source: bool = False

    def unmet(self, present: Iterable[str]) -> str | None:
        present = set(present)
        return next(
            (fix for fix, paths in self.required.items() if present.isdisjoint(paths)), None
        )

    def check(self, file: str, present: Iterable[str], found: Sequence[str]) -> None:
        if (fix := self.unmet(present)) is None:
            return
        found = [name for name in found if name]
        listed = ", ".join(name[:40] for name in found[:_LISTED_COLUMNS]) or "none"
        more = ", ..." if len(found) > _LISTED_COLUMNS else ""
        message = f"{file} has no column {self.required[fix][0]} (found: {listed}{more}): {fix}"
        if self.suggest_source:
            for name, source in known_sources().items():
                if any(
                    path == seen or seen.endswith(f".{path}")
                    for path in source.user_id
                    for seen in found
                ):
                    raise InputError(f"{message}, or pass --source {name}")
        raise InputError(message)


@dataclass(frozen=True)
class Table:
    """Files of one layout, cut down to the columns asked for."""

    frame: DataFrame
    names: Mapping[str, str]  # path -> column of `frame`
    format: str  # parquet, json, csv or xlsx
    unseen: frozenset[str] = field(default_factory=frozenset)  # JSON keys that may yet turn up

    @property
    def is_sheet(self) -> bool:
        return self.format in ("csv", "xlsx")

    def find(self, paths: Iterable[str]) -> list[tuple[Column, DataType]]:
        names = [self.names[path] for path in paths if path in self.names]
        return [(F.col(name), self.frame.schema[name].dataType) for name in names]

    def shows(self, paths: Iterable[str]) -> bool:
        return any(path in self.names and path not in self.unseen for path in paths)

    def first_shown(self, paths: Iterable[str]) -> list[str]:
        return [path for path in paths if self.shows([path])][:1]

    def select(self, columns: Mapping[str, Column | None], *others: str) -> DataFrame:
        """`columns` under their names, but for those that are None."""
        named = (column.alias(name) for name, column in columns.items() if column is not None)
        return self.frame.select(*named, *others)


def make_table(
    frame: DataFrame,
    columns: Mapping[str, Column],
    format: str,
    *,
    file: Column,
    unreadable: Column | None = None,
    short: Column | None = None,
    unseen: frozenset[str] = frozenset(),
) -> Table:
    names = {path: f"c{index}" for index, path in enumerate(columns)}
    frame = frame.select(
        *(column.alias(names[path]) for path, column in columns.items()),
        file.alias(FILE),
        (F.lit(0) if unreadable is None else unreadable).alias(UNREADABLE),
        (F.lit(False) if short is None else short).alias(SHORT),
    )
    return Table(frame, names, format, unseen)


def match_name(wanted: str, names: Sequence[str], file: str) -> str | None:
    """The name that is `wanted`, exactly or else but for case, spacing and punctuation."""
    key = _bare(wanted)
    alike = [name for name in names if name == wanted]
    alike = alike or [name for name in names if key and _bare(name) == key]
    if len(alike) > 1:
        raise InputError(f"{file} has both {alike[0]!r} and {alike[1]!r}: rename or remove one")
    return alike[0] if alike else None


def find_header(rows: Sequence[Sequence[str]], request: Request) -> int | None:
    """The first row that names every required column. A title may stand above it."""
    for index, row in enumerate(rows[:_HEADER_SEARCH_ROWS]):
        cells = {_bare(cell) for cell in row}
        if request.unmet(path for path in request.paths if _bare(path) in cells) is None:
            return index
    return None


def likeliest_header(rows: Iterable[Sequence[str]], request: Request) -> Sequence[str]:
    """For an error message, where no row has all the required columns."""
    wanted = {_bare(path) for path in request.paths}

    def merit(row: Sequence[str]) -> tuple[int, int]:
        names = sum(bool(re.fullmatch(r"[^\W\d][\w. ]{0,40}", cell)) for cell in row)
        return sum(_bare(cell) in wanted for cell in row), names

    return max(rows, key=merit, default=[])


def header_positions(header: Sequence[str], request: Request, file: str) -> dict[str, int]:
    names = {path: match_name(path, header, file) for path in request.paths}
    positions = {path: header.index(name) for path, name in names.items() if name is not None}
    request.check(file, positions, header)
    return positions


def quoted(name: str) -> str:
    return "`" + name.replace("`", "``") + "`"


def _bare(name: str) -> str:
    return re.sub(r"[\W_]", "", name).casefold()
