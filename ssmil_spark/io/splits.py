"""Opening files of any format as splits: parts that can be read apart from each other."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, groupby
from typing import BinaryIO, Protocol

import pyarrow.parquet as pq

from ssmil_spark.io import streams
from ssmil_spark.io.files import File
from ssmil_spark.io.formats import fields as limits
from ssmil_spark.io.formats.delimited import DelimitedLayout
from ssmil_spark.io.formats.fields import Fields, Piece, Records
from ssmil_spark.io.formats.json_records import JsonLayout, looks_like_json
from ssmil_spark.io.formats.parquet import ParquetLayout
from ssmil_spark.io.formats.workbook import read_workbook
from ssmil_spark.io.locations import explained

HEAD_BYTES = 1 << 17
SPLIT_BYTES = 32 << 20
_ENCODING_BYTES = 1 << 20
_HEAD_GROWTH = 16


class Split(Protocol):
    @property
    def size(self) -> int:
        """In bytes as stored."""

    def pieces(self) -> Iterator[tuple[Piece, float]]:
        """Each with the bytes of `size` that are read by then."""


@dataclass(frozen=True)
class TextFormat:
    """All that a task needs to know to parse one file's bytes."""

    name: str
    codec: str | None
    encoding: str
    layout: DelimitedLayout | JsonLayout
    constants: Mapping[str, str | None]

    @classmethod
    def of(cls, file: File, fields: Fields) -> TextFormat:
        name, fields = file.table, fields.within(file.partition, file.table)
        with _opened(file) as stored:
            codec = streams.codec_of(stored.read(16))
            stored.seek(0)
            plain = streams.unpacked(stored, codec)
            encoding = streams.encoding_of(start := plain.read(_ENCODING_BYTES), fields.encoding)
            stream = streams.joined(chain([start], streams.chunks(plain)))
            stream = streams.as_utf_8(stream, encoding)
            data = stream.read(size := HEAD_BYTES)
            head = data.decode("utf-8-sig", errors="replace")
            kind = JsonLayout if looks_like_json(name, head) else DelimitedLayout
            limit = streams.MAX_RECORD_BYTES if kind is JsonLayout else streams.MAX_ROW_BYTES
            while len(data) == size and kind.needs_more(head):
                streams.check_record_size(size, limit, name)
                size = min(_HEAD_GROWTH * size, limit + 1)
                data += stream.read(size - len(data))
                head = data.decode("utf-8-sig", errors="replace")
        layout = kind.of(name, head, len(data) < size, fields)
        return cls(name, codec, encoding, layout, fields.constants)

    @property
    def splits_at_lines(self) -> bool:
        return self.layout.splits_at_lines and self.encoding == streams.UTF_8

    def pieces(self, stored: BinaryIO) -> Iterator[Piece]:
        with streams.damage_explained(self.name):
            stream = streams.as_utf_8(streams.unpacked(stored, self.codec), self.encoding)
            for piece in self.layout.pieces(stream):
                yield partial(self._finished, piece)

    def _finished(self, piece: Piece) -> Records:
        return replace(piece().completed(self.constants), encoding=self.encoding)


def splits_of(file: File, fields: Fields) -> Sequence[Split]:
    if file.format == "xlsx":
        fields = fields.within(file.partition, file.table)
        sheets = read_workbook(file.table, file.location.read_bytes(), fields)
        return [
            _Parsed(own.completed(fields.constants), file.size // len(sheets)) for own in sheets
        ]
    if file.format == "parquet":
        layout, row_groups = parquet_layout(file, fields)
        share = file.size // max(row_groups, 1)
        parts = groupby(range(row_groups), lambda group: group * share // SPLIT_BYTES)
        groups = [list(own) for _, own in parts]
        return [_ParquetSplit(file, layout, own, share * len(own)) for own in groups]
    form = TextFormat.of(file, fields)
    step = SPLIT_BYTES if form.splits_at_lines and not form.codec else file.size
    starts = range(0, file.size, step)
    return [_TextSplit(file, form, start, min(start + step, file.size)) for start in starts]


def records_of(files: Iterable[File], fields: Fields) -> Iterator[Records]:
    """For a small table, which is read in one place."""
    for file in files:
        for split in splits_of(file, fields):
            yield from (piece() for piece, _ in split.pieces())


def parquet_layout(file: File, fields: Fields) -> tuple[ParquetLayout, int]:
    """And the number of row groups."""
    with _opened(file) as stored:
        parquet = _parquet_file(stored)
    layout = ParquetLayout.of(file.table, parquet, fields.within(file.partition, file.table))
    return layout, parquet.num_row_groups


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
    form: TextFormat
    start: int
    end: int

    @property
    def size(self) -> int:
        return self.end - self.start

    def pieces(self) -> Iterator[tuple[Piece, float]]:
        with _opened(self.file) as stored:
            own = stored if self.size == self.file.size else streams.joined(self._lines(stored))
            for piece in self.form.pieces(own):
                yield piece, min(stored.tell() - self.start, self.size)

    def _lines(self, stored: BinaryIO) -> Iterator[bytes]:
        stored.seek(self.start)
        left = self.size - (len(stored.readline(self.size + 1)) if self.start else 0)
        if left >= 0:
            yield stored.read(left)
            while (rest := stored.readline(limits.PIECE_BYTES)) and not rest.endswith(b"\n"):
                yield rest
            yield rest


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


def _parquet_file(stored: BinaryIO) -> pq.ParquetFile:
    return pq.ParquetFile(stored, coerce_int96_timestamp_unit="us")


@contextmanager
def _opened(file: File) -> Iterator[BinaryIO]:
    place = file.location
    with explained(place), streams.damage_explained(place), place.open() as stored:
        yield stored
