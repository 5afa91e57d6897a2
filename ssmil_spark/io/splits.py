"""Opening files of any format as splits: parts that can be read apart from each other."""

import io
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from itertools import groupby
from typing import BinaryIO, Protocol

import pyarrow as pa
import pyarrow.parquet as pq

from ssmil_spark.errors import InputError
from ssmil_spark.io.files import File
from ssmil_spark.io.formats.delimited import DelimitedLayout
from ssmil_spark.io.formats.fields import Fields, Piece, Records
from ssmil_spark.io.formats.json_records import JsonLayout, looks_like_json
from ssmil_spark.io.formats.parquet import ParquetLayout
from ssmil_spark.io.formats.workbook import read_workbook
from ssmil_spark.io.locations import explained

HEAD_BYTES = 1 << 17
SPLIT_BYTES = 32 << 20


class Split(Protocol):
    @property
    def size(self) -> int:
        """In bytes as stored."""

    def pieces(self) -> Iterator[tuple[Piece, float]]:
        """Each with the bytes of `size` that are read by then."""


def splits_of(file: File, fields: Fields) -> Sequence[Split]:
    if file.format == "xlsx":
        sheets = read_workbook(file.table, file.location.read_bytes(), fields)
        return [_Parsed(records, file.size // len(sheets)) for records in sheets]
    if file.format == "parquet":
        return _parquet_splits(file, fields)
    layout = text_layout(file, fields)
    step = SPLIT_BYTES if layout.splits_at_lines and not file.codec else file.size
    starts = range(0, file.size, step)
    return [_TextSplit(file, layout, start, min(start + step, file.size)) for start in starts]


def records_of(files: Iterable[File], fields: Fields) -> Iterator[Records]:
    """For a small table, which is read in one place."""
    for file in files:
        for split in splits_of(file, fields):
            yield from (piece() for piece, _ in split.pieces())


def text_layout(file: File, fields: Fields) -> DelimitedLayout | JsonLayout:
    with _opened(file) as stored:
        data = file.unpacked(stored).read(HEAD_BYTES)
    head = data.decode("utf-8-sig", errors="replace")
    if "\0" in head[:16]:
        raise InputError(f"{file.table} is not UTF-8 text: save it as UTF-8 (in Excel, CSV UTF-8)")
    layout = JsonLayout if looks_like_json(file.table, head) else DelimitedLayout
    return layout.of(file.table, head, len(data) < HEAD_BYTES, fields)


def parquet_schema(file: File) -> pa.Schema:
    with _opened(file) as stored:
        return _parquet_file(stored).schema_arrow


def damaged(file: object) -> InputError:
    return InputError(f"cannot read {file}: it is damaged or cut short, so export it again")


class JoinedBytes(io.RawIOBase):
    """A stream of these chunks, end to end."""

    def __init__(self, chunks: Iterable[bytes]) -> None:
        self._chunks, self._left = iter(chunks), memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: memoryview) -> int:  # type: ignore[override]
        self._left = self._left or memoryview(next(self._chunks, b""))
        size = min(len(buffer), len(self._left))
        buffer[:size], self._left = self._left[:size], self._left[size:]
        return size


@dataclass(frozen=True)
class _Parsed:
    records: Records
    size: int

    def pieces(self) -> Iterator[tuple[Piece, float]]:
        yield (lambda: self.records), self.size


@dataclass(frozen=True)
class _TextSplit:
    """The lines that begin after `start` and up to `end`; from 0, the first line too."""

    file: File
    layout: DelimitedLayout | JsonLayout
    start: int
    end: int

    @property
    def size(self) -> int:
        return self.end - self.start

    def pieces(self) -> Iterator[tuple[Piece, float]]:
        with _opened(self.file) as stored:
            stream = self.file.unpacked(stored)
            if self.size < self.file.size:
                stored.seek(self.start)
                left = self.size - (len(stored.readline()) if self.start else 0)
                stream = io.BytesIO(stored.read(left) + stored.readline() if left >= 0 else b"")
            for piece in self.layout.pieces(stream):
                yield piece, min(stored.tell() - self.start, self.size)


@dataclass(frozen=True)
class _ParquetSplit:
    file: File
    layout: ParquetLayout
    row_groups: list[int]
    size: int

    def pieces(self) -> Iterator[tuple[Piece, float]]:
        with _opened(self.file) as stored:
            for piece in self.layout.pieces(_parquet_file(stored), self.row_groups):
                yield piece, self.size / 2


def _parquet_splits(file: File, fields: Fields) -> list[Split]:
    with _opened(file) as stored:
        parquet = _parquet_file(stored)
    below = str(file.location.parent).removeprefix(file.table) if file.folder else ""
    layout = ParquetLayout.of(file.table, parquet.schema_arrow, below.split("/"), fields)
    in_utc = frozenset(column.path for column in parquet.schema if column.physical_type == "INT96")
    share = file.size // max(parquet.num_row_groups, 1)
    parts = groupby(range(parquet.num_row_groups), lambda group: group * share // SPLIT_BYTES)
    groups = [list(own) for _, own in parts]
    split = partial(_ParquetSplit, file, replace(layout, in_utc=in_utc))
    return [split(own, share * len(own)) for own in groups]


def _parquet_file(stored: BinaryIO) -> pq.ParquetFile:
    return pq.ParquetFile(stored, coerce_int96_timestamp_unit="us")


@contextmanager
def _opened(file: File) -> Iterator[BinaryIO]:
    with explained(file.location), file.location.open() as stored:
        try:
            yield stored
        except (pa.ArrowInvalid, OSError) as error:
            if getattr(error, "errno", None):  # the disk's fault, not the content's
                raise
            raise damaged(file.location) from error
