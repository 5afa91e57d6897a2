"""JSON and JSON Lines. Every value is read as text, so that long ids keep their digits.

A file is cut where records end, so a damaged record costs only itself.
"""

import json
import re
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import Any, BinaryIO

import pyarrow as pa

from ssmil_spark.errors import InputError
from ssmil_spark.io import streams
from ssmil_spark.io.formats import fields as limits
from ssmil_spark.io.formats import json_scanning as scanning
from ssmil_spark.io.formats import json_shapes as shapes
from ssmil_spark.io.formats.fields import Fields, Piece, Records, match_name

_KEY = re.compile(r'"((?:[^"\\\n]|\\u[0-9a-fA-F]{4}){1,200})"\s*:')
_ENCODER = json.JSONEncoder(ensure_ascii=False, check_circular=False)
_RECORDS_AT_ONCE = 100


def looks_like_json(file: str, head: str) -> bool:
    named = re.search(r"\.(nd)?jsonl?(\.\w+)?$", file, re.IGNORECASE)
    return bool(named or not head.strip() or re.match(r'[\s\[]*\{\s*"', head))


@dataclass(frozen=True)
class JsonLayout:
    file: str
    record_end: str | None  # a line break, a closing brace at the records' depth, or none
    frames: bool  # whether each object holds a whole table
    keys: dict[str, tuple[str, ...]]  # path -> the keys that lead to its value
    fields: Fields
    unseen: frozenset[str]

    needs_more = staticmethod(scanning.first_record_goes_on)

    @classmethod
    def of(cls, file: str, head: str, whole: bool, fields: Fields) -> JsonLayout:
        if re.match(r"\s*\[\s*\[\s*[^\s\[{\]]", head):
            raise InputError(
                f"{file} has rows with no names, as in pandas' layout 'values': "
                "save it with orient='records'"
            )
        with _depth_explained(file):
            first, text = scanning.first_record(head)
            rows = shapes.frame_rows(first, fields, alone=whole and text == head.strip())
            if frames := rows is not None:
                rows = (rows or [])[:_RECORDS_AT_ONCE]
                first, head, whole = rows[0] if rows else {}, json.dumps(rows), False
            found = list(dict.fromkeys(shapes.paths_in(first)))
        spellings = sorted({json.loads(f'"{key}"', strict=False) for key in {*_KEY.findall(head)}})
        # One of an export's parts may well be empty.
        if (whole or frames) and not head.strip("[] \t\r\n"):
            return cls(file, scanning.WHOLE_FILE, False, {}, fields, frozenset())
        if not spellings:
            raise InputError(f"{file} holds no JSON records: check the export")
        keys = {path: _keys_of(path, spellings, file) for path in fields.paths}
        unseen = {path for path in keys if not set(keys[path]) <= set(spellings)}
        unseen -= set(fields.certain)
        # A key that the head lacks may come later in the file.
        present = keys.keys() - (unseen if whole else unseen - set(fields.sparse))
        fields.check(file, present, found or spellings)
        absent = unseen if whole else unseen & set(fields.number_arrays)
        keys = {path: keys[path] for path in keys if path not in absent}
        end = scanning.WHOLE_FILE if frames else scanning.record_end(head, text)
        return cls(file, end, frames, keys, fields, frozenset(unseen))

    @property
    def splits_at_lines(self) -> bool:
        return self.record_end == "\n"

    def pieces(self, stream: BinaryIO) -> Iterator[Piece]:
        if not self.keys:
            return
        end, pending, enough = (self.record_end or "").encode(), bytearray(), limits.PIECE_BYTES
        while data := stream.read(limits.PIECE_BYTES):
            records, found, rest = data.rpartition(end) if end else (b"", b"", data)
            if found:
                yield partial(self._parse, b"".join([pending, records, found]))
                pending.clear()
            pending += rest
            if len(pending) > enough:  # many records on one line, or a long one
                if records := scanning.leading_records(pending):
                    yield partial(self._parse, records)
                    pending[: len(records)] = b"["
                enough = min(max(4 * len(pending), limits.PIECE_BYTES), streams.MAX_RECORD_BYTES)
            streams.check_record_size(len(pending), streams.MAX_RECORD_BYTES, self.file)
        yield partial(self._parse, bytes(pending))

    def _parse(self, data: bytes) -> Records:
        values: dict[str, list[Any]] = {path: [] for path in self.keys}
        unreadable: list[str] = []
        records = self._records(data.decode(errors="replace"), unreadable)
        with _depth_explained(self.file):
            # A few at a time, or Python's collector would walk them again and again.
            while some := list(islice(records, _RECORDS_AT_ONCE)):
                self._add(shapes.unwrapped(some, self.fields), values)
        arrays = {path: _text_array(column) for path, column in values.items()}
        return Records(self.file, "json", arrays, unreadable, unseen=self.unseen)

    def _records(self, text: str, unreadable: list[str]) -> Iterator[Any]:
        end = self.record_end
        stretches = [text] if end is scanning.WHOLE_FILE else text.split(end)
        if end not in (scanning.WHOLE_FILE, "\n"):
            stretches = [*(stretch + "}" for stretch in stretches[:-1]), stretches[-1]]
        for stretch in stretches:
            records, at = scanning.records_in(stretch, 0)
            if at < len(stretch):
                several = (
                    bool(records) or end is scanning.WHOLE_FILE or stretch.lstrip().startswith("[")
                )
                records += scanning.salvaged(stretch[at:], several, unreadable)
            if self.frames:
                tables = (shapes.frame_rows(own, self.fields, alone=True) for own in records)
                pairs = zip(records, tables, strict=True)
                records = [row for own, rows in pairs for row in ([own] if rows is None else rows)]
            yield from records

    def _add(self, records: list[Any], values: dict[str, list[Any]]) -> None:
        names = set().union(*(record for record in records if type(record) is dict))
        reached: dict[tuple[str, ...], list[Any]] = {(): records}
        for path, keys in self.keys.items():
            if keys[0] not in names:
                values[path] += [None] * len(records)
                continue
            for depth, key in enumerate(keys):
                if keys[: depth + 1] not in reached:
                    reached[keys[: depth + 1]] = shapes.values_at(reached[keys[:depth]], key)
            values[path] += [v if v is None or type(v) is str else _text(v) for v in reached[keys]]


@contextmanager
def _depth_explained(file: str) -> Iterator[None]:
    try:
        yield
    except RecursionError:
        raise InputError(
            f"{file} has a record nested more deeply than Python's limit of about "
            f"{sys.getrecursionlimit():,} levels: remove or flatten it"
        ) from None


def _text(value: Any) -> str:
    if type(value) is list and len(value) == 1 and type(value[0]) is str and value[0].isalnum():
        return f'["{value[0]}"]'  # every tweet lists its own id, and the encoder is slow to start
    return str(value) if type(value) is int else _ENCODER.encode(value)


def _text_array(values: list[str | None]) -> pa.Array:
    try:
        return pa.array(values, pa.string())
    except UnicodeEncodeError:  # half of an emoji, where a post was cut short
        return pa.array([v and v.encode(errors="replace").decode() for v in values], pa.string())


def _keys_of(path: str, spellings: Sequence[str], file: str) -> tuple[str, ...]:
    if path in spellings:
        return (path,)
    return tuple(match_name(key, spellings, file) or key for key in path.split("."))
