"""What a format is asked for, what it gives back, and how column names are matched."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field

import pyarrow as pa

from ssmil_spark.core.arrays import Mask
from ssmil_spark.errors import InputError

PIECE_BYTES = 8 << 20
_LISTED_COLUMNS = 40


@dataclass(frozen=True)
class Fields:
    """The columns to read, as names or dotted paths."""

    paths: Sequence[str]
    required: Mapping[str, Sequence[str]]  # what to tell the user -> paths, of which one must exist
    number_arrays: Sequence[str] = ()
    sparse: Sequence[str] = ()  # paths that the first records may all lack
    wrappers: Sequence[str] = ()
    hints: Mapping[str, str] = field(
        default_factory=dict
    )  # another path -> what its presence means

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
    short: Mask | None = None  # the rows with fewer fields than the header
    unseen: frozenset[str] = frozenset()  # JSON keys that the first records lack
    feature_names: Sequence[str | None] = ()  # as Spark ML's metadata has them

    def __len__(self) -> int:
        return len(next(iter(self.columns.values())))

    @property
    def is_sheet(self) -> bool:
        return self.format == "sheet"

    def find(self, paths: Iterable[str]) -> list[pa.Array]:
        return [self.columns[path] for path in paths if path in self.columns]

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
    return re.sub(r"[\W_]", "", name).casefold()
