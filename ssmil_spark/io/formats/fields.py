"""What a format is asked for, what it gives back, and how column names are matched."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

import pyarrow as pa
import pyarrow.compute as pc

from ssmil_spark.core.arrays import Mask
from ssmil_spark.errors import InputError

PIECE_BYTES = 8 << 20
_LISTED_COLUMNS = 40
_LONGEST_NAME = 1000
_NOT_IN_A_NAME = re.compile(r"[\W_]")


@dataclass(frozen=True)
class Fields:
    """The columns to read, as names or dotted paths."""

    paths: Sequence[str]
    required: Mapping[str, Sequence[str]]  # what to tell the user -> paths, of which one must exist
    number_arrays: Sequence[str] = ()
    sparse: Sequence[str] = ()  # paths that the first records may all lack
    certain: Sequence[str] = ()  # paths that count as present in JSON, as a stream's text does
    wrappers: Sequence[str] = ()  # as conf/sources.toml explains
    nested: Sequence[str] = ()
    hints: Mapping[str, str] = field(default_factory=dict)  # a path -> what its presence means
    encoding: str | None = None
    constants: Mapping[str, str | None] = field(default_factory=dict)  # by path, from folders

    def within(self, partition: Mapping[str, str | None], file: str) -> Fields:
        """For a file whose folders give these values."""
        names = {path: match_name(path, list(partition), file) for path in self.paths}
        return replace(self, constants={path: partition[n] for path, n in names.items() if n})

    def unmet(self, present: Iterable[str]) -> str | None:
        present = {*present, *self.constants}
        return next(
            (fix for fix, paths in self.required.items() if present.isdisjoint(paths)), None
        )

    def check(self, file: str, present: Iterable[str], found: Sequence[str]) -> None:
        present = list(present)
        if (fix := self.unmet(present) or (None if present else next(iter(self.required)))) is None:
            return
        found = [name for name in found if name]
        listed = ", ".join(name[:40] for name in found[:_LISTED_COLUMNS]) or "none"
        more = ", ..." if len(found) > _LISTED_COLUMNS else ""
        message = f"{file} has no column {self.required[fix][0]} (found: {listed}{more}): {fix}"
        for path, hint in self.hints.items():
            if any(f".{seen}".endswith(f".{path}") for seen in found):
                raise InputError(f"{message}, or {hint}")
        raise InputError(message)


@dataclass(frozen=True)
class Records:
    """Some of a file's rows, with those of the fields that it has."""

    file: str
    format: str  # parquet, json or sheet
    columns: dict[str, pa.Array]  # by path
    unreadable: Sequence[str] = ()  # how each line that is no record begins
    swallowed: Sequence[tuple[str, int]] = ()  # for a quote never closed: its row, and the lines
    stray_quotes: int = 0  # in a TSV, those that would have joined whole rows
    short: Mask | None = None  # the rows with fewer fields than the header
    unseen: frozenset[str] = frozenset()  # JSON keys that the first records lack
    feature_names: Sequence[str | None] = ()  # as Spark ML's metadata has them
    encoding: str = "utf-8"

    def __len__(self) -> int:
        return len(next(iter(self.columns.values())))

    @property
    def is_sheet(self) -> bool:
        return self.format == "sheet"

    def completed(self, constants: Mapping[str, str | None]) -> Records:
        """With a folder's value for each column that the file lacks."""
        columns = dict(self.columns)
        for path, value in constants.items():
            if path not in columns:
                columns[path] = pa.repeat(pa.scalar(value, pa.string()), len(self))
            elif path in self.unseen:
                columns[path] = pc.coalesce(columns[path], pa.scalar(value, pa.string()))
        return replace(self, columns=columns, unseen=self.unseen - constants.keys())

    def find(self, paths: Iterable[str]) -> list[pa.Array]:
        return [self.columns[path] for path in paths if path in self.columns]

    def or_nulls(self, path: str) -> pa.Array:
        return self.columns[path] if path in self.columns else pa.nulls(len(self), pa.string())

    def shown(self, paths: Iterable[str]) -> list[pa.Array]:
        return self.find(path for path in paths if path not in self.unseen)


# A part of a file that has been read but not yet parsed, which any thread may do.
Piece = Callable[[], Records]


def match_name(wanted: str, names: Sequence[str], file: str) -> str | None:
    """The name that is `wanted`, exactly or else but for case, spacing and punctuation."""
    key = bare(wanted)
    alike = [name for name in names if name == wanted]
    alike = alike or [name for name in names if key and bare(name) == key]
    if len(alike) > 1:
        raise InputError(f"{file} has both {alike[0]!r} and {alike[1]!r}: rename or remove one")
    return alike[0] if alike else None


def bare(name: str) -> str:
    return _NOT_IN_A_NAME.sub("", name[:_LONGEST_NAME]).casefold()
